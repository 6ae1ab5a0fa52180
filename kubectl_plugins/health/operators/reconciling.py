"""Whether an operator that runs does its work."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.causes.selection import is_selected
from kubectl_plugins.health.operators.copies import assess_copies
from kubectl_plugins.health.operators.errors import assess_errors
from kubectl_plugins.health.operators.late_crds import assess_late_crds
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.operators.stalls import assess_stall
from kubectl_plugins.health.operators.unwatched import no_longer_watched
from kubectl_plugins.health.operators.work import Work
from kubectl_plugins.health.operators.workloads import Rollout
from kubectl_plugins.health.resources.reconcile import edited_at, is_touched, is_unseen, no_status
from kubectl_plugins.health.resources.verdict import judge_all, resources_of
from kubectl_plugins.model.finding import Finding, Ref

_SECONDS_TO_WRITE_A_STATUS = 180.0


def read_work(assessment: Assessment, parts: Parts, rollouts: Sequence[Rollout], crds: Sequence[Obj]) -> Work:
    crds = [crd for crd in crds if crd and crd.is_whole and crd.condition("Established", "True")]
    homes = [*parts.targets, *parts.acts_in, *(workload.namespace for workload in parts.workloads)]
    listings = [(crd, listing) for crd in crds for listing in resources_of(assessment.snapshot, crd, homes)]
    everything = [judged for crd, listing in listings for judged in judge_all(assessment.snapshot, crd, listing)]
    assessment.found(no_longer_watched(assessment, parts, everything))
    serves = cache(parts.serves)
    served = [judged for judged in everything if serves(judged.resource.namespace)]
    return Work(parts, rollouts, crds, served, [(defined_kind(crd), listing) for crd, listing in listings])


def assess_work(assessment: Assessment, work: Work) -> dict[Ref, Finding]:
    """Records the operator's own faults, and gives a finding for each resource that its status alone misjudges."""
    for kind, listing in work.listings:
        assessment.check(listing, kind)
    troubles = assess_errors(assessment, work)
    if not assessment.has_cause:
        troubles |= assess_late_crds(assessment, work)
    assess_copies(assessment, work)
    if not assessment.has_cause:
        troubles |= assess_stall(assessment, work, troubles.keys())
    return troubles if assessment.has_cause else _never_written(assessment, work) | troubles


def _never_written(assessment: Assessment, work: Work) -> dict[Ref, Finding]:
    """A CRD may declare a status that its operator has no use for, or writes only for what is selected."""
    unseen = [judged for judged in work.resources if is_unseen(judged.verdict)]
    written = {judged.kind for judged in work.resources if is_touched(judged.resource)} if unseen else set()
    written = {kind for kind in written if not is_selected(kind.name, work.crds)}
    return {
        Ref.to(judged.resource): no_status(judged.resource)
        for judged in unseen
        if judged.kind not in written and not is_touched(judged.resource)
        if assessment.now - edited_at(judged.resource) > _SECONDS_TO_WRITE_A_STATUS
    }
