"""op-install -f."""
