"""op-status for many clusters at once, and for as long as an exporter runs. None of it writes."""
