"""Tables, trees, live progress, JSON and YAML."""
