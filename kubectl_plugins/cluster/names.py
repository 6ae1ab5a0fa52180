"""The names that Kubernetes accepts."""

from __future__ import annotations

import re

from kubectl_plugins.support.errors import InvalidRequest


def is_object_name(name: str) -> bool:
    return len(name) <= 253 and all(re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", part) for part in name.split("."))


def is_namespace_name(name: str) -> bool:
    return bool(re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name))


def check_namespace_name(name: str) -> None:
    if not is_namespace_name(name):
        fix = "A namespace's name has up to 63 lower-case letters, digits and dashes."
        raise InvalidRequest(f'"{name}" cannot be the name of a namespace', fix=fix)
