"""Install, wait for and explain Kubernetes operators. Only the names in `__all__` are public."""

__version__ = "0.1.0"
