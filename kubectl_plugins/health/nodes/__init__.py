"""Whether a node can be drained, and whether the cluster could start from cold."""
