"""What operators that are gone have left behind."""
