"""op-catalog."""
