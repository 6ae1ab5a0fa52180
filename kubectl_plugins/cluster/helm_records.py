"""The Secrets in which Helm keeps a release. Pure."""

from __future__ import annotations

import base64
import gzip
import io
import json
import zlib
from collections.abc import Iterable

from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.cluster.objects import Obj, parse_object

_MOST_BYTES = 64 * 2**20


def is_helm_record(item: Obj) -> bool:
    return item.kind == SECRET.name and item.labels.get("owner") == "helm" and item.name.startswith("sh.helm.release.")


def number_of(revision: Obj) -> int:
    text = revision.labels.get("version", "")
    return int(text) if text.isdecimal() else 0


def record_to_restore(objects: Iterable[Obj]) -> Obj:
    """The record that was deployed, if these have those of a Helm release that was deleted."""
    records = [item for item in objects if is_helm_record(item)]
    if all(record.labels.get("status") == "superseded" for record in records):
        return Obj()
    return max(records, key=lambda record: (record.labels.get("status") == "deployed", number_of(record)))


def encode_release(release: Obj) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode(), mtime=0))).decode()


def decode_release(encoded: str) -> Obj:
    """Empty if it is damaged."""
    try:
        data = base64.b64decode(base64.b64decode(encoded))
        return parse_object(gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MOST_BYTES))
    except (ValueError, OSError, EOFError, zlib.error):
        return Obj()
