"""What an uninstall will delete, in which order, and what it leaves. Engines plan it; `removing` carries it out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from kubectl_plugins.cluster.definitions import defined_kind
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Listing, Query, Snapshot
from kubectl_plugins.plans.causes import CANNOT_CHECK, Cause, Refused, listed, warning
from kubectl_plugins.plans.report import Finding, Ref, State

RESOURCES_REMAIN = Cause("CustomResourcesRemain", "custom resources remain", State.REFUSED)
STILL_NEEDED = Cause("StillNeeded", "another operator needs it", State.REFUSED)
FINALIZER_STUCK = Cause("FinalizerStuck", "a finalizer isn't finishing", retried=True)
OPERATOR_NOT_RUNNING = warning("OperatorNotRunning", "finalizers won't run")


@dataclass(frozen=True, kw_only=True)
class UninstallRequest:
    name: str
    namespace: str
    delete_operands: bool = False
    delete_crds: bool = False
    delete_group: bool = False
    force: bool = False


@dataclass(frozen=True)
class Doomed:
    kind: Kind
    object: Obj
    is_data: bool = False  # then `object` is whole, and is saved first
    explain: Callable[[Snapshot, Obj], Finding | None] | None = None  # why the live object doesn't go


@dataclass(frozen=True)
class Stage:
    """Deletions that belong together. What names the operator goes last, so that a second run finds the rest."""

    deletes: tuple[Doomed, ...]
    finish_first: bool = False  # the next stage starts only once these are gone
    must_be_empty: tuple[Query, ...] = ()  # checked once more just before, since these would be lost unsaved
    marks: tuple[tuple[Kind, Obj, Mapping[str, Any]], ...] = ()  # patches to make before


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
    follows: tuple[Doomed, ...] = ()  # what the cluster deletes in consequence; saved if it is data, and waited for
    kept: tuple[Kept, ...] = ()
    warnings: tuple[Finding, ...] = field(default=())

    @property
    def doomed(self) -> list[Doomed]:
        return [*(each for stage in self.stages for each in stage.deletes), *self.follows]

    @property
    def data(self) -> list[Obj]:
        return [each.object for each in self.doomed if each.is_data]


class Remover(Protocol):
    """An engine's side of op-uninstall."""

    def removal(self, snapshot: Snapshot, request: UninstallRequest) -> Removal | None:
        """Pure. None if no operator of this engine answers to the name; raises Refused where it isn't safe."""


def custom_resources(snapshot: Snapshot, crd: Obj, *, to_delete: bool) -> Listing:
    """A CRD's resources in every namespace: whole if they are `to_delete`, and else only to be counted."""
    found = snapshot.list(defined_kind(crd), metadata_only=not to_delete)
    if to_delete and found.gap:
        message = f"the resources of {crd.name} cannot all be listed ({found.gap.value}), so none is deleted"
        fix = snapshot.origin.kubectl("get", crd.name, "-A")
        raise Refused(CANNOT_CHECK.at(Ref.to(crd), message, advice="This has to work first:", fix=fix))
    return found


def census(crd_name: str, resources: Iterable[Obj]) -> str:
    """Such as `3 widgets.example.com in team-a, team-b`."""
    namespaces = [each.namespace for each in resources]
    where = listed(sorted(set(namespaces) - {""}), 4)
    return f"{len(namespaces)} {crd_name}" + (f" in {where}" if where else "")
