"""What a change of an operator has done to its resources. Pure."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.actions.verdicts.owners import workloads_in
from kubectl_plugins.actions.verdicts.resources import ResourceVerdict, Verdicts
from kubectl_plugins.actions.verdicts.way_back import way_back
from kubectl_plugins.cluster.kinds import CRON_JOB, JOB, POD, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import IMAGE_PULL_FAILED, REFERENCE_MISSING
from kubectl_plugins.health.operators.metrics import has_queued_work
from kubectl_plugins.health.operators.pods import has_ended, restart_count
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.health.resources.tree import Node, deepest_cause
from kubectl_plugins.model.baseline import Baseline, Noted
from kubectl_plugins.model.codes import BROKEN_BEFORE, NOT_VISIBLE, as_warning
from kubectl_plugins.model.finding import Finding, Ref, State, in_order
from kubectl_plugins.model.operand import AfterChange, Impact
from kubectl_plugins.model.report import Report, Summary, not_checked
from kubectl_plugins.model.summary import summary_of
from kubectl_plugins.model.wording import counted, listed, plural

# Nothing says that an operator has been through its resources, so it has to leave them alone for this long.
_QUIET_SECONDS = 10.0
_MOST_SECONDS_FOR_ITS_QUEUE = 60.0  # that of a busy operator is never empty
_MOST_NAMED = 10
_WORKLOADS = {kind.name for kind in WORKLOADS}


class _Fate(NamedTuple):
    after: AfterChange
    finding: Finding | None = None
    waits_for: str = ""
    moved_at: float = 0.0


def note_resources(snapshot: Snapshot, operator: Report, now: float) -> Baseline:
    verdicts, noted = Verdicts(assessment := Assessment(snapshot, now, Detail.TROUBLE), [operator]), []
    for kind, resources in verdicts.resources_of(operator):
        for resource in (resource for resource in resources if not resource.deleting):
            verdict = verdicts.on(kind, resource)
            running = list(_running(verdict.tree))
            noted.append(
                Noted(
                    kind,
                    Ref.to(resource),
                    resource.uid,
                    is_well=verdict.own.state in (State.READY, State.UNKNOWN) and not deepest_cause(verdict.tree),
                    faults=[each.code for each in verdict.findings if each.state is not State.READY and not each.root],
                    pods={pod.uid: restart_count(pod) for pod in _pods(assessment.snapshot, running)},
                    templates=_templates(running),
                    unsettled=[node.object.uid for node in running if node.verdict.state is not State.READY],
                )
            )
    unseen = [gap.kind for gap in not_checked(assessment.snapshot) if gap.reason == Gap.UNAVAILABLE]
    return Baseline(Ref("Operator", operator.name, operator.namespace), operator.engine, noted, unseen)


def with_resources_since(
    snapshot: Snapshot, report: Report, baselines: Sequence[Baseline], ready_since: float, now: float
) -> Report:
    """`report` is Ready. It stays so once its resources have settled, and none is worse off."""
    if not isinstance(report, Summary):
        return _with_resources(snapshot, report, baselines[0], ready_since, now)
    own = {(baseline.operator.name, baseline.operator.namespace): baseline for baseline in baselines}
    members = [
        _with_resources(snapshot, member, own[key], ready_since, now)
        if (key := (member.name, member.namespace)) in own
        else member
        for member in report.members
    ]
    summary = summary_of(report.context, members, report.findings)
    return replace(
        report,
        state=summary.state,
        findings=summary.findings,
        components=summary.components,
        members=summary.members,
        parts=(*members, *report.parts[len(members) :]),
    )


def _with_resources(snapshot: Snapshot, report: Report, baseline: Baseline, ready_since: float, now: float) -> Report:
    verdicts = Verdicts(assessment := Assessment(snapshot, now, Detail.TROUBLE), [report])
    fates = list(filter(None, (_fate_of(assessment, verdicts, noted) for noted in baseline.resources)))
    _note_findings(assessment, baseline, fates)
    moved_at = max([ready_since, *(fate.moved_at for fate in fates)])
    may_be_busy = now - ready_since < _MOST_SECONDS_FOR_ITS_QUEUE
    is_at_work = now - moved_at < _QUIET_SECONDS or (may_be_busy and _is_busy(snapshot, report))
    _note_steps(assessment, fates, is_at_work=is_at_work)
    theirs = assessment.report(report.name, report.namespace, report.engine)
    return replace(
        report,
        state=theirs.state,
        findings=in_order([*theirs.findings, *report.findings]),
        components=(*report.components, *theirs.components),
        not_checked=tuple(sorted({*report.not_checked, *theirs.not_checked})),
        after_change=tuple(fate.after for fate in fates),
    )


def _fate_of(assessment: Assessment, verdicts: Verdicts, noted: Noted) -> _Fate | None:
    """None if it cannot be seen."""
    listing = assessment.snapshot.list(noted.kind, noted.object.namespace, with_managers=True)
    if listing.gap is not Gap.NOT_SERVED and not assessment.need(listing, noted.kind.name, noted.object.namespace):
        return None
    after = AfterChange(noted.object, noted.kind.api_version, Impact.GONE)
    if (resource := listing.named(noted.object.name)).uid != noted.uid or resource.deleting:
        return _Fate(after)
    verdict = verdicts.on(noted.kind, resource)
    running = list(_running(verdict.tree))
    pods = _pods(assessment.snapshot, running)
    restarts = {pod.uid: restart_count(pod) for pod in pods}
    restarted = sum(restarts.get(uid) != count for uid, count in noted.pods.items())
    is_updated = _templates(running) != noted.templates
    impact = Impact.RESTARTED if restarted else Impact.UPDATED if is_updated else Impact.UNTOUCHED
    after = replace(after, impact=impact, pods=len(noted.pods), restarted_pods=restarted)
    cause = _new_cause(verdict, noted)
    if not noted.is_well:
        return _Fate(replace(after, impact=Impact.BROKEN_BEFORE) if verdict.cause else after)
    waits_for = _outstanding(verdict, running, noted)
    # It has done without whatever its spec names in vain, so that is no reason for a rollout to take its time.
    if cause and cause.state is not State.READY and not (waits_for and cause.code == REFERENCE_MISSING.code):
        return _Fate(replace(after, impact=Impact.BROKEN), cause, cause.summary)
    if waits_for:
        return _Fate(replace(after, impact=Impact.RESTARTING), None, waits_for)
    became_ready = (pod.condition("Ready").time("lastTransitionTime") or 0.0 for pod in pods if restarted)
    return _Fate(after, cause, moved_at=max(became_ready, default=0.0))


def _new_cause(verdict: ResourceVerdict, noted: Noted) -> Finding | None:
    """A rollout that is stuck counts, although the old Pods keep the resource Ready."""
    own = (finding for finding in verdict.findings if finding.code not in noted.faults)
    graver = [finding for finding in own if finding.state in (State.STUCK, State.FAILED, State.UNKNOWN)]
    title = f"{noted.object.kind} {noted.object.name}"
    if graver and graver[0].state is not State.UNKNOWN:
        cause = graver[0].behind(f"{title} was well before this change, and is broken now")
    elif stuck := deepest_cause(verdict.tree):
        cause = stuck.behind(f"{title} is still up, but the rollout that this change began is stuck")
    else:
        return as_warning(graver[0].behind(f"whether {title} is still well cannot be told")) if graver else None
    # A database may be down meanwhile, and an image seldom turns up by itself.
    return replace(cause, retried=False) if cause.code == IMAGE_PULL_FAILED.code else cause


def _outstanding(verdict: ResourceVerdict, running: Sequence[Node], noted: Noted) -> str:
    moving = (node for node in running if node.verdict.state is State.PROGRESSING)
    if node := next((node for node in moving if node.object.uid not in noted.unsettled), None):
        return f"{node.object.kind} {node.object.name}: {node.verdict.message}"
    return verdict.own.message or "not ready" if verdict.own.state is State.PROGRESSING else ""


def _running(tree: Sequence[Node]) -> Iterator[Node]:
    """Its workloads, and the Pods that it runs without one."""
    for node in (node for node in tree if node.object.is_whole):
        if node.object.kind in _WORKLOADS or (node.object.kind == POD.name and not has_ended(node.object)):
            yield node
        elif node.object.kind not in (JOB.name, CRON_JOB.name):
            yield from _running(node.children)


def _pods(snapshot: Snapshot, running: Sequence[Node]) -> list[Obj]:
    objects = (node.object for node in running)
    pods = (pod for item in objects for pod in ([item] if item.kind == POD.name else pods_of(snapshot, item)))
    return [pod for pod in pods if not (pod.deleting or has_ended(pod))]


def _templates(running: Sequence[Node]) -> dict[str, str]:
    return {
        node.object.uid: hashlib.sha256(
            json.dumps(node.object.at("spec.template"), sort_keys=True).encode()
        ).hexdigest()
        for node in running
        if node.object.kind in _WORKLOADS
    }


def _is_busy(snapshot: Snapshot, operator: Report) -> bool:
    pods = (pod for workload in workloads_in(snapshot, operator) for pod in pods_of(snapshot, workload))
    return any(has_queued_work(snapshot, pod) for pod in pods if not pod.deleting)


def _note_findings(assessment: Assessment, baseline: Baseline, fates: Sequence[_Fate]) -> None:
    operator = baseline.operator
    findings = in_order(fate.finding for fate in fates if fate.finding)
    assessment.found(*findings[:_MOST_NAMED])
    if any(fate.after.impact is Impact.BROKEN for fate in fates):
        assessment.found(way_back(assessment.aside, operator, baseline.engine))
    if earlier := [fate.after.title for fate in fates if fate.after.impact is Impact.BROKEN_BEFORE]:
        fix = assessment.origin.plugin("op-status", operator.name, "--operands", namespace=operator.namespace)
        message = f"broken before this change, and still: {listed(earlier, 3)}"
        assessment.found(BROKEN_BEFORE.at(operator, message, advice="To see why:", fix=fix))
    if baseline.unseen:
        message = f"the server failed to list {listed(map(plural, baseline.unseen))} before this change"
        assessment.found(NOT_VISIBLE.at(operator, f"{message}, so what it did to the resources cannot be told"))


def _note_steps(assessment: Assessment, fates: Sequence[_Fate], *, is_at_work: bool) -> None:
    kinds = {fate.after.object.kind for fate in fates}
    everything = counted(len(fates), kinds.pop() if len(kinds) == 1 else "resource")
    for impact, state in ((Impact.BROKEN, State.STUCK), (Impact.RESTARTING, State.PROGRESSING)):
        if some := [fate for fate in fates if fate.after.impact is impact]:
            assessment.step(Ref(f"{len(some)} of {everything}", ""), state, str(impact).lower())
            for fate in some[:_MOST_NAMED]:
                assessment.step(fate.after.object, state, fate.waits_for, 1)
    if not assessment.components:
        words = "waiting for the operator to be done" if is_at_work else "settled"
        assessment.step(Ref(everything, ""), State.PROGRESSING if is_at_work else State.READY, words)
