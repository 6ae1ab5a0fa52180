"""What keeps an operator from a resource, or a resource from going. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import WATCHES_OTHER_NAMESPACES
from kubectl_plugins.health.operators.access import Denial, denied_access
from kubectl_plugins.health.resources.finalizers import finalizer_stuck
from kubectl_plugins.health.resources.life import doubt_about_absence, signs_of_life, too_early_to_tell
from kubectl_plugins.model.codes import FINALIZER_STUCK, NAMESPACE_GONE, NO_OPERATOR, NOT_WATCHED
from kubectl_plugins.model.finding import Finding, Severity, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import CrdUser
from kubectl_plugins.ownership.marks import has_declared_owner, olm_packages_of, release_of
from kubectl_plugins.ownership.presence import Presence, is_same_domain, telling_words
from kubectl_plugins.ownership.rbac import Permission
from kubectl_plugins.ownership.scope import watched_namespaces
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand, in_turn

_SECONDS_TO_FINALIZE = 60.0


def unwatched(
    assessment: Assessment, owner: CrdUser, report: Report, workloads: Sequence[Obj], resource: Obj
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


def denial(
    assessment: Assessment,
    kind: Kind,
    crd: Obj,
    resource: Obj,
    report: Report,
    workloads: Sequence[Obj],
    *,
    is_going: bool,
) -> Finding | None:
    """`is_going` says that its namespace is being deleted."""
    lacking = _denied(assessment, kind, crd, resource, workloads, is_going)
    return lacking or _denied_in_its_log(report, kind, resource.namespace)


def _denied(
    assessment: Assessment, kind: Kind, crd: Obj, resource: Obj, workloads: Sequence[Obj], is_going: bool
) -> Finding | None:
    needs = [[Permission(kind.group, kind.plural, "list")], [Permission(kind.group, kind.plural, "watch")]]
    has_subresource = any("status" in version.part("subresources") for version in crd.parts("spec.versions"))
    if resource.deleting or (has_subresource and not resource.part("status")):
        written = kind.plural if resource.deleting else f"{kind.plural}/status"
        needs.append([Permission(kind.group, written, verb) for verb in ("update", "patch")])
    denials = [
        denied_access(assessment, workloads, resource.namespace, *need, is_terminating=is_going) for need in needs
    ]
    found = list(filter(None, denials))
    return replace(found[0], fix=in_turn(dict.fromkeys(finding.fix for finding in found))) if found else None


def is_held_by_others(kind: Kind, resource: Obj, workloads: Sequence[Obj]) -> bool:
    """By the domains of its finalizers. An operator that sets none often may not edit its resources, and need not."""
    own = telling_words(" ".join([kind.resource, kind.name, *(workload.name for workload in workloads)]))
    domains = [name.partition("/")[0] for name in operator_finalizers(resource)]
    return bool(resource.deleting) and not any(
        "." not in domain or is_same_domain(domain, kind.group) or telling_words(domain) & own for domain in domains
    )


def _denied_in_its_log(report: Report, kind: Kind, place: str) -> Finding | None:
    """Such as a patch, where it may only update. To the operator as a whole that is a mere warning."""
    for finding in report.findings:
        if isinstance(finding.facts, Denial) and finding.facts.is_confirmed and finding.facts.covers(kind, place):
            return replace(finding, state=State.STUCK, severity=Severity.ERROR)
    return None


def no_operator(assessment: Assessment, kind: Kind, resource: Obj, verdict: Verdict) -> Finding:
    advice, fix = bring_back(assessment.origin, assessment.snapshot.list(CRD, name=kind.resource).first)
    finding = NO_OPERATOR.at(resource, f"no operator that we can find serves {kind.resource}", advice=advice, fix=fix)
    if signs := signs_of_life(assessment.snapshot, kind, resource, assessment.now) or (
        verdict.state is State.READY and "it was reconciled"
    ):
        message = f"{finding.message}, but {signs}, so one may run outside the cluster"
        return replace(finding, message=message, state=State.UNKNOWN, severity=Severity.WARNING)
    return finding


def held(assessment: Assessment, kind: Kind, resource: Obj, report: Report | None) -> Verdict:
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


def bring_back(origin: Origin, marked: Obj) -> tuple[str, ShellCommand]:
    """Advice and a command, by the marks that its install left on a CRD."""
    for namespace, package in olm_packages_of(marked):
        return "Install its operator again:", origin.plugin(
            "op-install", package, "--create-namespace", "--wait", namespace=namespace
        )
    if release := release_of(marked):
        return f"Install Helm release {release.name} in {release.namespace} again.", NO_COMMAND
    return "Install its operator.", NO_COMMAND


def stranded(origin: Origin, resource: Obj) -> Finding:
    return NAMESPACE_GONE.at(
        resource,
        f"{resource.kind} {resource.name} cannot be edited, because namespace {resource.namespace} was forced away",
        advice="Make the namespace again, and then deal with its finalizer:",
        fix=origin.kubectl("create", "namespace", resource.namespace),
    )
