"""The Ansible installation that ansible-operator will call, and what it lacks."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import read_document

# It imports nothing of Ansible's, which would take half a second.
_PROBE = """
import importlib.metadata as metadata, importlib.util as util, json, sys
points = [p for d in metadata.distributions() for p in d.entry_points if p.group == "ansible_runner.plugins"]
modules = [m for m in ("ansible_runner", "kubernetes", "requests_unixsocket") if util.find_spec(m)]
print(json.dumps(dict(python=sys.executable, plugins=[p.value for p in points], modules=modules, path=sys.path)))
"""


@dataclass(frozen=True)
class AnsibleInstallation:
    runner: str
    python: str
    packages: list[str]  # the folders on its module path
    complaints: list[Error]  # what may be missing, but needn't be


def inspect(runner: str, environment: Mapping[str, str]) -> AnsibleInstallation:
    """Raises if the operator would never hear how a playbook went."""
    answers = [answer for python in _interpreters(runner, environment) if (answer := _probe(python, environment))]
    if not answers:
        raise Error(f"found no Python that runs {runner}", fix="Install ansible-runner again with pip.")
    own = next((answer for answer in answers if "ansible_runner" in answer.texts("modules")), None)
    if not own:
        doubt = Error(f"not checked: whether {runner} has the plugin ansible-runner-http")
        return AnsibleInstallation(runner, answers[0].text("python"), [], [doubt])
    python, modules = own.text("python"), own.texts("modules")
    install = f"{shlex.quote(python)} -m pip install"
    if not any("http" in plugin for plugin in own.texts("plugins")) or "requests_unixsocket" not in modules:
        raise Error(
            "ansible-runner lacks its HTTP plugin, without which the operator never hears how a playbook went",
            fix=f"{install} ansible-runner-http",
        )
    lack = Error("Ansible lacks the Python package kubernetes, which its k8s modules need", fix=f"{install} kubernetes")
    return AnsibleInstallation(runner, python, own.texts("path"), [] if "kubernetes" in modules else [lack])


def _interpreters(runner: str, environment: Mapping[str, str]) -> list[str]:
    """The one in the script's first lines, or for a version manager's wrapper the one on PATH."""
    with open(runner, "rb") as script:
        named = re.search(r"""(?m)^(?:#!|'''exec' ["']?)(/[^\n"']*?/python[\d.]*)\b""", os.fsdecode(script.read(1024)))
    return [named[1]] if named else list(filter(None, [shutil.which("python3", path=environment.get("PATH"))]))


def _probe(python: str, environment: Mapping[str, str]) -> Obj:
    try:
        done = subprocess.run([python, "-c", _PROBE], cwd=os.sep, env=environment, capture_output=True, timeout=60)
        return Obj(json.loads(done.stdout))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return Obj()


def collection_folders(environment: Mapping[str, str]) -> list[Path]:
    listed = environment.get("ANSIBLE_COLLECTIONS_PATH") or "~/.ansible/collections:/usr/share/ansible/collections"
    return [Path(os.path.expanduser(folder)) for folder in listed.split(":") if folder]


def missing_collections(requirements: Path, folders: list[Path]) -> list[str]:
    document = read_document(requirements) if requirements.is_file() else None
    wanted = Obj(document if isinstance(document, dict) else {})
    names = [*wanted.texts("collections"), *(entry.text("name") for entry in wanted.parts("collections"))]
    return [
        name
        for name in names
        if re.fullmatch(r"\w+\.\w+", name)
        and not any(folder.joinpath("ansible_collections", *name.split(".")).is_dir() for folder in folders)
    ]
