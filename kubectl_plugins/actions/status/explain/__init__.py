"""op-status TYPE/NAME: from a symptom to who is at fault. None of it writes."""
