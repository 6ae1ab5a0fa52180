"""A whole engine, which lets the tests judge any workload. docs/contributing/architecture.md uses it as its example."""
