"""Checks Python source with the project's own interpreter, which may know syntax that ours doesn't."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from kubectl_plugins.dev.reload.sources import Digests
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error

_COMPILE = """
import sys
for name in sys.argv[1:]:
    try:
        compile(open(name, "rb").read(), name, "exec")
    except (SyntaxError, ValueError) as error:
        sys.exit("%s, line %s: %s" % (name, getattr(error, "lineno", 1), getattr(error, "msg", error)))
    except OSError:
        pass
"""


def interpreter_of(program: str) -> str:
    """Empty unless the program is Python, or the script of a package in a Python environment."""
    path = Path(program)
    if re.fullmatch(r"python[\d.]*(\.exe)?", path.name):
        return program
    if path.stem != "kopf":
        return ""
    return shutil.which("python", path=str(path.resolve().parent)) or shutil.which("python3") or ""


def has_module(python: str, name: str) -> bool:
    return not subprocess.run([python, "-c", f"import {name}"], env=child_environment(), capture_output=True).returncode


class SyntaxCheck:
    """Of the files that have changed. One that was broken from the start may be one that nothing imports."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._good: Digests | None = None

    def check(self, python: str, files: Digests) -> None:
        good = files if self._good is None else self._good
        changed = [
            os.path.relpath(path, self._root)
            for path, content in files.items()
            if path.suffix == ".py" and good.get(path) != content
        ]
        if changed:
            command = [python, "-I", "-S", "-W", "ignore", "-c", _COMPILE, *changed]
            done = subprocess.run(
                command, cwd=self._root, env=child_environment(), capture_output=True, text=True, errors="replace"
            )
            if done.returncode:
                raise Error(done.stderr.strip())
        self._good = files
