"""What the user's repositories offer, for op-catalog."""

from __future__ import annotations

import time
from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.kudo.api import NAME
from kubectl_plugins.engines.kudo.codes import REPOSITORY_UNREACHABLE
from kubectl_plugins.engines.kudo.install.parameters import is_needed
from kubectl_plugins.engines.kudo.packages.package import load_package
from kubectl_plugins.engines.kudo.packages.repositories import (
    IndexEntry,
    Repository,
    configured,
    fetch_archive,
    read_index,
)
from kubectl_plugins.model.catalog import Catalog, Package, SearchResult
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.masking import without_credentials
from kubectl_plugins.support.quoting import ShellCommand

_TIMEOUT = 20.0  # one repository that hangs must not hold up the other catalogs for long

Index = dict[str, list[IndexEntry]]


def _soon(deadline: float) -> float:
    return min(deadline, time.monotonic() + _TIMEOUT)


def _indexes(deadline: float) -> SearchResult[tuple[Repository, Index | Error]]:
    def read(repository: Repository) -> tuple[Repository, Index | Error]:
        try:
            return repository, read_index(repository, _soon(deadline))
        except Error as error:
            return repository, error

    try:
        repositories, _ = configured()
    except Error as error:
        return SearchResult(unsearched=[f"KUDO's repositories are unknown: {error.message}"])
    return SearchResult(in_parallel(read, repositories), searched=True)


def catalogs(deadline: float) -> SearchResult[Catalog]:
    found, described = _indexes(deadline), []
    for repository, index in found.items:
        catalog = Catalog(
            name=repository.name, engine=NAME, source=without_credentials(repository.url), state=State.READY
        )
        if isinstance(index, Error):
            finding = REPOSITORY_UNREACHABLE.at(Ref("Repository", repository.name), index.message, advice=index.fix)
            catalog = replace(catalog, state=finding.state, finding=finding)
        described.append(catalog)
    return SearchResult(described, found.unsearched, found.searched)


def packages(origin: Origin, namespace: str, name: str | None, deadline: float) -> SearchResult[Package]:
    found = _indexes(deadline)
    offered, unsearched = [], list(found.unsearched)
    for repository, index in found.items:
        if isinstance(index, Error):
            unsearched.append(f"KUDO repository {repository.name}: {index.message}")
            continue
        for package_name, entries in index.items():
            if name not in (None, package_name):
                continue
            package = _summary(origin, namespace, repository, entries[0])
            try:
                offered.append(_detailed(package, repository, entries, deadline) if name else package)
            except Error as error:
                offered.append(package)
                unsearched.append(f"the parameters and plans of {name} in {repository.name}: {error.message}")
    return SearchResult(offered, unsearched, any(not isinstance(index, Error) for _, index in found.items))


def _summary(origin: Origin, namespace: str, repository: Repository, entry: IndexEntry) -> Package:
    return Package(
        name=entry.name,
        engine=NAME,
        catalog=repository.name,
        version=entry.version,
        description=entry.description,
        install_command=origin.plugin(
            "op-install", entry.name, "--repo", repository.name, "--wait", namespace=namespace
        ),
    )


def _detailed(package: Package, repository: Repository, entries: list[IndexEntry], deadline: float) -> Package:
    loaded = load_package(fetch_archive(repository, entries[0], _soon(deadline)))
    parameters, tasks = loaded.spec.parts("parameters"), loaded.spec.parts("tasks")
    needed = (ShellCommand(f"{parameter.text('name')}=VALUE") for parameter in parameters if is_needed(parameter))
    return replace(
        package,
        description=package.description or loaded.operator.text("description"),
        install_command=" -p ".join([package.install_command, *needed]),
        details={
            "appVersion": loaded.app_version,
            "minKubeVersion": loaded.operator.text("kubernetesVersion"),
            "dependencies": [task.text("spec.package") for task in tasks if task.text("kind") == "KudoOperator"],
            "plans": list(loaded.spec.part("plans")),
            "versions": [{"version": entry.version, "appVersion": entry.app_version} for entry in entries],
            "parameters": [_parameter_row(parameter) for parameter in parameters],
        },
    )


def _parameter_row(parameter: Obj) -> dict[str, object]:
    return {
        "name": parameter.text("name"),
        "type": parameter.text("value-type") or "string",
        "default": parameter.get("default"),
        "required": is_needed(parameter),
        "immutable": bool(parameter.get("immutable")),
        "choices": parameter.texts("enum"),
        "trigger": parameter.text("trigger"),
        "description": parameter.text("description"),
    }
