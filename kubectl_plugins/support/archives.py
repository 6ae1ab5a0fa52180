"""The files of a folder or of a large archive, read in place. Paths are only names, and links are passed over."""

from __future__ import annotations

import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from kubectl_plugins.support.files import FileError

MOST_BYTES = 64 * 2**30
MOST_FILES = 1_000_000
MOST_RATIO = 200  # of the unpacked size to the archive's, beyond the first GiB
MOST_NESTING = 2
_MAGIC = ((0, b"\x1f\x8b"), (0, b"\xfd7zXZ\x00"), (0, b"BZh9"), (0, b"PK\x03\x04"), (257, b"ustar"))
_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".zip")
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


class ArchivedFile(NamedTuple):
    name: str  # with / between its parts
    label: str  # for messages
    size: int
    opener: Callable[[], IO[bytes] | None]
    is_costly_to_reopen: bool = False  # a tar archive has to be unpacked from its start
    nesting: int = 0

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _explaining_damage(self.label), self.opener() or io.BytesIO() as stream:
            yield stream

    @property
    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(512)

    @property
    def is_archive(self) -> bool:
        return self.name.lower().endswith(_SUFFIXES)


def is_archive(start: bytes) -> bool:
    """By its first 512 bytes."""
    return any(start.startswith(magic, offset) for offset, magic in _MAGIC)


def members_of_folder(folder: Path) -> Iterator[ArchivedFile]:
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            yield file_as_member(path)._replace(name=path.relative_to(folder).as_posix())


def file_as_member(path: Path) -> ArchivedFile:
    return ArchivedFile(path.name, str(path), path.stat().st_size, lambda: path.open("rb"))


def members_of_archive(archive: ArchivedFile) -> Iterator[ArchivedFile]:
    """It stays open for as long as any of its members is kept."""
    if archive.nesting >= MOST_NESTING:
        raise FileError(archive.label, f"archives nest deeper than the limit of {MOST_NESTING}")
    most_bytes, unpacked = min(MOST_BYTES, 2**30 + MOST_RATIO * archive.size), 0
    with _explaining_damage(archive.label):
        stream = archive.opener() or io.BytesIO()
        is_zip = stream.read(2) == b"PK"
        stream.seek(0)
        for count, member in enumerate(_zip_members(stream) if is_zip else _tar_members(stream), 1):
            if (unpacked := unpacked + member.size) > most_bytes:
                raise FileError(archive.label, f"it unpacks to more than the limit of {most_bytes // 2**20:,} MiB")
            if count > MOST_FILES:
                raise FileError(archive.label, f"it has more than the limit of {MOST_FILES:,} files")
            name = member.name.replace("\\", "/")
            yield member._replace(name=name, label=f"{name} in {archive.label}", nesting=archive.nesting + 1)


def _zip_members(stream: IO[bytes]) -> Iterator[ArchivedFile]:
    archive = zipfile.ZipFile(stream)
    return (ArchivedFile(each.filename, "", each.file_size, partial(archive.open, each)) for each in archive.infolist())


def _tar_members(stream: IO[bytes]) -> Iterator[ArchivedFile]:
    archive = tarfile.open(fileobj=stream, mode="r:*")  # noqa: SIM115
    while entry := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]  # or it would remember a million
        opener = partial(archive.extractfile, entry) if entry.isreg() else io.BytesIO
        yield ArchivedFile(entry.name if entry.isreg() else "", "", abs(entry.size), opener, is_costly_to_reopen=True)


@contextmanager
def _explaining_damage(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = error.strerror.lower() if isinstance(error, OSError) and error.strerror else ""
        raise FileError(
            label, cause or "it is damaged, cut short or encrypted", fix="" if cause else "Ask for it again."
        ) from None
