"""op-dev --check: finds an operator's bugs with no test code and no cluster."""
