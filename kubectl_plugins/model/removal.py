"""What an uninstall will delete, in which order, and what it leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.plan import Deletion, Plan
from kubectl_plugins.model.wording import listed


@dataclass(frozen=True, kw_only=True)
class UninstallOptions:
    name: str
    namespace: str
    delete_operands: bool = False
    delete_crds: bool = False
    delete_volumes: bool = False
    delete_group: bool = False
    force: bool = False
    engine: str | None = None  # if the user named one
    seconds_for_operands: float | None = None  # or else all the time that is left


@dataclass(frozen=True)
class Kept:
    what: str
    why: str = ""
    crd_name: str = ""  # if that is what it is
    resources: int = 0  # how many of the operator's own it stands for


class Storage(NamedTuple):
    """A claim or a snapshot."""

    kind: Kind
    object: Obj
    going_owners: frozenset[str]  # the uids of those that would take it with them
    root: Obj  # the deleted object that it hangs under
    parent: Obj


@dataclass(frozen=True, kw_only=True)
class Removal(Plan):
    """What names the operator goes last, so that a second run finds the rest."""

    name: str
    namespace: str
    engine: str
    follows: Sequence[Deletion] = ()  # what the cluster deletes in consequence; saved if it is data, and waited for
    kept: Sequence[Kept] = ()
    at_risk: Sequence[Obj] = ()  # data that stays, and is saved since it may come to harm
    owners: Sequence[Deletion] = ()  # those of its deletions that may own data
    storage: Sequence[Storage] = ()  # the claims that its engine knows to go with it, unless they are detached
    endangered: Sequence[Deletion] = ()  # resources that stay, unless something that we can't foresee deletes them
    is_partly_saved: bool = False  # we may not see all that its data owns
    stragglers: Callable[[Snapshot], list[Deletion]] | None = None  # what its engine has made since; may raise Refused
    is_installing: bool = False  # so its engine may go on for a moment

    @property
    def deletions(self) -> list[Deletion]:
        return [*self.own_deletions, *self.follows]

    @property
    def at_stake(self) -> list[Obj]:
        precious = (gone.object for gone in self.follows if gone.is_data or gone.kind in (VOLUME_CLAIM, VOLUME))
        return [*super().at_stake, *precious]

    @property
    def data(self) -> list[Obj]:
        return [
            *(deletion.object for deletion in self.deletions if deletion.is_data),
            *self.at_risk,
            *(edit.object for edit in self.edits),
        ]


# `plan_uninstall` in an engine's `uninstall` module. It gives None if no operator of the engine answers to the name,
# and raises Refused where the removal isn't safe.
Uninstaller = Callable[[Snapshot, UninstallOptions], Removal | None]


def census(crd_name: str, resources: Iterable[Obj]) -> str:
    """Such as `3 widgets.example.com in team-a, team-b`."""
    namespaces = [resource.namespace for resource in resources]
    where = listed(sorted(set(namespaces) - {""}), 4)
    return f"{len(namespaces)} {crd_name}" + (f" in {where}" if where else "")
