"""An operator that leads, reports no error, and has stopped looking at its resources."""

from __future__ import annotations

import re
from collections.abc import Collection

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import STALLED
from kubectl_plugins.health.operators.remedies import restart_command
from kubectl_plugins.health.operators.work import Work
from kubectl_plugins.health.resources.reconcile import edited_at, is_touched, is_unseen, pause_hint, status_written_at
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.ownership.scope import narrowing_settings
from kubectl_plugins.support.durations import format_time

_SECONDS_UNSEEN = 180.0


def assess_stall(assessment: Assessment, work: Work, explained: Collection[Ref]) -> dict[Ref, Finding]:
    overdue = [
        judged
        for judged in work.resources
        if is_unseen(judged.verdict)
        and assessment.now - max(edited_at(judged.resource), work.started) > _SECONDS_UNSEEN
        and Ref.to(judged.resource) not in explained
    ]
    if not overdue:
        return {}
    last_work = max(status_written_at(judged.resource) for judged in work.resources)
    known = {judged.kind for judged in work.resources if is_touched(judged.resource)}
    known.update(kind for kind in {judged.kind for judged in overdue} if _has_a_controller_for(work, kind))
    waiting = [
        judged.resource
        for judged in overdue
        if judged.kind in known and last_work < edited_at(judged.resource) and _is_surely_its(work, judged.resource)
    ]
    if not waiting:
        return {}
    oldest = min(waiting, key=edited_at)
    others = f" and {len(waiting) - 1} more" if len(waiting) > 1 else ""
    finding = STALLED.at(
        oldest,
        f"it has stalled: it runs, but has not looked at {oldest.kind} {oldest.name}{others}, "
        f"or written any status, since {format_time(edited_at(oldest))}",
        advice="A worker may hang, or a watch may have died. Keep its log for its author, and restart it:",
        fix=restart_command(assessment.origin, work.pods),
    )
    assessment.found(finding)
    return dict.fromkeys(map(Ref.to, waiting), finding)


def _has_a_controller_for(work: Work, kind: Kind) -> bool:
    pattern = re.compile(rf"Starting workers.*controllerKind\W+{re.escape(kind.name)}\b")
    return any(log.matching(pattern) for log in work.logs)


def _is_surely_its(work: Work, resource: Obj) -> bool:
    """A resource may be paused, be meant for another controller, or be in the middle of a long reconcile."""
    edited, name = edited_at(resource), re.compile(rf"(?<![\w-]){re.escape(resource.name)}(?![\w-])")
    is_mentioned_lately = any(
        time > edited + _SECONDS_UNSEEN / 2 for log in work.logs for time, _ in log.matching(name)
    )
    if pause_hint(resource) or is_mentioned_lately:
        return False
    if is_touched(resource):
        return True
    has_class = any(re.search("(?i)class|controller|issuerRef|managedBy", key) for key in resource.part("spec"))
    return not (has_class or any(narrowing_settings(rollout.workload) for rollout in work.controllers))
