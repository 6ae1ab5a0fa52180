"""op-uninstall --restore"""
