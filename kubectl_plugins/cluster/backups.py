"""Saves objects before we delete them, in a private file that `kubectl apply` restores."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.files import FileError, to_yaml, write_private

# No ownerReferences: their uids will be gone, and the garbage collector would delete what was restored.
_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True)
class Backup:
    path: Path
    objects: int
    has_crds: bool

    def restore_command(self, origin: Origin) -> str:
        # Server-side, because a large object doesn't fit into the annotation that a client-side apply writes.
        apply = origin.kubectl("apply", "--server-side", "-f", str(self.path))
        # kubectl looks up every kind before it creates anything, so the first pass only brings back the CRDs.
        return f"{apply} || (sleep 5 && {apply})" if self.has_crds else apply


def save_backup(objects: Sequence[Obj], path: Path | None, label: str) -> Backup:
    """Writes to `path`, or to a name made from `label` in the current folder.

    It never overwrites: after an interruption, the earlier file has objects that are gone by now.
    """
    safe_label = re.sub(r"[^A-Za-z0-9._-]", "_", label)
    wanted = path or Path(f"{safe_label}-backup-{time.strftime('%Y%m%d-%H%M%S')}.yaml")
    if wanted.is_dir():
        return save_backup(objects, wanted / f"{safe_label}-backup.yaml", label)
    if wanted.exists() and not wanted.is_file():
        raise FileError(wanted, "it is not a regular file, so it would not keep the backup")
    others = (wanted.with_name(f"{wanted.stem}-{number}{wanted.suffix}") for number in itertools.count(2))
    free = next(candidate for candidate in itertools.chain([wanted], others) if not candidate.exists())
    definitions_first = sorted(objects, key=lambda item: item.kind != CRD.name)
    write_private(free, "".join(f"---\n{to_yaml(_restorable(item))}" for item in definitions_first))
    return Backup(free.absolute(), len(objects), any(item.kind == CRD.name for item in objects))


def _restorable(item: Obj) -> dict[str, object]:
    annotations = {key: value for key, value in item.annotations.items() if key != _LAST_APPLIED}
    metadata = item.part("metadata") | {"annotations": annotations}
    return {**item, "metadata": {key: metadata[key] for key in _KEPT_METADATA if metadata.get(key)}}
