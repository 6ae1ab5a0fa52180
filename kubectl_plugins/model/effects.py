"""What a plan does to each object. An engine states these, and the gate decides what they call for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import BLINDING, Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.consent import Finalizers
from kubectl_plugins.model.finding import Facts, Finding, Ref
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


@dataclass(frozen=True)
class Creation:
    kind: Kind
    object: Obj


@dataclass(frozen=True)
class Update:
    kind: Kind
    object: Obj  # as it is now
    after: Obj
    recorded: Obj = field(default_factory=Obj)  # as a Helm record that stays has it


@dataclass(frozen=True)
class Deletion:
    kind: Kind
    object: Obj  # its metadata is enough
    manifest: Obj = field(default_factory=Obj)  # as the package that it goes with has it
    recorded: Obj = field(default_factory=Obj)  # as a Helm record that stays has it
    is_only_copy: bool = False  # it is in no package, so nothing would make it again
    only_if_empty: bool = False  # for a Namespace: nobody has asked for what else is in it
    handed_over: Collection[Ref] = ()  # what it owns, and gets another owner first
    to_keep: ShellCommand = NO_COMMAND  # has its engine leave it
    explain: Callable[[Snapshot, Obj], Finding | None] | None = None  # why the live object doesn't go
    # The gate sets these.
    is_saved: bool = False  # then `object` is whole, and goes only as it was saved
    finalizers: Finalizers | None = None  # what the user has chosen, also for one that it gets meanwhile
    note: str = ""


@dataclass(frozen=True)
class AtRisk:
    """It is meant to stay as it is. Something that we cannot preview may change it or, if it `may_go`, delete it."""

    kind: Kind
    object: Obj
    may_go: bool = False
    why: str = ""  # where what would be overwritten cannot be saved first


@dataclass(frozen=True)
class Unseen:
    """What could not be read, and may be among the objects that change."""

    kind: Kind
    namespace: str
    gap: Gap
    verb: str = "list"
    stays: bool = False  # it is at most updated


Effect = Creation | Update | Deletion | AtRisk | Unseen


def unseen_in(found: Listing, kind: Kind, namespace: str = "", verb: str = "list") -> list[Unseen]:
    """Empty unless there may be more than was found."""
    return [Unseen(kind, namespace if kind.namespaced else "", found.gap, verb)] if found.gap in BLINDING else []


def written(effects: Iterable[Effect]) -> Iterator[tuple[Kind, Obj, Obj]]:
    """Each object as it is, which is empty for a new one, and as it will be. Our own marks on metadata are left out."""
    for effect in effects:
        if isinstance(effect, Creation):
            yield effect.kind, Obj(), effect.object
        elif isinstance(effect, Update) and effect.object.is_whole:
            yield effect.kind, effect.object, effect.after


@dataclass(frozen=True)
class FixEffects(Facts):
    """What a finding's fix would do. The report gives that fix only if the gate would let it pass."""

    effects: Sequence[Effect] = field(compare=False, kw_only=True)
    instead: str = field(kw_only=True)  # the advice if it would not, with {loss} for why
