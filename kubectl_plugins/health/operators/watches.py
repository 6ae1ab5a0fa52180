"""Whether a controller can watch what it needs. Its log raises the suspicion, and the API server confirms it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import Discover, ReadLog
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import MISSING_API, MISSING_PERMISSION
from kubectl_plugins.health.operators.access import Denial, grant_command, lacks, verbs_to_grant
from kubectl_plugins.health.operators.logs import Log, is_chatter, quoted
from kubectl_plugins.health.operators.remedies import Remedies
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.report import Finding, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.rbac import Account, Permission, account_of
from kubectl_plugins.support.quoting import NO_COMMAND

_Q = r'\\*"'  # a quote, perhaps inside JSON
_NAME = r"[a-z0-9][a-z0-9.-]*"
_DENIED = re.compile(
    rf"User {_Q}(?P<user>[\w:.-]+){_Q} cannot (?P<verb>[a-z]+) resource {_Q}(?P<resource>{_NAME}(?:/[a-z]+)?){_Q} "
    rf"in API group {_Q}(?P<group>(?:{_NAME})?){_Q} (?:in the namespace {_Q}(?P<namespace>{_NAME}){_Q}|at the cluster)"
)
_NO_MATCH = re.compile(
    rf"no matches for (?:kind {_Q}(?P<kind>\w+){_Q} in (?:versions? \[?|group ){_Q}(?P<api>{_NAME}(?:/v\w+)?){_Q}"
    rf"|(?P<bare>{_NAME}/v\w+), Resource=)"
)
_SYNC_STARTED = re.compile("Starting EventSource")
SYNC_ENDED = re.compile("(?i)starting workers|workers started")
_ELECTED = re.compile("(?i)successfully acquired lease")

_SECONDS_BETWEEN_RETRIES = 120.0  # client-go tries a list again within a minute
_SECONDS_TO_RECUR = 15.0  # controller-runtime looks for a kind every 10 s
_SECONDS_TO_COMPLAIN = 5.0
_SECONDS_TO_SYNC = 150.0  # controller-runtime gives up after two minutes
_MOST_COMPLAINTS = 12


class Complaint(NamedTuple):
    """What a log keeps saying. It is `confirmed` if that is so now, and None where we can't tell."""

    finding: Finding
    confirmed: bool | None


def assess_watches(notes: Assessment, log: Log, remedies: Remedies) -> Verdict | None:
    """For a container that runs. A scaffolded operator reads ready long before its caches have synced."""
    if not notes.check(log.lines, ReadLog.kind, log.pod.namespace):
        return None
    recurring = complaints(
        notes, log, remedies, lambda times: len(times) > 1 and notes.now - times[-1] < _SECONDS_BETWEEN_RETRIES
    )
    for complaint in recurring:
        if complaint.confirmed and complaint.finding.state is State.STUCK:
            return Verdict(State.STUCK, f"running, but it {complaint.finding.summary}", complaint.finding)
    fresh = complaints(notes, log, remedies, lambda times: notes.now - times[-1] < _SECONDS_TO_RECUR)
    if _is_starting(notes, log) or any(
        complaint.confirmed and complaint.finding.state is State.STUCK for complaint in fresh
    ):
        return Verdict(State.PROGRESSING, "running, and starting to watch")
    suspicion = next((complaint.finding for complaint in recurring if complaint.confirmed is not False), None)
    return Verdict(State.READY, "running", as_warning(suspicion)) if suspicion else None


def _is_starting(notes: Assessment, log: Log) -> bool:
    started = log.container.time("state.running.startedAt") or 0.0
    # Its controllers start only once it leads.
    begun = max([started, *(time for time, _ in log.matching(_ELECTED))])
    if abs(notes.now - begun) < _SECONDS_TO_COMPLAIN:
        return True
    syncing = log.is_whole and log.matching(_SYNC_STARTED) and not log.matching(SYNC_ENDED)
    return bool(syncing) and notes.now - begun < _SECONDS_TO_SYNC


def fatal_complaints(notes: Assessment, log: Log, remedies: Remedies) -> list[Complaint]:
    """For a container that has ended: what it kept saying until then, or said as it gave up."""
    end = log.lines.items[-1].time("time") or 0.0 if log.lines else 0.0
    last = log.last_errors()[-1:]
    dying = log._replace(lines=Listing(tuple(line for line in log.lines if line.text("text") in last)))
    found = complaints(
        notes, log, remedies, lambda times: len(times) > 1 and end - times[-1] < _SECONDS_BETWEEN_RETRIES
    )
    return [
        complaint
        for complaint in found or complaints(notes, dying, remedies, bool)
        if complaint.finding.state is State.STUCK
    ]


def complaints(
    notes: Assessment, log: Log, remedies: Remedies, counts: Callable[[list[float]], bool]
) -> list[Complaint]:
    """`counts` says by the times of its lines whether a complaint is one."""

    def distinct(pattern: re.Pattern[str]) -> list[re.Match[str]]:
        times = defaultdict(list)
        first: dict[tuple[str, ...], re.Match[str]] = {}
        for time, match in log.matching(pattern):
            if pattern is _DENIED or not is_chatter(match.string):  # an optional API is looked for, and let be
                times[match.groups()].append(time)
                first.setdefault(match.groups(), match)
        return [match for key, match in first.items() if counts(times[key])][:_MOST_COMPLAINTS]

    absent = [_absent_api(notes, log.pod, match, remedies) for match in distinct(_NO_MATCH)]
    return [*_denials(notes, log.pod, distinct(_DENIED)), *absent]


def _denials(notes: Assessment, pod: Obj, matches: list[re.Match[str]]) -> Iterator[Complaint]:
    """One for each scope, so that a single command grants all that is lacking there."""
    name = account_of(pod).name
    alike: dict[tuple[str, str, bool | None], list[tuple[Permission, re.Match[str]]]] = defaultdict(list)
    for match in matches:
        if match["user"] == account_of(pod).user:
            permission = Permission(match["group"], match["resource"], match["verb"])
            namespace = match["namespace"] or ""
            lacking = lacks(notes, Account(notes.snapshot, pod.namespace, name, [permission.to_rule()]), namespace)
            alike[namespace, verbs_to_grant(permission), lacking].append((permission, match))
    for (namespace, verbs, lacking), denied in alike.items():
        permissions = [permission for permission, _ in denied]
        where = f"in namespace {namespace}" if namespace else "across the cluster"
        finding = MISSING_PERMISSION.at(
            pod,
            f"{'' if lacking else 'its log says that '}ServiceAccount {name} "
            f"may not {listed(map(str, permissions), 4)} {where}",
            evidence=quoted(denied[0][1].string),
            advice="Its role lacks that rule. If the operator is meant to have it, grant it:",
            fix=grant_command(notes.origin, pod.namespace, name, namespace, verbs, permissions),
            facts=Denial(tuple(permissions), namespace, is_confirmed=bool(lacking)),
        )
        # Any other denial fails some reconciles, and leaves the controller running.
        yield Complaint(finding if "," in verbs else as_warning(finding), lacking)


def _absent_api(notes: Assessment, pod: Obj, match: re.Match[str], remedies: Remedies) -> Complaint:
    kind, api = match["kind"] or "", match["api"] or match["bare"]
    served = is_served(notes, api, kind)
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


def is_served(notes: Assessment, api: str, kind: str) -> bool | None:
    """`api` is `group/version`, or a group alone. None if we can't tell."""
    found = notes.probe(Discover(api=api))
    if not notes.check(found, Discover.kind):
        return None
    if versions := found.first.parts("versions"):
        answers = [is_served(notes, version.text("groupVersion"), kind) for version in versions]
        return any(answers) or (None if None in answers else False)
    return any(kind in ("", resource.kind) for resource in found.first.parts("resources"))
