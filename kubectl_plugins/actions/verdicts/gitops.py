"""From a HelmRelease, a Kustomization or an Application down to what is broken in it. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.actions.verdicts.owners import operators_with
from kubectl_plugins.cluster.gitops_kinds import APPLICATION, HELM_RELEASE, applying_kind
from kubectl_plugins.cluster.kinds import WORKLOADS, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.gitops import codes
from kubectl_plugins.health.gitops.advice import Adviser
from kubectl_plugins.health.gitops.places import described
from kubectl_plugins.health.gitops.state import findings_on
from kubectl_plugins.health.operators.workloads import rollout_verdict
from kubectl_plugins.health.resources.tree import Trees, deepest_cause
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding, Ref, State, worst
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.gitops import Owner, inventory_of, is_for_this_cluster, owners_of, read, release_name
from kubectl_plugins.ownership.marks import is_of_an_engine

_DEEPEST = 4
_SHARED = ("CatalogSource", "OperatorGroup")  # a part of other operators too
_WORKLOADS = {kind.name: kind for kind in WORKLOADS}


def assess_gitops(assessment: Assessment, kind: Kind, item: Obj, above: tuple[Ref, ...] = ()) -> Report | None:
    """Returns the report on an operator in it, the most troubled one. `above` are the owners that led here."""
    owner, depth = Owner(kind, Ref.to(item), item, is_confirmed=True), len(above)
    own = list(findings_on(assessment.snapshot, owner))
    inside = Assessment(assessment.snapshot, assessment.now, assessment.detail)
    operators = _assess_contents(inside, owner, (*above, owner.ref)) if is_for_this_cluster(item) else []
    if not inside.has_cause:
        own = own or _by_argos_health(owner)
    elif not any(finding.code == codes.SOURCE_UNAVAILABLE.code for finding in own):
        own = [as_warning(finding) for finding in own if finding.code != codes.OWNER_WAITS.code]  # only a symptom
    state = worst(*(finding.state for finding in own), inside.state if inside.components else State.READY)
    assessment.step(item, state, described(assessment.snapshot, owner).where or "has applied nothing yet", depth)
    said = {(finding.code, finding.object) for finding in own}
    inside.withdraw(lambda finding: (finding.code, finding.object) in said)
    assessment.adopt(inside)
    assessment.found(*own)
    return min(operators, key=lambda report: report.state is State.READY, default=None)


def _by_argos_health(owner: Owner) -> list[Finding]:
    """It has its own checks for kinds that we don't look at."""
    health = owner.object.part("status.health")
    if owner.kind != APPLICATION or health.get("status") == "Healthy":
        return []
    cause = codes.OWNER_FAILING if health.get("status") == "Degraded" else codes.OWNER_WAITS
    message = f"Argo CD calls {owner.title} {health.text('status') or 'Unknown'}"
    return [cause.at(owner.ref, message, evidence=health.text("message"))]


def _assess_contents(assessment: Assessment, owner: Owner, path: tuple[Ref, ...]) -> list[Report]:
    contents, depth = _contents(assessment, owner), len(path)
    operators = _operators_among(assessment, contents)
    for report in operators:
        assessment.found(
            *(
                replace(finding, message=f"{report.name}: {finding.message}")
                for finding in report.findings
                if finding.object not in path
            )
        )
        assessment.step(
            Ref("Operator", report.name, report.namespace),
            report.state,
            " ".join(filter(None, [report.version, report.state.value])),
            depth,
        )
    judged = {component.object for report in operators for component in report.components}
    for group, ref in contents:
        if (kind := applying_kind(group, ref.kind)) and ref not in path and depth < _DEEPEST:
            found = read(assessment.snapshot, kind, ref)
            if assessment.need(found, kind.name, ref.namespace) and found:
                operators += filter(None, [assess_gitops(assessment, kind, found.first, path)])
        elif group == "apps" and ref.kind in _WORKLOADS and ref not in judged:
            _assess_workload(assessment, ref, depth)
    return operators


def _contents(assessment: Assessment, owner: Owner) -> list[tuple[str, Ref]]:
    if owner.kind != HELM_RELEASE:
        return inventory_of(owner.object)
    group, namespace = HELM_RELEASE.group, release_name(owner.object).namespace
    labels = Selector.parse(f"{group}/name={owner.ref.name},{group}/namespace={owner.ref.namespace}")
    labelled = (
        ("apps", Ref.to(item))
        for kind in WORKLOADS
        for item in assessment.snapshot.list(kind, namespace, labels=labels)
    )
    return list(dict.fromkeys([*labelled, *inventory_of(owner.object)]))


def _operators_among(assessment: Assessment, contents: list[tuple[str, Ref]]) -> list[Report]:
    parts = {ref for group, ref in contents if ref.kind in _WORKLOADS or is_of_an_engine(f".{group}")}
    parts = {ref for ref in parts if ref.kind not in _SHARED}
    places, options = sorted({ref.namespace for ref in parts}), StatusOptions(waiting=True)
    reports = (report for place in places for report in operators_with(assessment, place, parts, options))
    return list({(report.name, report.namespace): report for report in reports}.values())


def _assess_workload(assessment: Assessment, ref: Ref, depth: int) -> None:
    kind = _WORKLOADS[ref.kind]
    found = assessment.snapshot.list(kind, ref.namespace)
    if not assessment.check(found, kind, ref.namespace):
        return
    if not (workload := found.named(ref.name)):
        assessment.step(ref, State.PROGRESSING, "absent", depth)
        return
    verdict = rollout_verdict(assessment, workload)
    cause = verdict.finding
    if verdict.state is not State.READY:
        cause = (
            deepest_cause(Trees(Assessment(assessment.snapshot, assessment.now, Detail.TROUBLE)).below(kind, workload))
            or cause
        )
    if cause and (chain := owners_of(assessment.snapshot, workload)):
        cause = Adviser(assessment.snapshot, workload, chain, [workload.name]).lasting(cause)
    assessment.step(workload, worst(verdict.state, assessment.found(cause)), verdict.message, depth)
