"""Whether a ClusterServiceVersion's operator really runs: the CSV, its Deployments, its CRDs and its permissions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.kinds import DEPLOYMENT, NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.config import settings_pending
from kubectl_plugins.engines.olm.api.csv import (
    OWNED,
    OWNER,
    accounts,
    converted_crds,
    crd_names,
    is_owned_by,
    predecessors,
)
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, Targets, annotated_targets, describe_targets
from kubectl_plugins.engines.olm.effects import deletion_of_csv
from kubectl_plugins.engines.olm.status.csv_faults import csv_fault
from kubectl_plugins.engines.olm.status.remedies import CsvRemedies
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import NO_DEPLOYMENTS
from kubectl_plugins.health.operators.operator import assess_operator
from kubectl_plugins.health.operators.parts import Parts, taken_over_by
from kubectl_plugins.health.operators.samples import examples_in
from kubectl_plugins.health.operators.workloads import assess_workload
from kubectl_plugins.model.finding import Finding, Ref, State, worst
from kubectl_plugins.model.wording import listed

_SYMPTOMS = (codes.CSV_UNHEALTHY.code,)
_SECONDS_TO_GRANT = 5.0  # after a CSV has succeeded
_AWAITED = {"apiServices": "APIService", "webhooks": "webhooks"}


@dataclass(frozen=True)
class CsvContext:
    neighbours: Listing  # the namespace's CSVs
    group: Obj = field(default_factory=Obj)
    targets: Targets | None = None  # None if the group is broken or unseen
    plan_running: bool = False
    subscription: Obj = field(default_factory=Obj)  # its own
    dropped_config: Obj = field(default_factory=Obj)


def assess_csv(assessment: Assessment, csv: Obj, around: CsvContext, depth: int, role: str = "") -> None:
    phase = csv.text("status.phase")
    fault = None
    if not assessment.has_cause:
        fault = _blocking_predecessor(assessment, csv, around) or csv_fault(
            assessment, csv, around.group, around.targets, plan_running=around.plan_running
        )
    told = annotated_targets(csv.annotations)
    lagging = phase == "Succeeded" and around.targets not in (None, told)
    if csv.deleting:
        message = "being deleted"
    elif lagging:
        message = "Succeeded, for other targets"
    else:
        message = _phase_in_words(csv)
    settled = phase == "Succeeded" and not (csv.deleting or lagging)
    state = worst(State.READY if settled else State.PROGRESSING, fault.state if fault else State.READY)
    assessment.step(csv, State.STUCK if phase == "Failed" and not fault else state, message + role, depth)
    if fault and fault.code not in _SYMPTOMS:
        assessment.found(fault)
    assess_operator(
        assessment, _parts(assessment, csv, around, _current_deployments(assessment, csv, around, depth + 1)), depth + 1
    )
    if not assessment.has_cause:
        assessment.found(fault)
    if around.targets and phase and not assessment.has_cause:
        is_due = settled and assessment.now - (csv.time("status.lastTransitionTime") or 0) >= _SECONDS_TO_GRANT
        _assess_permissions(assessment, csv, around, depth + 1, due=is_due)


def _phase_in_words(csv: Obj) -> str:
    phase, reason = csv.text("status.phase"), csv.text("status.reason")
    if phase == "Installing" and (awaited := _AWAITED.get(csv.text("status.message").partition(" not installed")[0])):
        return f"Installing, and waiting for its {awaited}"
    telling = phase in ("Pending", "Failed") and reason
    return f"{phase}: {reason}" if telling else phase or "not looked at by OLM yet"


def _blocking_predecessor(assessment: Assessment, csv: Obj, around: CsvContext) -> Finding | None:
    """Only a Succeeded CSV can be replaced. That OLM waits for one shows only in its log."""
    fail_forward = around.group.text("spec.upgradeStrategy") == "TechPreviewUnsafeFailForward"
    if csv.text("status.phase") != "Pending" or around.plan_running:
        return None
    for older in reversed(predecessors(csv, around.neighbours)):
        phase = older.text("status.phase")
        if phase in ("Succeeded", "Replacing", "Deleting") or (fail_forward and phase == "Failed"):
            continue
        aside = Assessment(assessment.snapshot, assessment.now, Detail.BRIEF)
        assess_csv(aside, older, replace(around, neighbours=Listing(), subscription=Obj(), dropped_config=Obj()), 0)
        if why := aside.cause:
            return codes.PREDECESSOR_UNHEALTHY._replace(retried=why.retried).at(
                older,
                f"OLM won't replace {older.name} by {csv.name} while it is unhealthy: {why.message}",
                evidence=why.evidence,
                advice="Delete the old CSV, and the new one takes over. CRDs and custom resources stay:",
                fix=assessment.origin.kubectl("delete", CSV.resource, older.name, namespace=csv.namespace),
                facts=deletion_of_csv(older),
            )
    return None


def _current_deployments(assessment: Assessment, csv: Obj, around: CsvContext, depth: int) -> list[Obj]:
    """Those that OLM has brought up to date. Each other one becomes a step."""
    deployments = assessment.snapshot.list(DEPLOYMENT, csv.namespace, labels=OWNED)
    current = []
    phase = csv.text("status.phase")
    for spec in csv.parts("spec.install.spec.deployments"):
        name = spec.text("name")
        if not deployments.seen:
            if phase == "Succeeded":
                assessment.need(deployments, DEPLOYMENT.name, csv.namespace)
        elif not (deployment := deployments.named(name)):
            if phase in ("Succeeded", "Installing"):
                assessment.step(Ref(DEPLOYMENT.name, name, csv.namespace), State.PROGRESSING, "absent", depth)
        elif stale := _what_is_stale(csv, around, deployment):
            withheld = deployment.labels.get(OWNER) == csv.name and not assessment.has_cause
            state = assessment.found(_update_withheld(assessment, deployment, stale) if withheld else None)
            assessment.step(deployment, worst(state, State.PROGRESSING), f"waiting for OLM to give it {stale}", depth)
        else:
            current.append(deployment)
    return current


def _parts(assessment: Assessment, csv: Obj, around: CsvContext, deployments: list[Obj]) -> Parts:
    declared, phase = csv.parts("spec.install.spec.deployments"), csv.text("status.phase")
    is_whole = len(deployments) == len(declared)
    if phase == "Succeeded" and not declared:
        assessment.found(NO_DEPLOYMENTS.at(csv, f"CSV {csv.name} has no Deployment"))
    return Parts(
        workloads=deployments,
        may_be_idle={spec.text("name") for spec in declared if spec.at("spec.replicas") == 0},
        runs_otherwise=not is_whole,
        taken_over_by=taken_over_by(csv),
        crds=crd_names(csv),
        converted=converted_crds(csv),
        api_services={
            f"{definition.text('version')}.{definition.text('group')}"
            for definition in csv.parts("spec.apiservicedefinitions.owned")
        },
        owns=lambda configuration: is_owned_by(configuration, csv),
        examples=examples_in(csv.annotations) or (),
        targets=annotated_targets(csv.annotations) or (),
        is_installed=is_whole and phase in ("Installing", "Succeeded", "Failed"),
        remedies=lambda deployment: CsvRemedies(assessment.snapshot, csv, around.subscription, deployment),
    )


def _is_available(deployment: Obj) -> bool:
    counts = {deployment.number(f"status.{count}") for count in ("replicas", "updatedReplicas", "availableReplicas")}
    return counts == {deployment.number("spec.replicas", 1)}


def _update_withheld(assessment: Assessment, deployment: Obj, stale: str) -> Finding | None:
    """OLM compares a Deployment with its settings only once it is available, even if they would make it so."""
    aside = Assessment(assessment.snapshot, assessment.now, assessment.detail)
    assess_workload(aside, deployment, 0, may_be_idle=True)
    if not (why := aside.cause) or _is_available(deployment):
        return None
    name = deployment.name
    is_rolling_out = deployment.number("status.updatedReplicas") < deployment.number("status.replicas")
    if deployment.number("status.availableReplicas") and is_rolling_out:
        advice = "Go back to the pods that work. OLM then updates it:"
        words = ("rollout", "undo", "deployment", name)
    else:
        advice = "Scale it to zero. OLM then updates it, and scales it up:"
        words = ("scale", "deployment", name, "--replicas=0")
    return codes.UPDATE_WITHHELD.at(
        deployment,
        f"OLM won't give Deployment {name} {stale} while it is unhealthy: {why.message}",
        evidence=why.evidence,
        advice=advice,
        fix=assessment.origin.kubectl(*words, namespace=deployment.namespace),
    )


def _what_is_stale(csv: Obj, around: CsvContext, deployment: Obj) -> str:
    """After a change, Succeeded and a finished rollout may both still be those of the state before it."""
    if deployment.labels.get(OWNER) != csv.name:
        return "the new version"
    template_targets = annotated_targets(deployment.part("spec.template").annotations)
    if template_targets != annotated_targets(csv.annotations):
        return "the new targets"
    pending = settings_pending(around.subscription.part("spec.config"), around.dropped_config, csv, deployment)
    return f"the new {listed(pending)}" if pending else ""


def _assess_permissions(assessment: Assessment, csv: Obj, around: CsvContext, depth: int, *, due: bool) -> None:
    """OLM checks the permissions in the CSV's own namespace. In its other targets it can fall short in silence."""
    targets = around.targets or frozenset()
    places = sorted(targets - {csv.namespace})
    if going := [
        place
        for place in places
        if place and assessment.snapshot.list(NAMESPACE, name=place, metadata_only=True).first.deleting
    ]:
        places = [place for place in places if place not in going]
        message = f"its target {listed(going)} is Terminating, and OLM can grant no permissions there"
        fix = assessment.origin.plugin("op-status", f"namespace/{going[0]}")
        assessment.found(
            codes.TARGET_TERMINATING.at(Ref(NAMESPACE.name, going[0]), message, advice="See what holds it:", fix=fix)
        )
    for account in accounts(assessment.snapshot, csv) if places else ():
        accesses = {place: account.access(place) for place in places}
        lacking = {place: access for place, access in accesses.items() if access.lacking and not access.unseen}
        unseen = next((access.unseen for access in accesses.values() if access.unseen), None)
        subject = Ref("ServiceAccount", account.name, csv.namespace)
        if lacking:
            where = describe_targets(frozenset(lacking))
            first = next(iter(lacking.values()))
            finding = codes.MISSING_ACCESS.at(
                subject,
                f"ServiceAccount {account.name} may not {listed(map(str, first.lacking), 3)} in {where}",
                advice="Have OLM grant the permissions again:",
                fix=assessment.origin.plugin("op-groups", "repair", around.group.name, namespace=csv.namespace),
            )
            state = assessment.found(finding) if due else State.PROGRESSING
            assessment.step(subject, state, f"{'lacks' if due else 'waiting for'} its permissions in {where}", depth)
        elif not unseen:
            assessment.step(subject, State.READY, f"has its permissions in {describe_targets(targets)}", depth)
        elif targets != GLOBAL:  # that silence has only been seen with listed or selected targets
            assessment.need(unseen[1], unseen[0])
