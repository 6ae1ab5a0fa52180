"""Whether operators and their resources are well. It knows no engine."""
