"""Saves objects before we delete or overwrite them, in a private file."""

from __future__ import annotations

import itertools
import json
import os
import re
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from platformdirs import user_state_path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.restorable import as_backup, restorable
from kubectl_plugins.support.files import FileError, cannot_write, write_private
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.yaml_writing import to_yaml


class Backup:
    """A file that is claimed at once, and never an existing one: that may hold objects which are gone by now."""

    def __init__(self, path: Path, label: str, suffix: str = ".yaml") -> None:
        """`path` may be a folder."""
        if path.is_dir():
            path /= f"{re.sub(r'[^A-Za-z0-9._-]', '_', label)}-backup-{time.strftime('%Y%m%d-%H%M%S')}.yaml"
        self.path = _claim(path if suffix == ".yaml" else path.with_suffix(suffix)).absolute()
        self.operator_path: Path | None = None  # the manifests that install the operator again
        self.afterwards: Sequence[str] = ()  # the commands that undo their pin
        self._saved: dict[tuple[str, str, str, str], Obj] = {}
        self._overwritten: set[str] = set()  # their uids

    @property
    def objects(self) -> int:
        return len(self._saved)

    def has(self, item: Obj) -> bool:
        return _key(item) in self._saved

    def would_lose(self, item: Obj) -> bool:
        """Whether saving this state would replace one from before the object was overwritten, or made anew."""
        saved = self._saved.get(_key(item), item)
        return (saved.uid in self._overwritten or saved.uid != item.uid) and not is_same_content(item, saved)

    def save(self, objects: Sequence[Obj], overwritten: Collection[str] = ()) -> bool:
        """Adds them, in place of their earlier states. Returns whether any had content that was not saved yet."""
        self._overwritten.update(item.uid for item in objects if item.uid in overwritten)
        fresh = {key: item for item in objects if not is_same_content(item, self._saved.get(key := _key(item), Obj()))}
        if fresh:
            documents = (f"---\n{to_yaml(item, quote_all=True)}" for item in as_backup((self._saved | fresh).values()))
            try:
                write_private(self.path, "".join(documents))
            except FileError:
                if not self._saved:
                    self.path.unlink(missing_ok=True)
                raise
            self._saved |= fresh
        return bool(fresh)

    def add_operator(self, manifests: str, afterwards: Sequence[str]) -> None:
        self.operator_path, self.afterwards = _claim(self.path.with_suffix(".operator.yml")), afterwards
        write_private(self.operator_path, manifests)

    @property
    def release(self) -> Obj:
        return record_to_restore(self._saved.values())

    def restore_command(self, origin: Origin) -> ShellCommand:
        """kubectl can apply the file too, but would overwrite what is newer without saving it."""
        return origin.plugin("op-uninstall", "--restore", str(self.path))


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


def is_helm_record(item: Obj) -> bool:
    return item.kind == SECRET.name and item.labels.get("owner") == "helm" and item.name.startswith("sh.helm.release.")


def record_to_restore(objects: Iterable[Obj]) -> Obj:
    """The record that was deployed, if these have those of a Helm release that was deleted."""
    records = [item for item in objects if is_helm_record(item)]
    is_deleted = any(record.labels.get("status") != "superseded" for record in records)
    return max(records, key=_rank_of_record) if is_deleted else Obj()


def _rank_of_record(record: Obj) -> tuple[bool, int]:
    number = record.labels.get("version", "")
    return record.labels.get("status") == "deployed", int(number) if number.isdecimal() else 0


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
            candidate = wanted.with_name(f"{wanted.stem}-{next(numbers)}{wanted.suffix}")
        except OSError as error:
            raise cannot_write(wanted, error) from error
