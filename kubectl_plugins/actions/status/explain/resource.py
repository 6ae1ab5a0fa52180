"""Why a custom resource does nothing, or won't go. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.actions.status.explain.owners import assess_owner, report_on, trace_all, workloads_in
from kubectl_plugins.actions.status.leftovers import bring_back, stranded
from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import (
    CRD,
    NAMESPACE,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment, Detail, Verdict
from kubectl_plugins.health.codes import RESOURCE_FAILING, RESOURCES_SAMPLED, SECOND_COPY, WATCHES_OTHER_NAMESPACES
from kubectl_plugins.health.operators.access import Denial, denied_access
from kubectl_plugins.health.resources.advice import advice_on
from kubectl_plugins.health.resources.causes import Traced
from kubectl_plugins.health.resources.finalizers import finalizer_stuck
from kubectl_plugins.health.resources.life import doubt_about_absence, signs_of_life, too_early_to_tell
from kubectl_plugins.health.resources.tree import deepest_cause
from kubectl_plugins.health.resources.verdict import Judged, own_verdict, with_operators_word
from kubectl_plugins.model.codes import FINALIZER_STUCK, NO_OPERATOR, NOT_VISIBLE, NOT_WATCHED, as_warning
from kubectl_plugins.model.report import Component, Finding, Ref, Report, Severity, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import CrdUser, CrdUsers, controllers_of
from kubectl_plugins.ownership.marks import has_declared_owner
from kubectl_plugins.ownership.presence import Presence
from kubectl_plugins.ownership.rbac import Permission
from kubectl_plugins.ownership.scope import watched_namespaces
from kubectl_plugins.support.quoting import NO_COMMAND, in_turn

_SECONDS_TO_FINALIZE = 60.0
_PASSED_ON = (SECOND_COPY.code, RESOURCES_SAMPLED.code)  # of what leaves its operator Ready


def assess_resource(
    assessment: Assessment,
    kind: Kind,
    resource: Obj,
    depth: int = 0,
    *,
    part: Obj | None = None,
    may_sample: bool = False,
) -> Report | None:
    """Returns the report on its operator, if it has one. A `part` of it that was asked about has to be well too."""
    crd, place = assessment.snapshot.list(CRD, name=kind.resource).first, resource.namespace
    namespace = (
        assessment.snapshot.list(NAMESPACE, name=place, metadata_only=True) if place else Listing(gap=Gap.NOT_SERVED)
    )
    if namespace.absent:
        assessment.found(stranded(assessment.origin, resource))
    controllers = (
        CrdUsers() if is_built_in(kind.group) else controllers_of(assessment.snapshot, engines(), kind.resource)
    )
    owner = min(controllers.users, key=lambda user: not user.may_serve(place), default=None)
    verdict = own_verdict(assessment.snapshot, kind, crd, resource)
    detail = Detail.SAMPLE if may_sample and verdict.state is State.READY else Detail.CHAIN
    report = report_on(assessment.snapshot, owner, assessment.now, detail) if owner else None
    workloads = workloads_in(assessment.snapshot, report) if report else []
    if owner and report:
        assess_owner(assessment, report, depth)
        if verdict.state is not State.READY or not owner.may_serve(place):
            obstacle = _unwatched(assessment, owner, report, workloads, resource)
            is_going = namespace.first.deleting
            denial = _denied(assessment, kind, crd, resource, workloads, is_going) or _denied_in_its_log(
                report, kind, place
            )
            assessment.found(denial if is_going else None)
            assessment.found(None if assessment.has_cause else obstacle or denial)
        verdict = with_operators_word(verdict, resource, report)
    elif not resource.deleting:
        assessment.found(_no_operator(assessment, kind, resource, verdict, controllers.is_complete))
    if resource.deleting and not assessment.has_cause:
        verdict = _held(assessment, kind, resource, report)
    traced = Traced(verdict)
    if not resource.deleting:
        (traced,) = trace_all(assessment, report, [Judged(kind, resource, verdict)], crd)
    _note(assessment, resource, traced, report, depth + bool(report))
    if part:
        _note_part(assessment, part, traced)
    return report


def _note(assessment: Assessment, resource: Obj, traced: Traced, operator: Report | None, depth: int) -> None:
    verdict, finding, said = traced.verdict, traced.verdict.finding, operator.findings if operator else ()
    if finding and finding.code == RESOURCE_FAILING.code:
        workloads = workloads_in(assessment.snapshot, operator) if operator else []
        advice, fix = advice_on(assessment.origin, resource, finding.evidence, workloads)
        finding = replace(finding, advice=advice, fix=fix)
    is_symptom = assessment.has_cause and (verdict.state is not State.STUCK or finding in said)
    assessment.found(None if is_symptom else finding, *(remark for remark in said if remark.code in _PASSED_ON))
    assessment.found(*(other for other in traced.beside if other not in said))
    assessment.step(resource, verdict.state, verdict.message, depth)
    for root in traced.tree:
        for level, node in root.walk(depth + 1):
            assessment.components.append(Component(Ref.to(node.object), *node.verdict[:2], level, is_owned=True))


def _note_part(assessment: Assessment, part: Obj, traced: Traced) -> None:
    for node in (node for root in traced.tree for _, node in root.walk() if node.object.uid == part.uid):
        if cause := deepest_cause([node]):
            assessment.withdraw(as_warning(cause).__eq__)
            assessment.found(None if assessment.has_cause else cause)
        elif node.verdict.state is not State.READY:
            assessment.expect(State.PROGRESSING)


def _unwatched(
    assessment: Assessment, owner: CrdUser, report: Report, workloads: list[Obj], resource: Obj
) -> Finding | None:
    place, targets, fix = resource.namespace, owner.targets, NO_COMMAND
    (engine,) = engines(owner.engine)
    named = [(workload, watched) for workload in workloads if (watched := watched_namespaces(workload)) is not None]
    if not place and not engine.infers:  # no scope keeps an operator from a cluster-wide resource
        return None
    if not owner.may_serve(place) and not engine.infers:
        fix = engine.widen_command(assessment.snapshot, owner, place)
    elif place and named and all(watched.isdisjoint({"", place}) for _, watched in named):
        workload, watched = named[0]
        targets = frozenset(watched)
        own = next(
            (finding.fix for finding in report.findings if finding.code == WATCHES_OTHER_NAMESPACES.code), NO_COMMAND
        )
        variable = f"WATCH_NAMESPACE={','.join(sorted({*watched, place}))}"
        by_hand = assessment.origin.kubectl(
            "set", "env", f"{workload.kind.lower()}/{workload.name}", variable, namespace=workload.namespace
        )
        fix = own or (by_hand if report.engine == "manifests" and not has_declared_owner(workload) else NO_COMMAND)
    else:
        return None
    scope = listed(sorted(targets or ())) or "nothing"
    message = f"its operator, {report.name} in {report.namespace}, watches only {scope}, and not {place}"
    advice = (
        f"Move the resource there, or have the operator watch {place} too{':' if fix else ', through its settings.'}"
    )
    return NOT_WATCHED.at(resource, message, advice=advice, fix=fix)


def _denied(
    assessment: Assessment, kind: Kind, crd: Obj, resource: Obj, workloads: list[Obj], is_going: bool
) -> Finding | None:
    needs = [[Permission(kind.group, kind.plural, "list")], [Permission(kind.group, kind.plural, "watch")]]
    has_subresource = any("status" in version.part("subresources") for version in crd.parts("spec.versions"))
    if resource.deleting or (has_subresource and not resource.part("status")):
        written = kind.plural if resource.deleting else f"{kind.plural}/status"
        needs.append([Permission(kind.group, written, verb) for verb in ("update", "patch")])
    denials = [
        denied_access(assessment, workloads, resource.namespace, *need, is_terminating=is_going) for need in needs
    ]
    found = [denial for denial in denials if denial]
    return replace(found[0], fix=in_turn(dict.fromkeys(finding.fix for finding in found))) if found else None


def _denied_in_its_log(report: Report, kind: Kind, place: str) -> Finding | None:
    """Such as a patch, where it may only update. To the operator as a whole that is a mere warning."""
    for finding in report.findings:
        if isinstance(finding.facts, Denial) and finding.facts.is_confirmed and finding.facts.covers(kind, place):
            return replace(finding, state=State.STUCK, severity=Severity.ERROR)
    return None


def _no_operator(assessment: Assessment, kind: Kind, resource: Obj, verdict: Verdict, is_sure: bool) -> Finding:
    if not is_sure:
        message = (
            f"the operator of {kind.resource} cannot be found without listing workloads and RBAC across the cluster"
        )
        return NOT_VISIBLE.at(Ref(kind.name, ""), message, advice="Ask an administrator to run this.")
    advice, fix = bring_back(assessment.origin, assessment.snapshot.list(CRD, name=kind.resource).first)
    finding = NO_OPERATOR.at(resource, f"no operator that we can find serves {kind.resource}", advice=advice, fix=fix)
    if signs := signs_of_life(assessment.snapshot, kind, resource, assessment.now) or (
        verdict.state is State.READY and "it was reconciled"
    ):
        message = f"{finding.message}, but {signs}, so one may run outside the cluster"
        return replace(finding, message=message, state=State.UNKNOWN, severity=Severity.WARNING)
    return finding


def _held(assessment: Assessment, kind: Kind, resource: Obj, report: Report | None) -> Verdict:
    presence = Presence(assessment.snapshot, engines())
    message = f"being deleted, and held by {listed(resource.texts('metadata.finalizers'))}"
    orphaned = presence.orphaned_finalizers(kind, resource, is_named=True) if presence.is_complete else []
    doubt = doubt_about_absence(assessment.snapshot, presence, kind, resource, assessment.now) if orphaned else ""
    if orphaned and not doubt:
        return Verdict(State.STUCK, message, _left_behind(assessment, kind, resource, orphaned))
    if assessment.now - (resource.time("metadata.deletionTimestamp") or assessment.now) < _SECONDS_TO_FINALIZE:
        return Verdict(State.PROGRESSING, message)
    if doubt:
        return Verdict(State.STUCK, message, _left_behind(assessment, kind, resource, orphaned, doubt))
    why = f", although its operator {report.name} runs" if report and report.state is State.READY else ""
    events = "\n".join(event.message for event in assessment.warnings_about(resource))
    finding = replace(finalizer_stuck(assessment, kind, resource, why=why), evidence=events)
    from kubectl_plugins.safety.gate import unless_it_takes_data_along

    return Verdict(State.STUCK, message, unless_it_takes_data_along(assessment.aside, finding, kind, resource))


def _left_behind(assessment: Assessment, kind: Kind, resource: Obj, finalizers: list[str], doubt: str = "") -> Finding:
    whose = "whose operator we cannot find" if doubt else "whose operator is gone"
    message = f"{resource.kind} {resource.name} is held by the finalizer {listed(finalizers)}, {whose}"
    fix = assessment.origin.plugin(
        "op-uninstall", "--leftovers", f"{kind.resource}/{resource.name}", namespace=resource.namespace
    )
    advice = "Bring that operator back, so that it cleans up. If that can't be:"
    if caveat := doubt or too_early_to_tell(resource.time("metadata.deletionTimestamp"), assessment.now):
        advice = f"Bring that operator back, so that it cleans up. Note that {caveat}. If you are sure that it is gone:"
        fix = fix.with_words("--force")
    return replace(FINALIZER_STUCK.at(resource, message, advice=advice, fix=fix), retried=bool(doubt))
