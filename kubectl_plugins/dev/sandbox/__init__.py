"""--sandbox: a throwaway control plane, and what the operator finds in it."""
