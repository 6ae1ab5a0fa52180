"""The backups of one run."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kubectl_plugins.actions.runtime.observer import Observer
from kubectl_plugins.cluster.backups import RELEASE_SUFFIX, Backup, backup_folder
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import resource_type_of
from kubectl_plugins.cluster.helm_records import is_helm_record, record_to_restore
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.model.plan import Save
from kubectl_plugins.ownership.marks import InstallName, release_of
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, read_text, write_private

_UNFINISHED = ".unfinished-"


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
        self._journal: Path | None = None  # it names the files for the next run, until the job is finished
        self._resumed: list[Backup] = []
        self.going: set[str] = set()  # by uid, what this job has set out to delete, in this run or an earlier one

    @property
    def main_file(self) -> Path | None:
        return next((backup.path for backup in (self._data, self._records) if backup), None)

    def resume(self, job: str) -> bool:
        """Goes on with the files of an interrupted run of that job, and returns whether there was one."""
        with suppress(FileError):  # with no state folder, or without those files, it starts anew
            self._journal = backup_folder(self._cluster) / f"{_UNFINISHED}{job}"
            progress = parse_object(read_text(self._journal))
            self.going = set(progress.texts("going"))
            self._records, self._data = [
                Backup.reopened(progress.part(key)) if progress.get(key) else None for key in ("records", "data")
            ]
        self._resumed = [backup for backup in (self._records, self._data) if backup]
        self.files += self._resumed
        return bool(self._resumed)

    @property
    def were_to_go(self) -> list[Obj]:
        return [item for item in (self._data.contents if self._data else ()) if item.uid in self.going]

    def finish(self) -> None:
        """The job is done."""
        self._announce_resumed()
        if self._journal:
            self._journal.unlink(missing_ok=True)

    def _announce_resumed(self) -> None:
        while self._resumed:
            self._observer.saved(self._resumed.pop(0))

    def forget(self, restored: Path) -> None:
        """Whoever restores a backup has given up the uninstall that it is of."""
        with suppress(FileError):
            for journal in backup_folder(self._cluster).glob(f"{_UNFINISHED}*"):
                progress = parse_object(read_text(journal))
                if str(restored.absolute()) in (progress.text("data.path"), progress.text("records.path")):
                    journal.unlink()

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
            if any(backup.is_of_another(item) for backup in self._resumed for item in step.objects):
                self.files, self._records, self._data, self._resumed = [], None, None, []  # it was installed anew
            self._announce_resumed()
            self.going.update(step.going)
            records = [item for item in step.objects if is_helm_record(item)]
            data = [item for item in step.objects if not is_helm_record(item)]
            # Helm marks a record as it uninstalls, and the one to go back to is the one that was deployed.
            if new := [item for item in records if not (self._records and self._records.has(item))]:
                self._records = self._save_in(self._records, [*new, *_needed_by(records, data)], RELEASE_SUFFIX)
            if data:
                # What was saved before an earlier write overwrote it exists nowhere else.
                is_closed = self._data and any(map(self._data.would_lose, data))
                self._data = self._save_in(None if is_closed else self._data, data, ".yaml")
            self._note_progress()

    def _note_progress(self) -> None:
        if self._journal:
            progress = {"records": self._records and self._records.progress, "data": self._data and self._data.progress}
            with suppress(FileError):  # the backup is what counts, and may be elsewhere
                write_private(self._journal, json.dumps({**progress, "going": sorted(self.going)}))

    def refresh(self, objects: Sequence[Obj]) -> None:
        """For saved objects that someone has edited since, and that we have yet to write."""
        with self._lock:
            for backup in filter(None, (self._data, self._records)):
                if backup.save([item for item in objects if backup.has(item)]):
                    self._observer.saved(backup)

    def _save_in(self, backup: Backup | None, objects: Sequence[Obj], suffix: str) -> Backup:
        step, is_new = self._step, not backup
        backup = backup or Backup.new(self._path or backup_folder(self._cluster), step.label, suffix)
        if backup.save(objects, step.overwritten):
            if is_new:
                self.files.append(backup)
            if is_new and step.add_to_new_backup:
                step.add_to_new_backup(backup)
            self._observer.saved(backup)
        return backup


def _needed_by(records: Sequence[Obj], data: Sequence[Obj]) -> list[Obj]:
    """The release's own, so that its operator starts with the keys that it had, and the CRDs of its own resources.

    They are with the data too.
    """
    record = record_to_restore(records)
    release = InstallName(record.namespace, record.labels.get("name", ""))
    own = [item for item in data if release_of(item) == release]
    types = {item.type for item in own}
    crds = (item for item in data if item.kind == CRD.name)
    return [
        *(item for item in own if item.kind in ("Secret", "ConfigMap", "Namespace")),
        *(crd for crd in crds if resource_type_of(crd) in types),
    ]
