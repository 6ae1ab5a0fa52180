"""OLM's kinds, and what each of its objects says."""
