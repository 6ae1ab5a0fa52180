"""Where a package's files are: a folder, or an archive that is read in memory and never unpacked to disk."""

from __future__ import annotations

import gzip
import io
import os
import posixpath
import re
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from kubectl_plugins.support.files import MAX_BYTES, FileError, read_bytes, too_large

MAX_ARCHIVE_BYTES = 16 * 2**20
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_ENTRIES = 10_000
WHAT_A_PACKAGE_IS = "Give a folder or a .tgz with a Helm chart's Chart.yaml, or with a KUDO package's operator.yaml."


class Tree(Protocol):
    def label(self, name: str = "") -> str:
        """What to call the tree, or a file of it, in a message."""

    def read(self, name: str) -> bytes | None: ...

    def files_under(self, folder: str) -> list[str]: ...

    def at(self, path: str) -> Tree:
        """The folder or archive at a path relative to this one."""


def open_path(path: str) -> Tree:
    if not os.path.exists(path):
        raise FileError(path, "no such folder or archive", fix=WHAT_A_PACKAGE_IS)
    return Folder(path) if os.path.isdir(path) else unpack(read_bytes(path, limit=MAX_ARCHIVE_BYTES), path)


class Folder(NamedTuple):
    path: str

    def label(self, name: str = "") -> str:
        return os.path.join(self.path, name) if name else self.path

    def read(self, name: str) -> bytes | None:
        return read_bytes(Path(self.path, name)) if os.path.isfile(self.label(name)) else None

    def files_under(self, folder: str) -> list[str]:
        found = Path(self.path, folder).rglob("*")
        return sorted(path.relative_to(self.path).as_posix() for path in found if path.is_file())

    def at(self, path: str) -> Tree:
        return open_path(os.path.realpath(os.path.join(self.path, path)))


class Archive(NamedTuple):
    source: str
    files: Mapping[str, bytes]
    root: str = ""

    def label(self, name: str = "") -> str:
        inner = posixpath.join(self.root, name).rstrip("/")
        return f"{inner} in {self.source}" if inner else self.source

    def read(self, name: str) -> bytes | None:
        data = self.files.get(posixpath.join(self.root, name))
        if data and len(data) > MAX_BYTES:
            raise too_large(self.label(name), MAX_BYTES)
        return data

    def files_under(self, folder: str) -> list[str]:
        prefix = posixpath.join(self.root, folder, "")
        return sorted(f"{folder}/{name.removeprefix(prefix)}" for name in self.files if name.startswith(prefix))

    def at(self, path: str) -> Tree:
        inner = posixpath.normpath(posixpath.join(self.root, path))
        if _escapes(inner):
            fix = "Pack the dependency inside the archive, or name it by its repository's name for it."
            raise FileError(self.label(), f"its dependency {path} lies outside the archive", fix=fix)
        if inner in self.files:
            return unpack(self.files[inner], f"{inner} in {self.source}")
        return Archive(self.source, self.files, "" if inner == "." else inner)


def unpack(data: bytes, source: str) -> Archive:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UNPACKED_BYTES + 1)
        if len(content) > MAX_UNPACKED_BYTES:
            raise _too_large(source)
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            files = _regular_files(archive, source)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error, tarfile.TarError) as error:
        raise FileError(source, "it is not a whole gzipped tar archive", fix=WHAT_A_PACKAGE_IS) from error
    # `tar czf x.tgz folder` wraps the package in its folder.
    wrappers = [posixpath.dirname(name) for name in files if re.fullmatch(r"[^/]+/(operator|Chart)\.yaml", name)]
    return Archive(source, files, wrappers[0] if "operator.yaml" not in files and len(set(wrappers)) == 1 else "")


def _regular_files(archive: tarfile.TarFile, source: str) -> dict[str, bytes]:
    files, size = {}, 0
    for count, entry in enumerate(archive, 1):
        name = posixpath.normpath(entry.name.replace("\\", "/"))
        target = posixpath.join(posixpath.dirname(name) if entry.issym() else "", entry.linkname)
        if _escapes(name) or _escapes(posixpath.normpath(target)):
            raise FileError(source, f"its entry {entry.name} points outside the archive", fix="Do not trust it.")
        if count > MAX_ENTRIES:
            raise FileError(source, f"it has more than the limit of {MAX_ENTRIES:,} entries")
        size += abs(entry.size)  # a sparse file is larger than its bytes in the archive
        if size > MAX_UNPACKED_BYTES:
            raise _too_large(source)
        if entry.isreg() and (stream := archive.extractfile(entry)):
            files[name] = stream.read()
    return files


def _escapes(normal_path: str) -> bool:
    return bool(re.match(r"/|[A-Za-z]:/|\.\.(/|$)", normal_path))


def _too_large(source: str) -> FileError:
    return FileError(source, f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB")
