"""Other tools' dumps: support bundles and must-gathers."""
