"""One pass over a folder or an archive, which notes what each file holds. Most are never parsed."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO

from kubectl_plugins.cluster.bundles.layouts import kind_called, matching
from kubectl_plugins.cluster.bundles.logs import ends_of
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.support.archives import ArchivedFile, members_of_archive
from kubectl_plugins.support.files import FileError, decode, too_large

OWN_KEY = "kubectl-op"  # of a dump of ours
MAX_FILE_BYTES = 2**30
SUFFIXES = (".yaml", ".yml", ".json")
_KIND = re.compile(r"""kind["']?[ \t]*:\s*["']?([A-Z]\w*)""")
_MOST_KEPT_BYTES = 150 * 2**20  # compressed. Any more is read from the archive again

LogKey = tuple[str, str, str, bool]  # namespace, Pod, container, and whether it is of the previous run


@dataclass(eq=False)
class File:
    label: str
    read: Callable[[], bytes]
    name: str = ""  # its path in a folder or an archive
    kind: Kind | None = None  # by that path
    kinds: frozenset[str] = frozenset()  # that it may hold
    is_ours: bool = False

    @property
    def text(self) -> str:
        return decode(self.read(), self.label)


class Contents:
    def __init__(self, on_skip: Callable[[str], object]) -> None:
        self.files: list[File] = []
        self.logs: dict[LogKey, Callable[[], bytes]] = {}
        self.has_all_custom = False
        self.failures: list[tuple[Kind | None, str]] = []  # each with the collector's words
        self._on_skip = on_skip
        self._kept_bytes = 0

    def add(self, members: Iterable[ArchivedFile], label: str) -> None:
        before, archives = len(self.files), []
        for member in members:
            name = member.name
            if name.rpartition("/")[2].startswith("._"):
                continue
            if name.lower().endswith(SUFFIXES):
                self._add_objects(member, label)
            elif ".log" in name[-6:] and (log := matching("logs", name)):
                key = log["namespace"], log["pod"], log["container"], bool(log["previous"])
                self.logs[key] = self._for_later(member, ends_of)
            elif member.is_archive:
                archives.append(member)
        for archive in archives if len(self.files) == before else ():  # as when a bundle was zipped to attach it
            self.add(members_of_archive(archive), archive.label)
        twins = {file.name.removesuffix(".json") for file in self.files if "/custom-resources/" in file.name}
        # Redaction can break YAML, and not its twin.
        self.files = [file for file in self.files if not (file.name.endswith(".yaml") and file.name[:-5] in twins)]

    def _add_objects(self, member: ArchivedFile, label: str) -> None:
        if matching("useless", member.name):
            raise not_enough(label)
        data = read_member(member)
        try:
            text = decode(data, member.label)
        except FileError as error:
            if b"kind" in data:
                raise
            self._on_skip(error.message)
            return
        self.has_all_custom |= bool(matching("all_custom", member.name))
        if failure := matching("failures", member.name):
            self.failures += (
                [(kind_called(failure["type"]), text)] if text.strip() not in ("", "null", "[]", "{}") else []
            )
            return
        kind = (listing := matching("lists", member.name)) and kind_called(listing["type"])
        names = {name for found in set(_KIND.findall(text)) for name in (found, found.removesuffix("List"))}
        if kinds := frozenset([kind.name] if kind else names):
            self.files.append(
                File(
                    member.label,
                    self._for_later(member, _whole, data),
                    member.name,
                    kind or None,
                    kinds,
                    OWN_KEY in text and "formatVersion" in text,
                )
            )

    def _for_later(
        self, member: ArchivedFile, part: Callable[[IO[bytes], int], bytes], known: bytes | None = None
    ) -> Callable[[], bytes]:
        if not member.is_costly_to_reopen or self._kept_bytes > _MOST_KEPT_BYTES:
            return lambda: _read(member, part)
        kept = zlib.compress(_read(member, part) if known is None else known, 1)
        self._kept_bytes += len(kept)
        return lambda: zlib.decompress(kept)


def _read(member: ArchivedFile, part: Callable[[IO[bytes], int], bytes]) -> bytes:
    if part is _whole and member.size > MAX_FILE_BYTES:
        raise too_large(member.label, MAX_FILE_BYTES)
    with member.open() as stream:
        return part(stream, member.size)


def read_member(member: ArchivedFile) -> bytes:
    return _read(member, _whole)


def _whole(stream: IO[bytes], size: int) -> bytes:
    return stream.read(size)


def not_enough(label: str) -> FileError:
    cause = "it is from kubectl cluster-info dump, which has no CRDs, custom resources, StatefulSets or RBAC"
    return FileError(
        label, cause, fix="No verdict is possible. Ask for: kubectl op-status -A --dump dump.tar.gz --with-logs"
    )
