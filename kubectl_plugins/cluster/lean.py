"""Loads the `kubernetes` client's HTTP layer without the rest of that package."""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

# Their `__init__` imports pydantic, requests, importlib.metadata and more, and defines nothing that we use.
_HEAVY_PACKAGES = ("kubernetes", "kubernetes.client", "kubernetes.utils", "urllib3.http2")


def skip_unused_client_modules() -> None:
    """Registers those packages without running their `__init__`.

    That saves most of our start-up time. It leaves `kubernetes` without its top-level names, so it is for our
    own processes only, never for the library's callers.
    """
    for name in _HEAVY_PACKAGES:
        if name not in sys.modules and (spec := find_spec(name.partition(".")[0])):
            own = PathFinder.find_spec(name, spec.submodule_search_locations) if "." in name else spec
            if own:
                sys.modules[name] = module_from_spec(own)
