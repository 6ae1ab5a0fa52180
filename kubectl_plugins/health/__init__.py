"""Does this operator work? The checks that every engine shares. It knows no engine."""
