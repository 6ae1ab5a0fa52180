"""What a command is going to do, as a list of steps. The gate clears them, and one executor runs them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.effects import Deletion, Effect, Update
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error

if TYPE_CHECKING:
    from kubectl_plugins.cluster.backups import Backup

Results = Mapping["Step", Obj]  # the server's answer to each write


class PlannedWrite(ABC):
    """It can make no write that is not among its `effects`."""

    @property
    @abstractmethod
    def effects(self) -> Sequence[Effect]: ...

    @abstractmethod
    def apply(self, writer: Writer) -> Obj: ...

    def sparing(self, uids: Collection[str]) -> Plan:
        """What to do in its place, so that as many of those objects stay as can."""
        return Plan(steps=[self])

    def plan(self, cluster: Cluster) -> Plan:
        """For a write that has become due during a wait. It may raise Refused."""
        return Plan(steps=[self])


class RunProgram(PlannedWrite):
    """What another program writes."""

    @property
    @abstractmethod
    def summary(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Confirm:
    """Asks for consent. If that isn't `required`, having nobody to ask is no obstacle."""

    question: str
    required: bool = True
    is_offer: bool = False  # a no is then no error, and only ends the plan


@dataclass(frozen=True, eq=False)
class Save:
    """The gate's own step. An engine that wants something saved says that it is at risk."""

    objects: Sequence[Obj]
    overwritten: Collection[str]  # the uids of those that will still exist, with other content
    label: str
    add_to_new_backup: Callable[[Backup], object] | None
    is_required: bool = True
    going: Collection[str] = ()  # the uids of those that we are going to delete ourselves


@dataclass(frozen=True, eq=False)
class TryOut:
    """A server-side dry run of a later step, so that its refusal leaves nothing behind."""

    step: PlannedWrite | Edit
    refusal: Finding | None = None  # what it means if the server refuses


@dataclass(frozen=True, eq=False)
class Delete:
    deletions: Sequence[Deletion]
    stop_if_edited: bool = False  # an edit may mean that someone relies on it
    at_once: bool = False  # their order doesn't matter, and they may be thousands


@dataclass(frozen=True, eq=False)
class Edit:
    """A patch that is worked out again if the object has changed, and usually left out if that is gone."""

    kind: Kind
    object: Obj
    patch: Callable[[Obj], Mapping[str, Any]]
    note: str = ""
    subresource: str = ""
    if_refused: str = ""  # where that leaves the user
    verbatim: Mapping[str, Any] = field(default_factory=dict)  # top-level fields with a null, which no patch can write
    is_to_exist: bool = False  # then one that is gone is made again


@dataclass(frozen=True, eq=False)
class RequireNothingNew:
    """Looks once more just before a CRD goes, since a resource that has appeared would be lost unsaved."""

    kinds: Sequence[Kind]
    known: Collection[str]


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
    """If the steps so far have changed the cluster, the later ones are only a preview of what is left to do."""


class ClearAgain(PlanAgain):
    """The same, where the later steps stay, and only what goes with them is worked out anew."""


@dataclass(frozen=True, eq=False)
class HandOver:
    """The later steps are a preview of what the wait writes, each once it is due."""


Step = (
    Confirm
    | Save
    | TryOut
    | Delete
    | Edit
    | RequireNothingNew
    | RequireServed
    | Together
    | Await
    | PlanAgain
    | HandOver
    | PlannedWrite
)


@dataclass(frozen=True)
class Kept:
    what: str
    why: str = ""
    crd_name: str = ""  # if that is what it is
    resources: int = 0  # how many of the operator's own it stands for


@dataclass(frozen=True, kw_only=True)
class Plan:
    steps: Sequence[Step]
    effects: Sequence[Effect] = ()  # what a controller makes of the steps, such as OLM of an approval
    warnings: Sequence[Finding] = ()
    kept: Sequence[Kept] = ()
    is_to_stay: Callable[[Kind], bool] = field(
        default=lambda kind: False
    )  # the resources that go only with --delete-operands
    label: str = "objects"  # for the name of its backup
    job: str = ""  # the same for each run of one command, if a second run is to finish the first
    is_offline: bool = False  # a client dry run with no cluster, and so nothing to lose
    add_to_new_backup: Callable[[Backup], object] | None = None
    # The gate sets these.
    follows: Sequence[Deletion] = ()  # what goes without a Delete of ours
    saved: Sequence[Obj] = ()
    protections: Sequence[Edit] = ()

    @property
    def edits(self) -> list[Edit]:
        """Those that cannot be undone without the backup."""
        saved = {item.uid for item in self.saved}
        edits = (step for step in self.steps if isinstance(step, Edit) and step not in self.protections)
        return [edit for edit in edits if edit.object.uid in saved]

    @property
    def own_effects(self) -> list[Effect]:
        return [effect for step in self.steps for effect in effects_of(step)]

    @property
    def own_deletions(self) -> list[Deletion]:
        return deletions_in(self.steps)

    @property
    def at_stake(self) -> list[Obj]:
        """What someone agrees to lose, who agrees to this plan."""
        precious = [gone for gone in self.follows if gone.is_saved or gone.kind in (VOLUME_CLAIM, VOLUME)]
        return [*(gone.object for gone in (*self.own_deletions, *precious)), *(edit.object for edit in self.edits)]

    def check_against(self, agreed: Plan, outcome: str) -> None:
        """What someone was asked about may not grow. `outcome` says where stopping leaves them."""
        known = {item.uid for item in agreed.at_stake}
        if more := listed(f"{item.kind} {item.name}" for item in self.at_stake if item.uid not in known):
            message = f"there is more to delete now than was shown ({more}), so {outcome}"
            raise Error(message, fix="Run the command again.")


def effects_of(step: Step) -> Sequence[Effect]:
    match step:
        case PlannedWrite():
            return step.effects
        case Delete():
            return step.deletions
        case Edit():
            return [Update(step.kind, step.object, Obj(apply_merge_patch(step.object, step.patch(step.object))))]
        case Together():
            return [effect for inner in step.steps for effect in effects_of(inner)]
    return ()


def deletions_in(steps: Iterable[Step]) -> list[Deletion]:
    return [deletion for step in steps if isinstance(step, Delete) for deletion in step.deletions]


def changed_since_listed(item: Obj) -> Error:
    message = f"{item.kind} {item.name}, or its group, has changed since it was listed, so it was not deleted"
    return Error(message, fix="Run the same command again.")
