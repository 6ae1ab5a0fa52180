"""What the errors that an operator reports mean: for itself if the fault is its own, and else for its resources."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import RECONCILE_FAILS, RECONCILES_FAIL
from kubectl_plugins.health.operators.access import Denial
from kubectl_plugins.health.operators.denials import DENIED, Complaint, denials
from kubectl_plugins.health.operators.logs import quoted
from kubectl_plugins.health.operators.remedies import restart_command
from kubectl_plugins.health.operators.work import Work
from kubectl_plugins.health.resources.advice import advice_on
from kubectl_plugins.health.resources.reported import Guessed, Reported, reported_errors, shape_of
from kubectl_plugins.model.finding import Finding, Ref, SaidBy, Severity, State
from kubectl_plugins.model.wording import counted, in_brief, listed
from kubectl_plugins.ownership.rbac import account_of

_MOST_DENIALS = 12  # each takes a request to confirm


def assess_errors(assessment: Assessment, work: Work) -> dict[Ref, Finding]:
    logged = [error for log in work.logs for error in log.errors]
    kinds = {kind.name for kind, listing in work.listings if listing.seen}
    reported, loose = reported_errors(assessment, work.resources, kinds, logged, work.started)
    denied = _denied(assessment, work, reported)
    blocked: dict[Finding, list[Ref]] = defaultdict(list)
    for ref, complaint in denied.items():
        if complaint.confirmed:
            blocked[complaint.finding].append(ref)
    troubles: dict[Ref, Finding] = {}
    for denial, refs in blocked.items():
        assessment.found(finding := _blocking(assessment, work, denial, refs))
        troubles |= dict.fromkeys(refs, finding)
    # A denial that has been lifted since only waits for the next try.
    failing = {ref: said for ref, said in reported.items() if ref not in denied or denied[ref].confirmed is None}
    resources = {Ref.to(judged.resource): judged.resource for judged in work.resources} if failing else {}
    for ref, said in failing.items():
        advice, fix = advice_on(assessment.origin, resources[ref], said.text, work.parts.workloads)
        message = in_brief(f"its operator fails to reconcile {ref.kind} {ref.name}", quoted(said.text))
        facts = (Guessed if said.is_guessed else SaidBy)("The operator")
        troubles[ref] = RECONCILE_FAILS.at(
            ref, message, evidence=quoted(said.text), advice=advice, fix=fix, facts=facts
        )
    if failing:
        assessment.found(_some_fail(assessment, failing, work))
    elif not troubles and (texts := [said.text for said in loose if not DENIED.search(said.text)]):
        message = "its reconciles keep failing, for no resource that its log names"
        assessment.found(
            RECONCILES_FAIL.at(work.pods[0], message, evidence=quoted(texts[0]), facts=SaidBy("The operator"))
        )
    return troubles


def _complaints_in(assessment: Assessment, work: Work, text: str) -> list[Complaint]:
    matches = list(re.finditer(DENIED.pattern, text))
    pods = {account_of(pod): pod for rollout in work.rollouts for pod in rollout.pods} if matches else {}
    return [complaint for pod in pods.values() for complaint in denials(assessment, pod, matches)]


def _denied(assessment: Assessment, work: Work, reported: Mapping[Ref, Reported]) -> dict[Ref, Complaint]:
    """For each resource whose error is a denial, whether that still holds."""
    alike: dict[tuple[str, ...], list[Ref]] = defaultdict(list)
    for ref, said in reported.items():
        if match := DENIED.search(said.text):
            alike[match.groups("")].append(ref)
    return {
        ref: complaint
        for refs in list(alike.values())[:_MOST_DENIALS]
        for complaint in _complaints_in(assessment, work, reported[refs[0]].text)[:1]
        for ref in refs
    }


def _blocking(assessment: Assessment, work: Work, denial: Finding, refs: Sequence[Ref]) -> Finding:
    """The restart spares its resources the backoff, which reaches 1,000 seconds."""
    assessment.withdraw(lambda finding: isinstance(finding.facts, Denial) and finding.severity is Severity.WARNING)
    pods = [pod for pod in work.pods if pod.namespace == denial.object.namespace]
    return replace(
        denial,
        message=f"{denial.message}, so it cannot reconcile {_named(refs)}",
        fix=denial.fix and denial.fix.then(restart_command(assessment.origin, pods)),
        state=State.STUCK,
        severity=Severity.ERROR,
    )


def _some_fail(assessment: Assessment, failing: Mapping[Ref, Reported], work: Work) -> Finding:
    shapes = Counter(shape_of(said.text) for said in failing.values())
    commonest = shapes.most_common(1)[0][0]
    example = next(ref for ref, said in failing.items() if shape_of(said.text) == commonest)
    kind = next(judged.kind for judged in work.resources if judged.kind.name == example.kind)
    total = counted(len(work.resources), "resource")
    return RECONCILES_FAIL.at(
        example,
        f"it fails to reconcile {len(failing)} of its {total}: {_named(list(failing))}",
        evidence=quoted(failing[example].text),
        advice="To see what to do about it:",
        fix=assessment.origin.plugin("op-status", f"{kind.resource}/{example.name}", namespace=example.namespace),
        facts=SaidBy("The operator"),
    )


def _named(refs: Sequence[Ref]) -> str:
    return listed((f"{ref.kind} {'/'.join(filter(None, [ref.namespace, ref.name]))}" for ref in refs), 3)
