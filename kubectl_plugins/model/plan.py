"""What a command is going to do, as a list of steps. One executor runs them, and a preview is made from the same."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import PlannedWrite
from kubectl_plugins.model.change import Awaited
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.report import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error

if TYPE_CHECKING:
    from kubectl_plugins.cluster.backups import Backup

Results = Mapping["Step", Obj]  # the server's answer to each write


@dataclass(frozen=True, eq=False)
class Confirm:
    """Asks for consent. If that isn't `required`, having nobody to ask is no obstacle."""

    question: str
    required: bool = True
    is_offer: bool = False  # a no is then no error, and only ends the plan


@dataclass(frozen=True, eq=False)
class Save:
    objects: Sequence[Obj]
    label: str  # for the file's name
    add_to_new_backup: Callable[[Backup], object] | None = None
    will_be_overwritten: bool = False  # and not deleted


@dataclass(frozen=True, eq=False)
class Safeguard:
    """Refuses an upgrade that is sure to fail, and saves the resources that it would drop fields of."""

    diff: Diff
    even_passing: bool = True  # also for a failure that ends by itself


@dataclass(frozen=True, eq=False)
class TryOut:
    """A server-side dry run of a later step, so that its refusal leaves nothing behind."""

    step: PlannedWrite | Edit
    refusal: Finding | None = None  # what it means if the server refuses


@dataclass(frozen=True)
class Deletion:
    kind: Kind
    object: Obj
    is_data: bool = False  # then `object` is whole, and goes only as it was saved
    explain: Callable[[Snapshot, Obj], Finding | None] | None = None  # why the live object doesn't go
    note: str = ""  # for the plan, such as why it isn't saved


@dataclass(frozen=True, eq=False)
class Delete:
    deletions: Sequence[Deletion]
    stop_if_edited: bool = False  # an edit may mean that someone relies on it
    at_once: bool = False  # their order doesn't matter, and they may be thousands


@dataclass(frozen=True, eq=False)
class Edit:
    """A patch that is worked out again if the object has changed, and left out if that is gone."""

    kind: Kind
    object: Obj
    patch: Callable[[Obj], Mapping[str, Any]]
    note: str = ""
    is_data: bool = False  # it cannot be undone, so the object is saved first
    subresource: str = ""
    if_refused: str = ""  # where that leaves the user


@dataclass(frozen=True, eq=False)
class RunProgram:
    """What another program writes."""

    write: PlannedWrite
    summary: str


@dataclass(frozen=True, eq=False)
class RequireEmpty:
    """Looks once more just before a CRD goes, since a resource that has appeared would be lost unsaved."""

    kinds: Sequence[Kind]


@dataclass(frozen=True, eq=False)
class RequireServed:
    """An operator that starts before its CRDs are established, and in discovery, may ignore them for good."""

    crds: Sequence[Obj]


@dataclass(frozen=True, eq=False)
class Together:
    """Steps that don't depend on each other. Those that are `quiet` are too many to count and name."""

    steps: Sequence[Step]
    quiet: bool = False


@dataclass(frozen=True, eq=False)
class Await:
    """No later step begins unless this gets Ready."""

    awaited: Awaited
    grace: float = 0.0
    seconds: float | None = None  # or else all the time that is left
    is_optional: bool = False  # a short, silent wait, after which the plan goes on in any case


@dataclass(frozen=True, eq=False)
class PlanAgain:
    """The steps so far have let the cluster move on. The later ones are only a preview of what is left to do."""


Step = (
    Confirm
    | Save
    | Safeguard
    | TryOut
    | Delete
    | Edit
    | RunProgram
    | RequireEmpty
    | RequireServed
    | Together
    | Await
    | PlanAgain
    | PlannedWrite
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    steps: Sequence[Step]
    warnings: Sequence[Finding] = ()

    @property
    def edits(self) -> list[Edit]:
        """Those that cannot be undone."""
        return [step for step in self.steps if isinstance(step, Edit) and step.is_data]

    @property
    def own_deletions(self) -> list[Deletion]:
        return deletions_in(self.steps)

    @property
    def at_stake(self) -> list[Obj]:
        """What someone agrees to lose, who agrees to this plan."""
        return [*(deletion.object for deletion in self.own_deletions), *(edit.object for edit in self.edits)]

    def check_against(self, agreed: Plan, outcome: str) -> None:
        """What someone was asked about may not grow. `outcome` says where stopping leaves them."""
        known = {item.uid for item in agreed.at_stake}
        if more := listed(f"{item.kind} {item.name}" for item in self.at_stake if item.uid not in known):
            message = f"there is more to delete now than was shown ({more}), so {outcome}"
            raise Error(message, fix="Run the command again.")


def deletions_in(steps: Iterable[Step]) -> list[Deletion]:
    return [deletion for step in steps if isinstance(step, Delete) for deletion in step.deletions]


def changed_since_listed(item: Obj) -> Error:
    message = f"{item.kind} {item.name}, or its group, has changed since it was listed, so it was not deleted"
    return Error(message, fix="Run the same command again.")
