"""From a symptom to its root."""
