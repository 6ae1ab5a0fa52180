"""One package for each engine, none importing another, and what they have in common."""
