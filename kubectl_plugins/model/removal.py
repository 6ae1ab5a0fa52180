"""What an uninstall will delete, in which order, and what it leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Query, Snapshot
from kubectl_plugins.cluster.writing import PlannedWrite
from kubectl_plugins.model.report import Finding
from kubectl_plugins.model.wording import listed


@dataclass(frozen=True, kw_only=True)
class UninstallOptions:
    name: str
    namespace: str
    delete_operands: bool = False
    delete_crds: bool = False
    delete_group: bool = False
    force: bool = False
    engine: str | None = None  # if the user named one


@dataclass(frozen=True)
class Deletion:
    kind: Kind
    object: Obj
    is_data: bool = False  # then `object` is whole, and is saved first
    explain: Callable[[Snapshot, Obj], Finding | None] | None = None  # why the live object doesn't go


@dataclass(frozen=True)
class Edit:
    """A change that cannot be undone, so the object is saved first."""

    kind: Kind
    object: Obj
    patch: Callable[[Obj], Mapping[str, Any]]
    note: str


@dataclass(frozen=True)
class Stage:
    """Deletions that belong together. What names the operator goes last, so that a second run finds the rest."""

    deletes: tuple[Deletion, ...]
    finish_first: bool = False  # the next stage starts only once these are gone
    must_be_empty: tuple[Query, ...] = ()  # checked once more just before, since these would be lost unsaved
    marks: tuple[tuple[Kind, Obj, Mapping[str, Any]], ...] = ()  # patches to make before
    edits: tuple[Edit, ...] = ()
    then: PlannedWrite | None = None  # what another program deletes


@dataclass(frozen=True)
class Kept:
    what: str
    why: str = ""


@dataclass(frozen=True, kw_only=True)
class Removal:
    name: str
    namespace: str
    engine: str
    stages: tuple[Stage, ...]
    follows: tuple[Deletion, ...] = ()  # what the cluster deletes in consequence; saved if it is data, and waited for
    kept: tuple[Kept, ...] = ()
    summary: str = ""  # of what another program deletes
    at_risk: tuple[Obj, ...] = ()  # data that stays, and is saved since it may come to harm
    stragglers: Callable[[Snapshot], list[Deletion]] | None = None  # what its engine has made since; may raise Refused
    is_installing: bool = False  # so its engine may go on for a moment
    warnings: tuple[Finding, ...] = field(default=())

    @property
    def deletions(self) -> list[Deletion]:
        return [*(each for stage in self.stages for each in stage.deletes), *self.follows]

    @property
    def edits(self) -> list[Edit]:
        return [each for stage in self.stages for each in stage.edits]

    @property
    def data(self) -> list[Obj]:
        return [
            *(each.object for each in self.deletions if each.is_data),
            *self.at_risk,
            *(each.object for each in self.edits),
        ]


def census(crd_name: str, resources: Iterable[Obj]) -> str:
    """Such as `3 widgets.example.com in team-a, team-b`."""
    namespaces = [each.namespace for each in resources]
    where = listed(sorted(set(namespaces) - {""}), 4)
    return f"{len(namespaces)} {crd_name}" + (f" in {where}" if where else "")
