"""What the watched files hold. Content decides what has changed; notifications only say when to look."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kubectl_plugins.dev.reload.ignoring import IgnoreRules

Digests = Mapping[Path, str]

_TOO_LARGE_TO_READ = 32 * 2**20
_TIMESTAMP_TICK = 2.0  # on the coarsest file systems, two saves this close can share a timestamp


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def differences(old: Digests, new: Digests) -> list[Path]:
    return sorted({path for path, _ in old.items() ^ new.items()})


class SourceFiles:
    """The files under some roots. An ignored folder is never entered."""

    def __init__(self, roots: Sequence[IgnoreRules]) -> None:
        self.roots = roots
        self.folders: frozenset[Path] = frozenset()  # where the last scan found that a change could happen
        self._digests: dict[Path, tuple[tuple[int, ...], str]] = {}
        self._admitted: dict[tuple[str, bool, int], Path | None] = {}
        self._own_output = set()
        for descriptor in (1, 2):
            with contextlib.suppress(OSError):
                self._own_output.add(_identity(os.fstat(descriptor)))

    def scan(self) -> Digests:
        before = self._gitignores()
        found = self._scan()
        if self._gitignores() == before:
            return found
        for rules in self.roots:
            rules.forget()
        self._admitted = {}
        return self._scan()

    def could_hold(self, path: Path) -> bool:
        """Whether a notification about this path is worth a scan."""
        owners = [rules for rules in self.roots if rules.root in path.parents]
        return not owners or any(not _ignored_with_parents(rules, path) for rules in owners)

    def _gitignores(self) -> dict[Path, str]:
        return {path: content for path, (_, content) in self._digests.items() if path.name == ".gitignore"}

    def _scan(self) -> Digests:
        folders: set[Path] = set()
        admitted: dict[tuple[str, bool, int], Path | None] = {}

        def walk(folder: Path, index: int, above: tuple[tuple[int, int], ...]) -> Iterator[Path]:
            try:
                if (identity := _identity(folder.stat())) in above:  # a symbolic link back up the tree
                    return
                with os.scandir(folder) as listing:
                    entries = [(entry.path, entry.is_symlink(), os.path.isdir(entry)) for entry in listing]
            except OSError:
                return
            folders.add(folder)
            for name, is_link, is_folder in entries:
                key = (name, is_folder, index)
                path = admitted[key] = self._admitted[key] if key in self._admitted else self._admit(*key)
                if path and is_folder:
                    yield from walk(path, index, (*above, identity))
                elif path:
                    if is_link:
                        folders.add(Path(os.path.realpath(path)).parent)
                    yield path

        paths: list[Path] = []
        for index, rules in enumerate(self.roots):
            if rules.root.is_dir():
                paths += walk(rules.root, index, ())
            else:
                paths.append(rules.root)
            if rules.root not in folders or index:  # from there we see it being replaced
                folders.add(rules.root.parent)
        self._digests = {path: known for path in paths if (known := self._read(path))}
        self._admitted = admitted
        self.folders = frozenset(folders)
        return {path: content for path, (_, content) in self._digests.items()}

    def _admit(self, name: str, is_folder: bool, index: int) -> Path | None:
        path = Path(name)
        return None if self.roots[index].ignores(path, is_folder=is_folder) else path

    def _read(self, path: Path) -> tuple[tuple[int, ...], str] | None:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode) or _identity(status) in self._own_output:
                return None
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if (known := self._digests.get(path)) and known[0] == stamp:
                return known
            if status.st_size > _TOO_LARGE_TO_READ:
                return stamp, digest(stamp)
            settled = abs(time.time() - max(status.st_mtime, status.st_ctime)) > _TIMESTAMP_TICK
            return stamp if settled else (), hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError:
            return None


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _ignored_with_parents(rules: IgnoreRules, path: Path) -> bool:
    between = [folder for folder in reversed(path.parents) if rules.root in folder.parents]
    return any(rules.ignores(folder, is_folder=True) for folder in between) or rules.ignores(
        path, is_folder=os.path.isdir(path)
    )
