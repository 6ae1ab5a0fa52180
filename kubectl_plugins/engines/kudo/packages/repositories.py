"""The user's KUDO repositories: their settings, their indexes, and the archives that those list."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from kubectl_plugins.cluster.downloads import download
from kubectl_plugins.engines.kudo.codes import DIGEST_MISMATCH
from kubectl_plugins.engines.kudo.packages.fields import Fields
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, read_bytes
from kubectl_plugins.support.masking import without_credentials
from kubectl_plugins.support.trees import MAX_ARCHIVE_BYTES, Archive, unpack
from kubectl_plugins.support.versions import parse_version

MAX_INDEX_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Repository:
    name: str
    url: str

    def __str__(self) -> str:
        address = without_credentials(self.url)
        return f"repository {address}" if self.name == address else f"repository {self.name} ({address})"

    @property
    def index_url(self) -> str:
        base, mark, query = self.url.partition("?")
        return f"{base.removesuffix('/index.yaml').rstrip('/')}/index.yaml{mark}{query}"


# What KUDO's own client uses when it has no settings.
COMMUNITY = Repository("community", "https://kudo-repository.storage.googleapis.com/v1")


@dataclass(frozen=True)
class IndexEntry:
    """One version of a package, in an index."""

    name: str
    version: str
    app_version: str
    description: str = ""
    urls: tuple[str, ...] = ()
    digest: str = ""

    def __str__(self) -> str:
        return f"{self.version} (app {self.app_version})" if self.app_version else self.version

    @property
    def recency(self) -> list[Any]:
        """KUDO's order: by the application's version, then by the operator's. No version is the oldest."""
        versions = (parse_version(self.app_version), parse_version(self.version))
        return [[] if version is None else [version] for version in versions]


def settings_file() -> Path:
    return Path(os.environ.get("KUDO_HOME") or "~/.kudo").expanduser() / "repository" / "repositories.yaml"


def configured() -> tuple[list[Repository], str]:
    """The user's repositories, and the name of the current one. Broken settings never mean the public one."""
    path = settings_file()
    if not os.path.lexists(path):
        return [COMMUNITY], COMMUNITY.name
    settings = Fields.parse(read_bytes(path), str(path))
    entries = settings.parts("repositories")
    repositories = [
        Repository(entry.text("name", required=True), entry.text("url", required=True)) for entry in entries
    ]
    return repositories, settings.text("context")


def find_repository(name_or_url: str | None) -> Repository:
    if name_or_url and (name_or_url.startswith("file:") or "://" in name_or_url):
        return Repository(without_credentials(name_or_url), name_or_url)
    repositories, current = configured()
    name = name_or_url or current
    if found := next((repository for repository in repositories if repository.name == name), None):
        return found
    cause = f'it has no repository named "{name}"' if name else "it names no current repository"
    known = f", or one of {listed(repository.name for repository in repositories)}" if repositories else ""
    raise FileError(settings_file(), cause, fix=f"Give --repo a URL{known}.")


def read_index(repository: Repository, deadline: float) -> dict[str, list[IndexEntry]]:
    """Each package's versions, the newest first."""
    url = repository.index_url
    index = Fields.parse(download(url, MAX_INDEX_BYTES, deadline), without_credentials(url))
    if not index.text("apiVersion"):
        raise index.fault("apiVersion", "is missing", "Check that this is a KUDO repository.")
    packages = index.part("entries")
    versions = {
        name: [_entry(name, entry, url) for entry in packages.parts(name) if not entry.flag("removed")]
        for name in packages.names()
    }
    return {
        name: sorted(entries, key=lambda entry: entry.recency, reverse=True)
        for name, entries in versions.items()
        if entries
    }


def _entry(name: str, entry: Fields, index_url: str) -> IndexEntry:
    try:
        urls = tuple(urljoin(index_url, url) for url in entry.texts("urls"))
    except ValueError:
        raise entry.fault("urls", "holds an invalid address") from None
    digest = entry.text("digest").lower().removeprefix("sha256:")
    version = entry.text("operatorVersion", required=True)
    return IndexEntry(name, version, entry.text("appVersion"), entry.text("description"), urls, digest)


def fetch_archive(repository: Repository, entry: IndexEntry, deadline: float) -> Archive:
    """From the first of its addresses that gives the archive which the index describes."""
    failures: list[Error] = []
    for url in entry.urls:
        shown = without_credentials(url)
        try:
            if url.startswith("file:") and not repository.url.startswith("file:"):
                raise Error(f"{repository} points to a file on this machine, {shown}", fix="Do not trust it.")
            data = download(url, MAX_ARCHIVE_BYTES, deadline)
            if entry.digest not in ("", digest := hashlib.sha256(data).hexdigest()):
                message = f"{shown} has the SHA-256 digest {digest}, but the index says {entry.digest}"
                advice = "The archive was changed after it was indexed. Tell the repository's owner."
                raise Refused(DIGEST_MISMATCH.at(Ref("Package", entry.name), message, advice=advice))
            return unpack(data, shown)
        except Error as error:
            failures.append(error)
    failures.sort(key=lambda failure: not isinstance(failure, Refused))
    raise failures[0] if failures else Error(f"{repository} gives no address for {entry.name} {entry}")
