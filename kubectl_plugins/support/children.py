"""What a child process inherits from us."""

import os
import sys


def child_environment() -> dict[str, str]:
    """Our environment as the user set it: a frozen binary's own libraries must not leak into children."""
    environment = dict(os.environ)
    if not getattr(sys, "frozen", False):
        return environment
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetDllDirectoryW(None)
    elif sys.platform == "linux":
        environment.pop("LD_LIBRARY_PATH", None)
        if original := environment.pop("LD_LIBRARY_PATH_ORIG", ""):
            environment["LD_LIBRARY_PATH"] = original
    return {name: value for name, value in environment.items() if not name.startswith("_PYI_")}
