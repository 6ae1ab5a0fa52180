"""Compares what is installed with what an upgrade brings, for every engine. Pure."""
