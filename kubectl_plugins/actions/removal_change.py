"""What a removal waits for: that everything is gone. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import FINALIZER_STUCK
from kubectl_plugins.model.removal import Deletion
from kubectl_plugins.model.report import Finding, Ref, Report, State, worst
from kubectl_plugins.model.wording import listed

_FINALIZER_SECONDS = 10.0  # before a finalizer counts as slow; only the timeout ends the wait


@dataclass(frozen=True, kw_only=True)
class RemovalChange(Change):
    """Ready once the objects are gone. `backup` is the file that has the user data among them."""

    deletions: Sequence[Deletion] = field(repr=False)
    backup: Path | None = None
    unfinished: bool = False  # it stopped at a stage that had to finish first; run it again once that has
    not_found: str = ""  # why there was nothing to remove, where the caller allowed that

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        notes = Assessment(snapshot, now, Detail.BRIEF)
        for kind in dict.fromkeys(each.kind for each in self.deletions):
            of_kind = [each for each in self.deletions if each.kind == kind]
            left = [(each, live) for each in of_kind if (live := _still_there(notes, each))]
            state = worst(
                State.PROGRESSING, notes.found(next(filter(None, (_why(notes, *each) for each in left)), None))
            )
            one = of_kind[0].object
            subject = Ref.to(one) if len(of_kind) == 1 else Ref(kind.name, f"({len(of_kind)})")
            waiting = "being deleted" if len(of_kind) == 1 else f"{len(left)} left"
            notes.step(subject, state if left else State.READY, waiting if left else "gone")
        if self.unfinished or not self.deletions:
            state = State.PROGRESSING if self.unfinished else State.READY
            notes.step(
                Ref("Operator", self.name, self.namespace), state, "not deleted yet" if self.unfinished else "gone"
            )
        return notes.report(self.name, self.namespace, self.engine)


def _still_there(notes: Assessment, deletion: Deletion) -> Obj:
    item = deletion.object
    # By namespace where there is one: such objects can be many, and a watch each would be too.
    found = notes.snapshot.list(
        deletion.kind, item.namespace, name=None if item.namespace else item.name, metadata_only=not deletion.explain
    )
    if found.gap is not Gap.NOT_SERVED:  # then its CRD has gone too
        notes.need(found, deletion.kind.name, item.namespace)
    live = found.named(item.name)
    return live if live.uid == item.uid else Obj()


def _why(notes: Assessment, deletion: Deletion, live: Obj) -> Finding | None:
    if deletion.explain and (finding := deletion.explain(notes.snapshot, live)):
        return finding
    since, finalizers = live.time("metadata.deletionTimestamp"), live.texts("metadata.finalizers")
    if not (finalizers and since and notes.now - since >= _FINALIZER_SECONDS):
        return None
    patch = ("patch", deletion.kind.resource, live.name, "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    return FINALIZER_STUCK.at(
        live,
        f"{live.kind} {live.name} is held by the finalizer {listed(finalizers)}",
        advice="Its controller has to run to finish. If that can't be, this skips the clean-up that it would do:",
        fix=notes.origin.kubectl(*patch, namespace=live.namespace),
    )
