"""op-groups."""
