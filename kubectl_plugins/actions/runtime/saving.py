"""The backups of one run."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from pathlib import Path

from kubectl_plugins.actions.runtime.observer import Observer
from kubectl_plugins.cluster.backups import Backup, backup_folder, is_helm_record
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.plan import Save
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError


class Backups:
    def __init__(self, cluster: Cluster, path: str | os.PathLike[str] | None, observer: Observer) -> None:
        self.files: list[Backup] = []
        self._cluster = cluster
        self._path = Path(path) if path else None
        self._observer = observer
        self._data: Backup | None = None
        self._records: Backup | None = None  # Helm's. They bring the operator back, which is a step of its own
        self._step = Save((), (), "objects", None)
        self._lock = threading.Lock()

    @property
    def main_file(self) -> Path | None:
        return next((backup.path for backup in (self._data, self._records) if backup), None)

    def save(self, step: Save) -> None:
        try:
            self._save(step)
        except FileError as error:
            if step.is_required:
                fix = "Name another place with --backup. Or add --accept-data-loss to go ahead with no backup."
                raise Error(error.message, fix=fix) from None
            self._observer.not_saved(error)

    def _save(self, step: Save) -> None:
        with self._lock:
            self._step = step
            if records := [item for item in step.objects if is_helm_record(item)]:
                self._records = self._save_in(self._records, records, suffix=".release.yml")
            if data := [item for item in step.objects if not is_helm_record(item)]:
                # What was saved before an earlier write overwrote it exists nowhere else.
                is_closed = self._data and any(map(self._data.would_lose, data))
                self._data = self._save_in(None if is_closed else self._data, data, suffix=".yaml")

    def refresh(self, objects: Sequence[Obj]) -> None:
        """For saved objects that someone has edited since, and that we have yet to write."""
        with self._lock:
            for backup in filter(None, (self._data, self._records)):
                if backup.save([item for item in objects if backup.has(item)]):
                    self._observer.saved(backup)

    def _save_in(self, backup: Backup | None, objects: Sequence[Obj], suffix: str) -> Backup:
        step, is_new = self._step, not backup
        backup = backup or Backup(self._path or backup_folder(self._cluster), step.label, suffix)
        if backup.save(objects, step.overwritten):
            if is_new:
                self.files.append(backup)
            if is_new and step.add_to_new_backup:
                step.add_to_new_backup(backup)
            self._observer.saved(backup)
        return backup
