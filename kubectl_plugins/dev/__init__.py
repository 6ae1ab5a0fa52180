"""Running an operator from its source."""
