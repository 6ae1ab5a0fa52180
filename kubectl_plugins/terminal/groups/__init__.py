"""What op-groups prints."""
