"""What an engine implements, the checks that all engines share, and the registry that finds them."""
