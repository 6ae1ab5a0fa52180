"""From what the user named to a package, with all the packages that it depends on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_plugins.cluster.downloads import download
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.api.install import is_location
from kubectl_plugins.engines.kudo.codes import DIGEST_MISSING
from kubectl_plugins.engines.kudo.packages.package import KudoPackage, load_package
from kubectl_plugins.engines.kudo.packages.repositories import (
    IndexEntry,
    Repository,
    fetch_archive,
    find_repository,
    read_index,
)
from kubectl_plugins.engines.kudo.packages.values import as_kudo_keeps
from kubectl_plugins.model.codes import PACKAGE_NOT_FOUND, VERSION_NOT_FOUND, Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed, near_matches
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError
from kubectl_plugins.support.masking import without_credentials
from kubectl_plugins.support.trees import MAX_ARCHIVE_BYTES, Tree, open_path, unpack

MAX_PACKAGES = 100


@dataclass(frozen=True)
class Wanted:
    """The versions that were asked for. Of those that fit, the nearest to `present` is meant, else the newest."""

    version: str = ""
    app_version: str = ""
    present: IndexEntry | None = None

    def __str__(self) -> str:
        parts = (("version", self.version), ("app version", self.app_version))
        return " and ".join(f"{label} {value}" for label, value in parts if value)

    def choose(self, entries: Sequence[IndexEntry]) -> IndexEntry | None:
        fitting = [
            entry
            for entry in entries
            if _fits(entry.version, self.version) and _fits(entry.app_version, self.app_version)
        ]
        now = self.present or IndexEntry("", "", "")
        return max(
            fitting,
            key=lambda entry: (
                bool(now.name) and (entry.version == now.version, entry.app_version == now.app_version),
                entry.recency,
            ),
            default=None,
        )


def _fits(version: str, wanted: str) -> bool:
    return wanted.removeprefix("v") in ("", version.removeprefix("v"))


def _as_indexed(entry: IndexEntry) -> list[object]:
    """KUDO's own indexer writes a bare 5.10 as 5.1."""
    return [as_kudo_keeps(version.removeprefix("v"), "") for version in (entry.version, entry.app_version)]


class PackageSources:
    """It reads the repository's settings and index only if a package is named without a path or URL."""

    def __init__(self, repo: str | None, deadline: float) -> None:
        self.warnings: list[Finding] = []
        self._repo = repo
        self._deadline = deadline
        self._archives: dict[IndexEntry, Tree] = {}

    def resolve(self, name: str, wanted: Wanted) -> list[KudoPackage]:
        """The package comes last, and each dependency before whatever needs it."""
        package, tree = self.open(name, wanted)
        if not wanted.choose([entry := IndexEntry(package.name, package.version, package.app_version)]):
            message = f"{package.source} holds {package.name} {entry}, not {wanted}"
            raise Refused(VERSION_NOT_FOUND.at(Ref("Package", package.name), message, advice="Leave the version out."))
        resolved: dict[str, KudoPackage] = {}
        self._add(package, tree, resolved, ())
        return list(resolved.values())

    def open(self, name: str, wanted: Wanted, declared_in: Tree | None = None) -> tuple[KudoPackage, Tree]:
        if not is_location(name):
            return self._from_repository(name, wanted)
        if "://" in name and not (declared_in and name.startswith("file:")):
            tree: Tree = unpack(download(name, MAX_ARCHIVE_BYTES, self._deadline), without_credentials(name))
        else:
            tree = declared_in.at(name) if declared_in else open_path(name)
        return load_package(tree), tree

    def _add(self, package: KudoPackage, tree: Tree, resolved: dict[str, KudoPackage], above: tuple[str, ...]) -> None:
        chain = (*above, package.full_name)
        if package.full_name in above:
            raise FileError(package.source, f"its dependencies form a cycle: {' needs '.join(chain)}")
        if len(resolved) + len(above) >= MAX_PACKAGES:
            raise Error(f"{chain[0]} depends on more than the limit of {MAX_PACKAGES} packages")
        for task in package.spec.parts("tasks"):
            if task.text("kind") == "KudoOperator":
                child, child_tree = self._open_dependency(task.part("spec"), package, tree)
                if child.full_name not in resolved:
                    self._add(child, child_tree, resolved, chain)
                # The controller looks the dependency up by this exact name and these versions.
                task["spec"].pop("appVersion", None)
                task["spec"] |= {"package": child.name, "operatorVersion": child.version}
                task["spec"] |= {"appVersion": child.app_version} if child.app_version else {}
        resolved[package.full_name] = package

    def _open_dependency(self, task: Obj, parent: KudoPackage, tree: Tree) -> tuple[KudoPackage, Tree]:
        try:
            return self.open(task.text("package"), Wanted(task.text("operatorVersion"), task.text("appVersion")), tree)
        except Refused as refusal:
            finding = refusal.findings[0]
            raise Refused(replace(finding, message=f"{parent.name} needs a package, but {finding.message}")) from None

    @cached_property
    def repository(self) -> Repository:
        return find_repository(self._repo)

    @cached_property
    def index(self) -> dict[str, list[IndexEntry]]:
        return read_index(self.repository, self._deadline)

    def _from_repository(self, name: str, wanted: Wanted) -> tuple[KudoPackage, Tree]:
        subject = Ref("Package", name)
        if name not in self.index:
            near = near_matches(name, self.index)
            advice = f"Did you mean {listed(near)}?" if near else "Name another repository with --repo."
            if os.path.isdir(name):
                advice = f"For the folder of that name, write ./{name}."
            raise Refused(PACKAGE_NOT_FOUND.at(subject, f"{self.repository} has no package {name}", advice=advice))
        if not (entry := wanted.choose(self.index[name])):
            advice = f"It has {listed(map(str, self.index[name]), 20)}."
            raise Refused(VERSION_NOT_FOUND.at(subject, f"{self.repository} has no {name} of {wanted}", advice=advice))
        if entry not in self._archives:
            self._archives[entry] = fetch_archive(self.repository, entry, self._deadline)
        tree = self._archives[entry]
        package = load_package(tree)
        held = IndexEntry(package.name, package.version, package.app_version)
        if held.name != name or _as_indexed(held) != _as_indexed(entry):
            cause = f"it holds {held.name} {held}, but the index lists it as {name} {entry}"
            raise FileError(tree.label(), cause, fix="Tell the repository's owner.")
        if not entry.digest:
            message = f"{self.repository} gives no digest for {name} {entry}, so its archive cannot be verified"
            self.warnings.append(DIGEST_MISSING.at(subject, message))
        return replace(package, source=str(self.repository)), tree
