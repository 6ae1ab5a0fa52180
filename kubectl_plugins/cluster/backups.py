"""Saves objects before we delete or overwrite them, in a private file."""

from __future__ import annotations

import itertools
import json
import os
import re
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_state_path

from kubectl_plugins.cluster.bundles.contents import MAX_FILE_BYTES
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.helm_records import decode_release, record_to_restore
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.restorable import as_backup, restorable
from kubectl_plugins.support.files import FileError, cannot_write, read_documents, write_private
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.yaml_reading import MAX_DEPTH
from kubectl_plugins.support.yaml_writing import to_yaml

HEADING = "# A backup by kubectl-op"
RELEASE_SUFFIX, OPERATOR_SUFFIX = ".release.yml", ".operator.yml"
_NAME_OF_A_BACKUP = r".+-backup-\d{8}-\d{6}([.-].*)?"


class Backup:
    """One file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.operator_path: Path | None = None  # the manifests that install the operator again
        self.afterwards: Sequence[str] = ()  # the commands that undo their pin
        self._saved: dict[tuple[str, str, str, str], Obj] = {}
        self._overwritten: set[str] = set()  # their uids

    @classmethod
    def new(cls, path: Path, label: str, suffix: str = ".yaml") -> Backup:
        """`path` may be a folder. It never takes an existing file: that may hold objects which are gone by now."""
        if path.is_dir():
            path /= f"{re.sub(r'[^A-Za-z0-9._-]', '_', label)}-backup-{time.strftime('%Y%m%d-%H%M%S')}.yaml"
        return cls(_claim(path if suffix == ".yaml" else path.with_suffix(suffix)).absolute())

    @classmethod
    def reopened(cls, progress: Obj) -> Backup:
        backup = cls(Path(progress.text("path")))
        backup.afterwards, backup._overwritten = progress.texts("afterwards"), {*progress.texts("overwritten")}
        backup.operator_path = Path(path) if (path := progress.text("operator")) else None
        for item in read_backup(backup.path):
            identity = progress.part("identities").get("/".join(_key(item)), {})
            backup._saved[_key(item)] = Obj(apply_merge_patch(item, {"metadata": identity}))
        return backup

    @property
    def progress(self) -> dict[str, Any]:
        """What another run needs to go on with it, and the file doesn't say."""
        identities = {
            "/".join(key): {"uid": item.uid, "ownerReferences": item.parts("metadata.ownerReferences")}
            for key, item in self._saved.items()
        }
        return {
            "path": str(self.path),
            "operator": str(self.operator_path or ""),
            "afterwards": list(self.afterwards),
            "overwritten": sorted(self._overwritten),
            "identities": identities,
        }

    @property
    def objects(self) -> int:
        return len(self._saved)

    @property
    def contents(self) -> Collection[Obj]:
        return self._saved.values()

    def has(self, item: Obj) -> bool:
        return _key(item) in self._saved

    def is_of_another(self, item: Obj) -> bool:
        """Whether it has an earlier object of that name."""
        return self._saved.get(_key(item), item).uid != item.uid

    def would_lose(self, item: Obj) -> bool:
        """Whether saving this state would replace one from before the object was overwritten, or made anew."""
        saved = self._saved.get(_key(item), item)
        return (saved.uid in self._overwritten or saved.uid != item.uid) and not is_same_content(item, saved)

    def save(self, objects: Sequence[Obj], overwritten: Collection[str] = ()) -> bool:
        """Adds them, in place of their earlier states. Returns whether any had content that was not saved yet."""
        self._overwritten.update(item.uid for item in objects if item.uid in overwritten)
        fresh = {key: item for item in objects if not is_same_content(item, self._saved.get(key := _key(item), Obj()))}
        if fresh:
            everything = as_backup((self._saved | fresh).values())
            documents = (f"---\n{to_yaml(item, quote_all=True)}" for item in everything)
            try:
                if too_deep := next((item for item in fresh.values() if _is_deeper(item, MAX_DEPTH)), None):
                    raise FileError(self.path, f"{too_deep.kind} {too_deep.name} nests too deep to be read back")
                write_private(self.path, "".join([_heading(everything), *documents]))
            except FileError:
                if not self._saved:
                    self.path.unlink(missing_ok=True)
                raise
            self._saved |= fresh
        return bool(fresh)

    def add_operator(self, manifests: str, afterwards: Sequence[str]) -> None:
        self.operator_path, self.afterwards = _claim(self.path.with_suffix(OPERATOR_SUFFIX)), afterwards
        write_private(self.operator_path, f"{HEADING}\n{manifests}")

    @property
    def release(self) -> Obj:
        return record_to_restore(self._saved.values())

    def restore_command(self, origin: Origin) -> ShellCommand:
        """kubectl can apply the file too, but would overwrite what is newer without saving it."""
        return origin.plugin("op-uninstall", "--restore", str(self.path))


def _is_deeper(node: object, levels: int) -> bool:
    if not isinstance(node, dict | list):
        return False
    return levels <= 1 or any(
        _is_deeper(item, levels - 1) for item in (node.values() if isinstance(node, dict) else node)
    )


def _heading(objects: Sequence[Obj]) -> str:
    """Helm's record is compressed, so this says what is in it."""
    lines = [HEADING]
    if record := record_to_restore(objects):
        release = decode_release(record.text("data.release"))
        chart = {key: release.text(f"chart.metadata.{key}") for key in ("name", "version")}
        lines += [f"# Chart: {json.dumps(chart)}", f"# Values: {json.dumps(release.part('config'))}"]
    return "".join(f"{line}\n" for line in lines)


def read_backup(path: str | Path) -> list[Obj]:
    objects = [Obj(item) if isinstance(item, dict) else Obj() for item in read_documents(path, limit=MAX_FILE_BYTES)]
    if not (objects and all(item.text("apiVersion") and item.kind and item.name for item in objects)):
        raise FileError(path, "it is not a backup", fix="Each of its documents has to be one Kubernetes object.")
    return objects


def is_backup(path: Path, text: str) -> bool:
    """Those of earlier releases have no heading."""
    return text.startswith(HEADING) or bool(re.fullmatch(_NAME_OF_A_BACKUP, path.name))


class BackupFile(NamedTuple):
    path: Path
    saved_at: float  # in seconds since the epoch
    holds: str  # data, release or operator


def list_backups(cluster: Cluster) -> list[BackupFile]:
    """Those of this cluster in the user's state folder, the oldest first."""
    holds = {RELEASE_SUFFIX: "release", OPERATOR_SUFFIX: "operator"}
    paths = (path for path in backup_folder(cluster).iterdir() if path.is_file() and not path.name.startswith("."))
    files = (
        BackupFile(
            path, path.stat().st_mtime, next((what for end, what in holds.items() if path.name.endswith(end)), "data")
        )
        for path in paths
    )
    return sorted(files, key=lambda file: (file.saved_at, file.path))


def backup_folder(cluster: Cluster) -> Path:
    """Outside the user's projects, where `git add` would stage a backup's Secrets and `-f .` would apply them."""
    state = (
        Path(base, "kubectl-op") if (base := os.environ.get("XDG_STATE_HOME")) else user_state_path("kubectl-op", False)
    )
    folder = (
        state / "backups" / re.sub(r"[^A-Za-z0-9.-]+", "_", cluster.transport.address.partition("://")[2]).strip("_")
    )
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    return folder


def is_same_content(item: Obj, other: Obj) -> bool:
    """A status and finalizers are its operator's to write again. As JSON, since Python takes 1 for true."""
    unsaved = {"status": None, "metadata": {"finalizers": None}}
    one, another = (
        json.dumps(apply_merge_patch(restorable(state), unsaved), sort_keys=True) for state in (item, other)
    )
    return one == another


def _key(item: Obj) -> tuple[str, str, str, str]:
    return item.text("apiVersion").rpartition("/")[0], item.kind, item.namespace, item.name


def _claim(wanted: Path) -> Path:
    if wanted.exists() and not wanted.is_file():
        raise FileError(wanted, "it is not a regular file, so it would not keep the backup")
    candidate, numbers = wanted, itertools.count(2)
    while True:
        try:
            candidate.touch(0o600, exist_ok=False)
            return candidate
        except FileExistsError:
            suffix = next(
                (end for end in (RELEASE_SUFFIX, OPERATOR_SUFFIX) if wanted.name.endswith(end)), wanted.suffix
            )
            candidate = wanted.with_name(f"{wanted.name.removesuffix(suffix)}-{next(numbers)}{suffix}")
        except OSError as error:
            raise cannot_write(wanted, error) from error
