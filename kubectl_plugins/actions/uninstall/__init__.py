"""op-uninstall."""
