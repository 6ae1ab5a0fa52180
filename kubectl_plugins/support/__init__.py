"""Plumbing that knows nothing of Kubernetes: errors, files, signals, versions and shell commands."""
