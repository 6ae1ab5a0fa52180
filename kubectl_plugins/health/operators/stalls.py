"""An operator that leads, reports no error, and has stopped looking at its resources."""

from __future__ import annotations

import re
from collections.abc import Collection

from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.causes.selection import is_selected
from kubectl_plugins.health.codes import STALLED
from kubectl_plugins.health.operators.logs import Phrase
from kubectl_plugins.health.operators.remedies import restart_command
from kubectl_plugins.health.operators.work import Work
from kubectl_plugins.health.resources.reconcile import edited_at, is_unseen, pause_hint, status_written_at
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.support.durations import format_time

_SECONDS_UNSEEN = 180.0


def assess_stall(assessment: Assessment, work: Work, explained: Collection[Ref]) -> dict[Ref, Finding]:
    overdue = [
        judged
        for judged in work.resources
        if is_unseen(judged.verdict)
        and judged.resource.get("status")  # one that it has never reconciled may be waiting for something else
        and assessment.now - max(edited_at(judged.resource), work.started) > _SECONDS_UNSEEN
        and Ref.to(judged.resource) not in explained
    ]
    if not overdue:
        return {}
    last_work = max(status_written_at(judged.resource) for judged in work.resources)
    waiting = [
        judged.resource
        for judged in overdue
        if last_work < edited_at(judged.resource) and not _has_an_excuse(work, judged)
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


def _has_an_excuse(work: Work, judged: Judged) -> bool:
    """A resource may be paused, be selected by nothing any more, or be in the middle of a long reconcile."""
    resource = judged.resource
    name = Phrase(rf"(?<![\w-]){re.escape(resource.name)}(?![\w-])", (resource.name.lower(),))
    lately = edited_at(resource) + _SECONDS_UNSEEN / 2
    is_mentioned_lately = any(time > lately for log in work.logs for time, _ in log.matching(name))
    return bool(pause_hint(resource)) or is_mentioned_lately or is_selected(judged.kind.name, work.crds)
