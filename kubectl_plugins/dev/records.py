"""Small records that outlive a run, kept outside the project."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import write_private

FORMAT = 1


def state_folder() -> Path:
    """The user's own, or else a temporary one: a container often has no home to write in."""
    base = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.local/state")
    user = os.getuid() if hasattr(os, "getuid") else 0
    for folder in (Path(base, "kubectl-op"), Path(tempfile.gettempdir(), f"kubectl-op-state-{user}")):
        with contextlib.suppress(OSError):
            if folder.is_absolute():
                folder.mkdir(0o700, parents=True, exist_ok=True)
                if folder.stat().st_uid == user and os.access(folder, os.W_OK):
                    return folder
    raise Error(f"there is no folder to keep records in: {base} is not writable", fix="Name one in XDG_STATE_HOME.")


def parse_record(text: str | bytes) -> Obj:
    """Empty if it is damaged, or of a format that we don't know."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        return Obj()
    return Obj(record) if isinstance(record, dict) and record.get("format") == FORMAT else Obj()


def format_record(fields: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **fields})


def read_record(path: Path) -> Obj | None:
    """None if there is none."""
    try:
        return parse_record(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError:
        return Obj()


def write_record(path: Path, fields: Mapping[str, Any]) -> None:
    """A reader finds the old record or the new one, never a part."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"{path} cannot be written: {error.strerror}") from None
    write_private(path, format_record(fields), durable=False)  # each Ansible run writes one, and none is user data
