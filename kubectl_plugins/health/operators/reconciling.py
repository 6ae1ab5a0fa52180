"""Whether an operator that runs does its work, and how its resources are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing, Query
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import RESOURCES_SAMPLED
from kubectl_plugins.health.operators.copies import assess_copies
from kubectl_plugins.health.operators.errors import assess_errors
from kubectl_plugins.health.operators.late_crds import assess_late_crds
from kubectl_plugins.health.operators.logs import errors_of
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.operators.stalls import assess_stall
from kubectl_plugins.health.operators.work import Work
from kubectl_plugins.health.operators.workloads import Rollout
from kubectl_plugins.health.resources.reconcile import edited_at, is_touched, is_unseen, no_status
from kubectl_plugins.health.resources.verdict import judge_all, resources_of
from kubectl_plugins.model.report import WORST_FIRST, Finding, Ref, Resources, State
from kubectl_plugins.model.wording import plural

SAMPLE_SIZE = 100
_MOST_TRACED, _MOST_NAMESPACES = 20, 4
_SECONDS_TO_WRITE_A_STATUS = 180.0


def read_work(assessment: Assessment, parts: Parts, rollouts: Sequence[Rollout], crds: Sequence[Obj]) -> Work:
    crds = [crd for crd in crds if crd and crd.is_whole and crd.condition("Established", "True")]
    if assessment.detail is Detail.SAMPLE:
        samples = [
            (crd, assessment.snapshot.read(Query(defined_kind(crd), with_managers=True, limit=SAMPLE_SIZE)))
            for crd in crds
        ]
        work = _judge_work(assessment, parts, rollouts, crds, samples)
        if _is_enough(assessment, work):
            return work
    homes = [*parts.targets, *parts.acts_in, *(workload.namespace for workload in parts.workloads)]
    listings = [(crd, listing) for crd in crds for listing in resources_of(assessment.snapshot, crd, homes)]
    return _judge_work(assessment, parts, rollouts, crds, listings)


def _judge_work(
    assessment: Assessment,
    parts: Parts,
    rollouts: Sequence[Rollout],
    crds: Sequence[Obj],
    listings: Sequence[tuple[Obj, Listing]],
) -> Work:
    judged = (judged for crd, listing in listings for judged in judge_all(assessment.snapshot, crd, listing))
    serves = cache(parts.serves)
    served = [resource for resource in judged if serves(resource.resource.namespace)]
    return Work(parts, rollouts, crds, served, [(defined_kind(crd), listing) for crd, listing in listings])


def _is_enough(assessment: Assessment, sample: Work) -> bool:
    """What any trouble means for the operator depends on all of its resources."""
    if any(listing.gap is Gap.FORBIDDEN for _, listing in sample.listings):
        return False
    if not sample.sampled_kinds:
        return True
    states = {judged.verdict.state for judged in sample.resources}
    return states == {State.READY} and not any(errors_of(assessment, log) for log in sample.logs)


def assess_work(assessment: Assessment, work: Work) -> dict[Ref, Finding]:
    """Notes the operator's own faults, and gives a finding for each resource that its status alone misjudges."""
    for kind, listing in work.listings:
        assessment.check(listing, kind)
    for kind in work.sampled_kinds:
        message = (
            f"of its operator's {plural(kind.name)}, only the first {SAMPLE_SIZE} were looked at, and those are well"
        )
        advice = "To judge the operator by all of them, give op-status its name."
        assessment.found(RESOURCES_SAMPLED.at(Ref(kind.name, ""), message, advice=advice))
    troubles = assess_errors(assessment, work)
    if not assessment.has_cause:
        troubles |= assess_late_crds(assessment, work)
    assess_copies(assessment, work)
    if not assessment.has_cause:
        troubles |= assess_stall(assessment, work, troubles.keys())
    return troubles if assessment.has_cause else _never_written(assessment, work) | troubles


def _traced(assessment: Assessment, work: Work, known: Collection[Ref]) -> dict[Ref, Finding]:
    """A resource that reads Progressing may be Stuck for what it owns. Only a few are followed down."""
    waiting = [
        judged
        for judged in work.resources
        if judged.verdict.state is State.PROGRESSING
        and is_touched(judged.resource)
        and Ref.to(judged.resource) not in known
    ]
    places = list(dict.fromkeys(judged.resource.namespace for judged in waiting))[:_MOST_NAMESPACES]
    waiting = [judged for judged in waiting if judged.resource.namespace in places][:_MOST_TRACED]
    if not waiting:
        return {}
    from kubectl_plugins.health.resources.causes import Tracer

    traces = Tracer(Assessment(assessment.snapshot, assessment.now), work.crds, work.parts.workloads).trace(waiting)
    return {
        Ref.to(judged.resource): traced.verdict.finding
        for judged, traced in zip(waiting, traces, strict=True)
        if traced.verdict.finding and traced.verdict.state is State.STUCK
    }


def _never_written(assessment: Assessment, work: Work) -> dict[Ref, Finding]:
    """A CRD may declare a status that its operator has no use for."""
    unseen = [judged for judged in work.resources if is_unseen(judged.verdict)]
    written = {judged.kind for judged in work.resources if is_touched(judged.resource)} if unseen else set()
    return {
        Ref.to(judged.resource): no_status(judged.resource)
        for judged in unseen
        if judged.kind not in written and assessment.now - edited_at(judged.resource) > _SECONDS_TO_WRITE_A_STATUS
    }


def tally(assessment: Assessment, work: Work, troubles: Mapping[Ref, Finding]) -> Resources:
    known = {**(_traced(assessment, work, troubles) if assessment.state is State.READY else {}), **troubles}
    states = Counter(
        known.get(Ref.to(judged.resource), judged.verdict).state if known else judged.verdict.state
        for judged in work.resources
    )
    return Resources(tuple((state, states[state]) for state in reversed(WORST_FIRST) if states[state]), troubles)
