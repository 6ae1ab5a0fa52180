"""Says when the sources may have changed: from the system's notifications, or else at intervals."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import watchfiles

from kubectl_plugins.dev.reload.sources import SourceFiles
from kubectl_plugins.dev.settings import Narrator

POLL_SECONDS = 0.3
LAG_SECONDS = 0.015  # watchfiles holds a notification back for at least this long
_ARMED_WITHIN_MS = 100
# inotify needs a watch on each folder, so there we name the ones we want. Elsewhere one handle covers a tree.
_WHOLE_TREES = sys.platform != "linux"


class Watcher:
    """Calls `on_hint` from a thread of its own, for the length of a `with` block."""

    def __init__(self, sources: SourceFiles, on_hint: Callable[[], object], say: Narrator, *, poll: bool) -> None:
        self._sources = sources
        self._on_hint = on_hint
        self._say = say
        self._poll = poll
        self._closed = threading.Event()
        self._watched: frozenset[Path] = frozenset()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()

    def is_set(self) -> bool:
        """watchfiles asks this to know when to stop: at the end, and when a scan has found other folders."""
        folders = self._sources.folders
        if folders is not self._watched and folders == self._watched:
            self._watched = folders  # so that the next call needn't compare them
        return self._closed.is_set() or folders is not self._watched

    def _run(self) -> None:
        while not (self._poll or self._closed.is_set()):
            try:
                self._listen()
            except FileNotFoundError:  # a folder went away just now
                self._on_hint()
                self._closed.wait(POLL_SECONDS)
            except (OSError, RuntimeError, UnicodeError) as error:
                self._say.warning(f"no notifications of changes ({error}), so looking every {POLL_SECONDS}s instead")
                self._poll = True
        while not self._closed.wait(POLL_SECONDS):
            self._on_hint()

    def _listen(self) -> None:
        self._watched = folders = self._sources.folders
        wanted = [folder for folder in folders if not (_WHOLE_TREES and folder.parent in folders)]
        batches = watchfiles.watch(
            *filter(os.path.isdir, wanted),
            watch_filter=None,
            recursive=_WHOLE_TREES,
            debounce=1,
            step=round(LAG_SECONDS * 1000),
            stop_event=self,
            rust_timeout=_ARMED_WITHIN_MS,
            yield_on_timeout=True,
            ignore_permission_denied=False,  # true would hide the limit on watches as well
        )
        for count, batch in enumerate(batches):
            # The first hint covers what was saved before the watches were in place.
            if count == 0 or any(self._sources.could_hold(Path(name)) for _, name in batch):
                self._on_hint()
            if any(change == watchfiles.Change.deleted and Path(name) in folders for change, name in batch):
                return  # a folder made anew under the same name has no watch
