"""Loads the `kubernetes` client's HTTP layer without the rest of that package."""

import importlib.util
import sys


def skip_unused_client_modules() -> None:
    """Registers two packages without running their `__init__`, which import pydantic, requests and more.

    That saves most of our start-up time. It leaves `kubernetes` without its top-level names, so it is for our
    own processes only, never for the library's callers.
    """
    for name in ("kubernetes", "kubernetes.utils"):
        if name not in sys.modules and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = importlib.util.module_from_spec(spec)
