"""The verdict on a KUDO Instance. Pure."""
