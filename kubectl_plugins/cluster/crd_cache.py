"""Whole CRDs in kubectl's cache folder. One counts only for the uid and resourceVersion that the server has now."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj, parse_object


class CrdCache(NamedTuple):
    folder: Path

    @classmethod
    def of(cls, server: str, cache_dir: str | None) -> CrdCache:
        root = cache_dir or os.environ.get("KUBECACHEDIR") or os.path.expanduser("~/.kube/cache")
        return cls(Path(root, "kubectl-op", _digest(server.encode()).decode()[:16]))

    def get(self, head: Obj) -> Obj:
        """The CRD with that metadata. Empty if it isn't here, or its file is damaged."""
        with contextlib.suppress(OSError):
            seal, _, data = self._path(head).read_bytes().partition(b"\n")
            if seal == _seal(head, data):
                return parse_object(data)
        return Obj()

    def put(self, crd: Obj) -> None:
        with contextlib.suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            data = json.dumps(crd).encode()
            self._path(crd).write_bytes(_seal(crd, data) + b"\n" + data)

    def _path(self, crd: Obj) -> Path:
        return self.folder / _digest(crd.name.encode()).decode()[:32]


def _seal(crd: Obj, data: bytes) -> bytes:
    return f"{crd.uid} {crd.resource_version} ".encode() + _digest(data)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
