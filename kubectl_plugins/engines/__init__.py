"""One package an engine, none importing another, and the jobs that choose among them."""
