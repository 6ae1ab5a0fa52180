"""Does this operator run, lead and answer? The checks that every engine shares."""
