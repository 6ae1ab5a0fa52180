"""Many operators look for their kinds only as they start, and ignore a CRD that comes later."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import STARTED_BEFORE_CRD
from kubectl_plugins.health.operators.access import lacks
from kubectl_plugins.health.operators.logs import Log, Phrase, quoted, read_log
from kubectl_plugins.health.operators.remedies import restart_command
from kubectl_plugins.health.operators.work import Work
from kubectl_plugins.health.resources.reconcile import edited_at, is_touched, is_unseen
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.rbac import Account, Permission, account_of

_SECONDS_TO_NOTICE = 20.0  # controller-runtime looks for a kind every 10 s
_WATCHING = Phrase(
    "(?i)starting (workers|controller)|caches (are |populated)|successfully synced",
    ("starting workers", "starting controller", "caches ", "successfully synced"),
)
_RETRYING = Phrase("it should be installed before calling Start", ("should be installed",))
_SKIPPED = Phrase(
    r"(?i)not (installed|served|registered)|no matches for|\b(CRD|API|kind)\b.*\b(not (found|available)|missing)",
    ("not installed", "not served", "not registered", "no matches for", "not found", "not available", "missing"),
)
_SECONDS_TO_DISCOVER = 60.0  # a busy server lists a kind some time after its CRD is established


def assess_late_crds(assessment: Assessment, work: Work) -> dict[Ref, Finding]:
    near = [crd for crd in work.crds if _is_near(assessment, work, crd) and not _is_in_use(work, crd)]
    logs = _starts(assessment, work) if near else []
    late = [crd for crd in near if _is_ignored(assessment, work, logs, crd)]
    if not late:
        return {}
    waiting = [
        Ref.to(judged.resource)
        for crd in late
        for judged in work.of_kind(crd)
        if is_unseen(judged.verdict) and assessment.now - edited_at(judged.resource) >= _SECONDS_TO_NOTICE
    ]
    said = [line for crd in late for _, line in _skipping(logs, crd)]
    names, those = listed((crd.name for crd in late), 3), "that kind" if len(late) == 1 else "those kinds"
    message = f"it started before CRD {names} was served, and has never touched {those}"
    finding = STARTED_BEFORE_CRD.at(
        late[0],
        f"{message}, so {counted(len(waiting), 'resource')} {'waits' if len(waiting) == 1 else 'wait'}"
        if waiting
        else message,
        evidence=quoted(said[0]) if said else "",
        advice="An operator may look for its kinds only as it starts. Restart it:",
        fix=restart_command(assessment.origin, work.pods),
    )
    assessment.found(finding if waiting else as_warning(finding))
    return dict.fromkeys(waiting, finding)


def _is_near(assessment: Assessment, work: Work, crd: Obj) -> bool:
    established = crd.condition("Established").time("lastTransitionTime") or crd.time("metadata.creationTimestamp")
    return work.started - _SECONDS_TO_DISCOVER < (established or 0.0) <= assessment.now


def _is_in_use(work: Work, crd: Obj) -> bool:
    return any(is_touched(judged.resource) or judged.verdict.state is State.READY for judged in work.of_kind(crd))


def _is_ignored(assessment: Assessment, work: Work, logs: list[Log], crd: Obj) -> bool:
    made = crd.time("metadata.creationTimestamp") or 0.0
    watches = ((time, match.string) for log in logs for time, match in log.matching(_WATCHING))
    if skipped := _skipping(logs, crd):
        has_found_it = any(time >= skipped[-1][0] and _names(crd, line) for time, line in watches)
        is_retrying = any(log.matching(_RETRYING) for log in logs) and assessment.now - made < _SECONDS_TO_NOTICE
        return not (has_found_it or is_retrying)
    # It may have taken a while to look, or to be elected. And one that makes or watches CRDs knows of new ones.
    if made <= work.started or any(time >= made for time, _ in watches):
        return False
    about_crds = [Permission(CRD.group, CRD.plural, verb).to_rule() for verb in ("create", "watch")]
    return all(
        lacks(assessment, Account(assessment.snapshot, pod.namespace, account_of(pod).name, [rule]), "")
        for pod in work.pods[:1]
        for rule in about_crds
    )


def _starts(assessment: Assessment, work: Work) -> list[Log]:
    logs = [log for log in work.logs if log.pod in work.pods]
    cut = (log for log in logs if not log.is_whole or log.lines.gap is Gap.NOT_FETCHED)  # both ends in one round
    return [*logs, *(read_log(assessment, log.pod, log.container, start=True) for log in cut)]


def _skipping(logs: list[Log], crd: Obj) -> list[tuple[float, str]]:
    """The lines in which it found the kind absent."""
    about = (crd.text("spec.names.kind").lower(), crd.text("spec.names.plural"))
    matches = (found for log in logs for found in log.matching(_SKIPPED, about))
    return sorted((time, match.string) for time, match in matches if _names(crd, match.string))


def _names(crd: Obj, line: str) -> bool:
    names = (crd.text(f"spec.names.{key}") for key in ("kind", "plural"))
    return any(name in line and re.search(rf"\b{re.escape(name)}\b", line) for name in names)
