"""The flags that a project keeps for op-dev in a file."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kubectl_plugins.support.files import FileError, read_document
from kubectl_plugins.support.masking import masked_object
from kubectl_plugins.support.yaml_writing import to_yaml

SETTINGS_FILE = ".op-dev.yaml"
# Each flag with its parameter. None chooses a cluster or consents to a write there, since the file comes with a clone.
SAVED_FLAGS = {
    "sandbox": "sandbox",
    "webhooks": "webhooks",
    "enforce-rbac": "enforce_rbac",
    "samples": "samples",
    "type": "type",
    "build": "build",
    "args": "arguments",
    "env": "environment",
    "ignore": "ignore",
    "watch-path": "watch_paths",
    "resync": "resync",
}
_PATHS = ("samples", "watch-path")


def read_settings(root: Path) -> dict[str, list[str]]:
    """For each key, its words on a command line."""
    path = root / SETTINGS_FILE
    saved = (read_document(path) if path.exists() else None) or {}
    if not isinstance(saved, dict):
        raise FileError(path, "it has to map flags to their values", fix="Write lines like sandbox: true.")
    if unknown := [str(key) for key in saved if key not in SAVED_FLAGS]:
        raise FileError(path, f"it cannot have {unknown[0]}", fix=f"Its keys are {', '.join(SAVED_FLAGS)}.")
    return {key: list(_words(key, value, root)) for key, value in saved.items()}


def _words(key: str, value: object, root: Path) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (f"--{key}={name}={_text(each)}" for name, each in value.items())
    elif isinstance(value, list):
        items = [shlex.join(map(_text, value))] if key == "args" else value
        yield from (word for item in items for word in _words(key, item, root))
    elif value is True:
        yield "--samples=" if key == "samples" else f"--{key}"
    elif value is False and key == "webhooks":
        yield "--no-webhooks"
    elif value is not None and value is not False:
        yield f"--{key}={root / str(value) if key in _PATHS else value}"


def _text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def as_settings(given: Mapping[str, Any], root: Path) -> str:
    """The file for these parameters. A variable or an argument with a credential is left out."""

    def saved(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: text for name, text in value.items() if masked_object({name: text})[name] == text}
        if key == "args":
            return [word for word, shown in zip(value, masked_object(value), strict=True) if word == shown]
        if isinstance(value, tuple):
            return [saved(key, item) for item in value]
        if key in _PATHS:
            return Path(os.path.relpath(value, root)).as_posix() if value else True
        return masked_object(value)

    present = {key: given[name] for key, name in SAVED_FLAGS.items() if given[name] not in (None, (), [], {})}
    return to_yaml(
        {key: saved(key, value) for key, value in present.items() if value is not False or key == "webhooks"}
    )
