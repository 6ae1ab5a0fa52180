"""Whether a controller can watch what it needs. Its log raises the suspicion, and the API server confirms it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import Discover, ReadLog
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import MISSING_API
from kubectl_plugins.health.operators.denials import DENIED, NAME, QUOTE, Complaint, denials
from kubectl_plugins.health.operators.logs import Log, Phrase, is_chatter, quoted
from kubectl_plugins.health.operators.remedies import Remedies
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import State
from kubectl_plugins.support.quoting import NO_COMMAND

_NO_MATCH = Phrase(
    rf"no matches for (?:kind {QUOTE}(?P<kind>\w+){QUOTE} "
    rf"in (?:versions? \[?|group ){QUOTE}(?P<api>{NAME}(?:/v\w+)?){QUOTE}"
    rf"|(?P<bare>{NAME}/v\w+), Resource=)",
    ("no matches for",),
)
_SYNC_STARTED = Phrase("Starting EventSource", ("starting eventsource",))
SYNC_ENDED = Phrase("(?i)starting workers|workers started", ("workers",))
_ELECTED = Phrase("(?i)successfully acquired lease", ("acquired lease",))

_SECONDS_BETWEEN_RETRIES = 120.0  # client-go tries a list again within a minute
_SECONDS_TO_RECUR = 15.0  # controller-runtime looks for a kind every 10 s
_SECONDS_TO_COMPLAIN = 5.0
_SECONDS_TO_SYNC = 150.0  # controller-runtime gives up after two minutes
_MOST_COMPLAINTS = 12


def assess_watches(assessment: Assessment, log: Log, remedies: Remedies) -> Verdict | None:
    """For a container that runs. A scaffolded operator reads ready long before its caches have synced."""
    if not assessment.check(log.lines, ReadLog.kind, log.pod.namespace):
        return None
    recurring = complaints(
        assessment,
        log,
        remedies,
        lambda times: len(times) > 1 and assessment.now - times[-1] < _SECONDS_BETWEEN_RETRIES,
    )
    for complaint in recurring:
        if complaint.confirmed and complaint.finding.state is State.STUCK:
            return Verdict(State.STUCK, f"running, but it {complaint.finding.summary}", complaint.finding)
    fresh = complaints(assessment, log, remedies, lambda times: assessment.now - times[-1] < _SECONDS_TO_RECUR)
    if _is_starting(assessment, log) or any(
        complaint.confirmed and complaint.finding.state is State.STUCK for complaint in fresh
    ):
        return Verdict(State.PROGRESSING, "running, and starting to watch")
    suspicion = next((complaint.finding for complaint in recurring if complaint.confirmed is not False), None)
    return Verdict(State.READY, "running", as_warning(suspicion)) if suspicion else None


def _is_starting(assessment: Assessment, log: Log) -> bool:
    started = log.container.time("state.running.startedAt") or 0.0
    # Its controllers start only once it leads.
    begun = max([started, *(time for time, _ in log.matching(_ELECTED))])
    if abs(assessment.now - begun) < _SECONDS_TO_COMPLAIN:
        return True
    syncing = log.is_whole and log.matching(_SYNC_STARTED) and not log.matching(SYNC_ENDED)
    return bool(syncing) and assessment.now - begun < _SECONDS_TO_SYNC


def fatal_complaints(assessment: Assessment, log: Log, remedies: Remedies) -> list[Complaint]:
    """For a container that has ended: what it kept saying until then, or said as it gave up."""
    end = log.lines.items[-1].time("time") or 0.0 if log.lines else 0.0
    last = log.last_errors()[-1:]
    dying = Log(log.pod, log.container, Listing(tuple(line for line in log.lines if line.text("text") in last)))
    found = complaints(
        assessment, log, remedies, lambda times: len(times) > 1 and end - times[-1] < _SECONDS_BETWEEN_RETRIES
    )
    return [
        complaint
        for complaint in found or complaints(assessment, dying, remedies, bool)
        if complaint.finding.state is State.STUCK
    ]


def complaints(
    assessment: Assessment, log: Log, remedies: Remedies, counts: Callable[[list[float]], bool]
) -> list[Complaint]:
    """`counts` says by the times of its lines whether a complaint is one."""

    def distinct(pattern: Phrase) -> list[re.Match[str]]:
        times = defaultdict(list)
        first: dict[tuple[str, ...], re.Match[str]] = {}
        for time, match in log.matching(pattern):
            if pattern is DENIED or not is_chatter(match.string):  # an optional API is looked for, and let be
                times[match.groups()].append(time)
                first.setdefault(match.groups(), match)
        return [match for key, match in first.items() if counts(times[key])][:_MOST_COMPLAINTS]

    absent = [_absent_api(assessment, log.pod, match, remedies) for match in distinct(_NO_MATCH)]
    return [*denials(assessment, log.pod, distinct(DENIED)), *absent]


def _absent_api(assessment: Assessment, pod: Obj, match: re.Match[str], remedies: Remedies) -> Complaint:
    kind, api = match["kind"] or "", match["api"] or match["bare"]
    served = is_served(assessment, api, kind)
    what = f"{kind} ({api})" if kind else f"the API {api}"
    package, fix = remedies.provider_of(api.partition("/")[0], kind) if served is False else ("", NO_COMMAND)
    message = f"it watches {what}, which this cluster doesn't serve"
    finding = MISSING_API.at(
        pod,
        message if served is False else f"its log says that {message}",
        evidence=quoted(match.string),
        advice=f"Package {package} provides it:"
        if package
        else "Install its CRD, or turn off the feature that needs it.",
        fix=fix,
    )
    return Complaint(finding, None if served is None else not served)


def is_served(assessment: Assessment, api: str, kind: str) -> bool | None:
    """`api` is `group/version`, or a group alone. None if we can't tell."""
    found = assessment.probe(Discover(api=api))
    if not assessment.check(found, Discover.kind):
        return None
    if versions := found.first.parts("versions"):
        answers = [is_served(assessment, version.text("groupVersion"), kind) for version in versions]
        return any(answers) or (None if None in answers else False)
    return any(kind in ("", resource.kind) for resource in found.first.parts("resources"))
