"""Recognises a project by its files. PROJECT can't be trusted: there are Ansible operators that it calls Go."""

from __future__ import annotations

import re
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects import go, kopf
from kubectl_plugins.dev.projects.ansible import Ansible
from kubectl_plugins.dev.projects.base import CommandProject, Project
from kubectl_plugins.dev.projects.go_source import main_packages
from kubectl_plugins.dev.projects.helm import Helm
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.support.errors import Error, InvalidRequest
from kubectl_plugins.support.files import parse_document, read_text

_TYPES: dict[str, type[Project]] = {"go": go.Go, "ansible": Ansible, "helm": Helm, "kopf": kopf.Kopf}


def detect(settings: Settings, say: Narrator) -> Project:
    kind = CommandProject if settings.command else _TYPES[settings.type or _type_of(settings.root)]
    if settings.resync != "auto" and kind is not Ansible:
        raise InvalidRequest("--resync is only for Ansible operators, and this is not run as one")
    if settings.debug is not None and not kind.debug_port:
        raise InvalidRequest(
            "--debug is only for Go and kopf operators", fix="Put your debugger into a command after --."
        )
    return kind(settings, say)


def _type_of(root: Path) -> str:
    if main_packages(root):  # with a watches.yaml too it is a hybrid, whose own binary reads that
        return "go"
    if (root / "watches.yaml").is_file():
        keys = _watch_keys(root / "watches.yaml")
        is_ansible = keys & {"role", "playbook"} or not ("chart" in keys or (root / "helm-charts").is_dir())
        return "ansible" if is_ansible else "helm"
    if kopf.modules(root):
        return "kopf"
    raise Error(
        f"no operator found in {root}: it has no go.mod with a main package, no watches.yaml and no kopf handlers",
        fix="Name the operator's folder, or give the command that runs it: kubectl op-dev -- COMMAND",
    )


def _watch_keys(path: Path) -> set[str]:
    """Even of a file with a mistake in it, which gets its own error later."""
    text = read_text(path)
    try:
        entries = Obj(entries=parse_document(text, path)).parts("entries")
    except Error:
        entries = []
    keys = [key for entry in entries for key in entry] or re.findall(r"(?m)^[- ]{0,4}(\w+):", text)
    return {str(key).lower() for key in keys}
