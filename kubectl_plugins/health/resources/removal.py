"""What a removal waits for: that everything is gone. Pure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.resources.finalizers import finalizer_stuck
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import OPERATOR_STAYS, Refused
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Finding, Ref, State, worst
from kubectl_plugins.model.plan import Kept, PlannedWrite
from kubectl_plugins.model.report import RemovalReport, Report
from kubectl_plugins.model.writes import Remove

REMOVAL_GRACE = 10.0
_CLEANUP_SECONDS = 120.0  # for those of Kubernetes and OLM themselves, which a busy cluster is slow to run
_FINALIZER_SECONDS = 10.0  # before a finalizer counts as slow; only the timeout ends the wait


@dataclass(frozen=True, kw_only=True)
class RemovalChange(Change):
    """Ready once the objects are gone."""

    deletions: Sequence[Deletion] = field(repr=False)
    kept: Sequence[Kept] = field(default=(), repr=False)
    unfinished: bool = False  # it stopped at a stage that had to finish first; run it again once that has
    not_found: str = ""  # why there was nothing to remove, where the caller allowed that
    stragglers: Callable[[Snapshot], list[Deletion]] | None = field(default=None, repr=False)
    quiet_until: float = 0.0

    @property
    def operator_stays(self) -> bool:
        return any(warning.code == OPERATOR_STAYS.code for warning in self.warnings)

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now, Detail.BRIEF)
        try:
            deletions = [*self.deletions, *self._late(assessment.snapshot)]
        except Refused as refusal:
            deletions = list(self.deletions)
            assessment.found(replace(refusal.findings[0], state=State.FAILED))
        if now < self.quiet_until:
            assessment.step(
                Ref("Operator", self.name, self.namespace),
                State.PROGRESSING,
                "making sure that its install has stopped",
            )
        for kind in dict.fromkeys(deletion.kind for deletion in deletions):
            of_kind = [deletion for deletion in deletions if deletion.kind == kind]
            left = [(deletion, live) for deletion in of_kind if (live := _still_there(assessment, deletion))]
            state = worst(
                State.PROGRESSING,
                assessment.found(next(filter(None, (_why(assessment, *deletion) for deletion in left)), None)),
            )
            one = of_kind[0].object
            subject = Ref.to(one) if len(of_kind) == 1 else Ref(kind.name, f"({len(of_kind)})")
            waiting = "being deleted" if len(of_kind) == 1 else f"{len(left)} left"
            assessment.step(subject, state if left else State.READY, waiting if left else "gone")
        if self.operator_stays and not (self.unfinished or self.deletions):
            assessment.step(Ref("Operator", self.name, self.namespace), State.READY, "stays, and has nothing to delete")
        elif self.unfinished or not self.deletions:
            state = State.PROGRESSING if self.unfinished else State.READY
            assessment.step(
                Ref("Operator", self.name, self.namespace), state, "not deleted yet" if self.unfinished else "gone"
            )
        report = assessment.report(self.name, self.namespace, self.engine)
        kept = tuple((item.what, item.why) for item in self.kept)
        return RemovalReport(**vars(report), kept=kept)

    def due_write(self, snapshot: Snapshot, report: Report) -> PlannedWrite | None:
        try:
            late = next((deletion for deletion in self._late(snapshot) if not deletion.object.deleting), None)
        except Refused:
            return None
        return Remove(late.kind, late.object, "it was made meanwhile") if late else None

    def has_writes_ahead(self, snapshot: Snapshot, report: Report, now: float) -> bool:
        return now < self.quiet_until

    def _late(self, snapshot: Snapshot) -> list[Deletion]:
        known = {deletion.object.uid for deletion in self.deletions}
        return (
            [deletion for deletion in self.stragglers(snapshot) if deletion.object.uid not in known]
            if self.stragglers
            else []
        )


def _still_there(assessment: Assessment, deletion: Deletion) -> Obj:
    item = deletion.object
    # By namespace where there is one: such objects can be many, and a watch each would be too.
    found = assessment.snapshot.list(
        deletion.kind, item.namespace, name=None if item.namespace else item.name, metadata_only=not deletion.explain
    )
    if found.gap is not Gap.NOT_SERVED:  # then its CRD has gone too
        assessment.need(found, deletion.kind.name, item.namespace)
    live = found.named(item.name)
    return live if live.uid == item.uid else Obj()


def _why(assessment: Assessment, deletion: Deletion, live: Obj) -> Finding | None:
    if deletion.explain and (finding := deletion.explain(assessment.snapshot, live)):
        return finding
    since, finalizers = live.time("metadata.deletionTimestamp"), live.texts("metadata.finalizers")
    is_the_clusters = set(operator_finalizers(live)) <= {"operators.coreos.com/csv-cleanup"}
    if not (
        finalizers and since and assessment.now - since >= (_CLEANUP_SECONDS if is_the_clusters else _FINALIZER_SECONDS)
    ):
        return None
    return finalizer_stuck(assessment, deletion.kind, live)
