"""Renders a kustomization with the kustomize that is built into kubectl."""

from __future__ import annotations

import os
import shutil
import subprocess

from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, decode


def kustomize(folder: str | os.PathLike[str], kubectl: str | None = None) -> str:
    if not os.path.isdir(folder):
        raise FileError(folder, "no such folder")
    if not (kubectl := kubectl or shutil.which("kubectl")):
        raise Error("kubectl is not on PATH, and it renders kustomizations")
    command = [kubectl, "kustomize", os.path.abspath(folder)]
    done = subprocess.run(command, env=child_environment(), stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise FileError(folder, f"kubectl kustomize fails: {done.stderr.decode(errors='replace').strip()}")
    return decode(done.stdout, folder)
