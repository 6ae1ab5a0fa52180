"""Helm releases. They are read from the cluster, and written only by the user's `helm`."""
