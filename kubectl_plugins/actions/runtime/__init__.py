"""Executes plans, and waits."""
