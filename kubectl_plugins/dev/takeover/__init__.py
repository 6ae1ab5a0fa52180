"""--take-over: stands in for the copy of the operator that runs in the cluster."""
