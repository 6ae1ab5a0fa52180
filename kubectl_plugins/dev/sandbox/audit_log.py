"""The sandbox's audit log: what it records, and how it is read."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path

from kubectl_plugins.dev.sandbox.controlplane import ADMIN_USER, OPERATOR_USER

WRITES = ("create", "update", "patch", "delete", "deletecollection")


def audit_flags(scratch: Path, *, with_results: bool = False) -> list[str]:
    """The operator's calls are logged. A write's body tells which owners it blocks.

    `with_results` adds what each write led to, and that anyone else wrote.
    """
    whose = ({"users": [OPERATOR_USER]}, {"userGroups": ["system:serviceaccounts"]})
    levels = ({"level": "RequestResponse" if with_results else "Request", "verbs": WRITES[:3]}, {"level": "Metadata"})
    rules: list[object] = [{**who, **level} for who in whose for level in levels]
    flags = [f"--audit-log-path={audit_log(scratch)}", "--audit-log-maxbackup=1"]
    if with_results:
        rules.append({"users": [ADMIN_USER], "verbs": WRITES, "level": "Metadata"})
        flags.append("--audit-log-maxsize=100000")  # in MB; a change of files could lose entries
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"]}
    path = scratch / "audit-policy.json"
    path.write_text(json.dumps(policy | {"omitManagedFields": True, "rules": rules}))
    return [f"--audit-policy-file={path}", *flags]


def audit_log(scratch: Path) -> Path:
    return scratch / "audit.log"


class Tail:
    """A file that another process appends to."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0

    def new_lines(self) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError), open(self._path, "rb") as log:
            end = log.seek(0, os.SEEK_END)
            if end < self._position:  # another file has been begun
                self._position = 0
            log.seek(self._position)
            for line in itertools.takewhile(lambda text: text.endswith(b"\n") and self._position < end, log):
                self._position += len(line)
                yield line
