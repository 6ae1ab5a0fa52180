"""KUDO's packages: where they come from, and how they are read."""
