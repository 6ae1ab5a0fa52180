"""What each command does, with no printing and no exiting. This is the library."""
