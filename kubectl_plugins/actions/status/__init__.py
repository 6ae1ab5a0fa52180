"""op-status. None of it writes."""
