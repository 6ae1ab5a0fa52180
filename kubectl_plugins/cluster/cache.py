"""Costly answers in kubectl's cache folder. One counts only for the uid and resourceVersion that the server has now."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from kubectl_plugins._version import __version__
from kubectl_plugins.cluster.objects import Obj, parse_object


class CacheKey(NamedTuple):
    name: str
    state: str  # of the object that the answer comes from

    @classmethod
    def of(cls, item: Obj) -> CacheKey:
        return cls(f"{item.kind}/{item.namespace}/{item.name}", f"{item.uid} {item.resource_version}")


class Cache(NamedTuple):
    folder: Path

    @classmethod
    def of(cls, server: str, cache_dir: str | None) -> Cache:
        root = cache_dir or os.environ.get("KUBECACHEDIR") or os.path.expanduser("~/.kube/cache")
        return cls(Path(root, "kubectl-op", _digest(server.encode()).decode()[:16]))

    def get(self, key: CacheKey) -> Obj:
        """Empty if it isn't here, is of another state, or its file is damaged."""
        with contextlib.suppress(OSError):
            seal, _, data = self._path(key).read_bytes().partition(b"\n")
            if seal == _seal(key, data):
                return parse_object(data)
        return Obj()

    def put(self, key: CacheKey, answer: Obj) -> None:
        with contextlib.suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            data = json.dumps(answer).encode()
            self._path(key).write_bytes(_seal(key, data) + b"\n" + data)

    def _path(self, key: CacheKey) -> Path:
        return self.folder / _digest(key.name.encode()).decode()[:32]


def _seal(key: CacheKey, data: bytes) -> bytes:
    return f"{__version__} {key.state} ".encode() + _digest(data)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
