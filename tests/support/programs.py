"""The real programs that the tests, the demo and the benchmarks run."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from kubectl_plugins.dev.sandbox.controlplane import MissingPrograms, fetch_programs, find_programs

ROOT = Path(__file__).resolve().parents[2]
_NOT_A_USERS = ("NO_COLOR", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
IN_CI = os.environ.get("CI", "").lower() not in ("", "0", "false")
HELM_VERSIONS = ("3", "4")


@cache
def programs():
    found = find_programs(ROOT / ".tools" / "control-plane", ("etcd", "kube-apiserver", "kubectl"))
    # The server's own kubectl, if it has one: that on PATH may be far older, or a wrapper that makes requests.
    return found | {"kubectl": shutil.which("kubectl", path=Path(found["kube-apiserver"]).parent) or found["kubectl"]}


@cache
def helm_folder(version=HELM_VERSIONS[-1]):
    """The folder of a helm of this major version: one on PATH, or else conda-forge's."""
    fetched = ROOT / ".tools" / f"helm{version}"
    for folder in (*os.get_exec_path(), str(fetched / "bin")):
        if helm := shutil.which("helm", path=folder):
            said = subprocess.run([helm, "version", "--short"], capture_output=True, text=True).stdout
            if said.startswith(f"v{version}."):
                return folder
    fetch_programs(fetched, [f"kubernetes-helm={version}"], [f"helm {version}"])
    return str(fetched / "bin")


def program(name):
    """One that the test needs. CI installs it, so there it may not be missing."""
    return shutil.which(name) or (pytest.fail if IN_CI else pytest.skip)(f"{name} is not on PATH")


def environment(kubeconfig=None, **extra):
    """A user's shell with our plugins on PATH, and no way to reach any cluster but the one given."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY") and not name.startswith("KUBERNETES_") and name not in _NOT_A_USERS
    }
    path = [str(Path(sys.executable).parent), str(Path(programs()["kubectl"]).parent), os.environ["PATH"]]
    return inherited | {"PATH": os.pathsep.join(path), "KUBECONFIG": str(kubeconfig or os.devnull), **extra}


class Kubectl:
    """The real kubectl, through which the plugins are called as users call them."""

    def __init__(self, kubeconfig=None, **extra):
        self.environment = environment(kubeconfig, **extra)

    def __call__(self, *words, stdin="", timeout=180, **options):
        command = [programs()["kubectl"], *map(str, words)]
        return subprocess.run(
            command, env=self.environment, input=stdin, capture_output=True, text=True, timeout=timeout, **options
        )

    def start(self, *words, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [programs()["kubectl"], *map(str, words)]
        return subprocess.Popen(command, env=self.environment, text=True, **(streams | options))


if __name__ == "__main__":  # fetches them once, before parallel tests each try to
    try:
        programs()
        for version in HELM_VERSIONS:
            helm_folder(version)
    except MissingPrograms as error:
        print(f"{error.message}. {error.fix} The tests that need them cannot run.", file=sys.stderr)
        sys.exit(IN_CI)
