"""Watches the source, and swaps the running operator for a new one."""
