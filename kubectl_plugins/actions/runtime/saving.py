"""The backups of one run."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.plan import Save

if TYPE_CHECKING:
    from kubectl_plugins.cluster.backups import Backup


class Backups:
    def __init__(self, path: str | os.PathLike[str] | None, on_save: Callable[[Backup], object]) -> None:
        self.files: list[Backup] = []
        self._path = Path(path) if path else None
        self._on_save = on_save
        self._main: Backup | None = None
        self._step = Save((), "objects")
        self._lock = threading.Lock()

    def save(self, step: Save) -> None:
        self._step = step
        self.update(step.objects)

    def update(self, objects: Sequence[Obj]) -> None:
        """All that one run deletes is in one file, each object as it was last."""
        if not objects:
            return
        from kubectl_plugins.cluster.backups import Backup

        with self._lock:
            backup = self._main or Backup(self._path, self._step.label)
            backup.has_overwritten_objects |= self._step.will_be_overwritten
            if not backup.save(objects):
                return
            if not self._main:
                self._main = backup
                self.files.append(backup)
                if self._step.add_to_new_backup:
                    self._step.add_to_new_backup(backup)
            self._on_save(backup)

    def save_apart(self, objects: Sequence[Obj], label: str) -> Path:
        """In a file of their own: a later upgrade's must not replace them with states that lack fields already."""
        from kubectl_plugins.cluster.backups import Backup

        backup = Backup(None, label)
        backup.save(objects)
        self.files.append(backup)
        self._on_save(backup)
        return backup.path
