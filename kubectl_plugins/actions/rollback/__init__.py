"""op-install --rollback: return to what ran before."""
