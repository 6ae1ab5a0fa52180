"""A whole engine, which lets the tests judge any workload. docs/architecture.md uses it as its example."""
