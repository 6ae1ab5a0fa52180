"""op-install PACKAGE."""
