"""op-install -f: apply manifests in the order that works, and wait for every operator in them."""
