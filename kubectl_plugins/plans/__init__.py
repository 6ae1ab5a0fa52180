"""Reports, findings, workload health and the wait loop. Knows no engine."""
