"""Folders for credentials that another program has to read. A command that is killed cannot remove its own."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

PREFIX = "kubectl-op-private-"
_LOCK, _HELD = "lock", "held by kubectl-op"


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder, open(Path(folder, _LOCK), "w") as lock:
        try_lock(lock)
        lock.write(_HELD)  # an empty one is yet to be taken
        lock.flush()
        yield Path(folder)


def remove_abandoned_folders() -> None:
    """The user's own, whose lock nobody holds any more."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError, ValueError):
            is_ours = sys.platform == "win32" or folder.lstat().st_uid == os.getuid()
            if is_ours and _is_abandoned(folder / _LOCK):
                shutil.rmtree(folder)


def _is_abandoned(path: Path) -> bool:
    with open(path, "r+") as lock:
        return lock.read(len(_HELD)) == _HELD and try_lock(lock)


def try_lock(file: IO[str]) -> bool:
    """The system lets go of such a lock however its holder ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
