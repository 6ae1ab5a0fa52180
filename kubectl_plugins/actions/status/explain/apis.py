"""Whose a CRD, a webhook configuration or an APIService is, and whether it works. Pure."""

from __future__ import annotations

from collections import defaultdict

from kubectl_plugins.actions.status.explain.resource import assess_resource
from kubectl_plugins.actions.status.leftovers import leftover
from kubectl_plugins.actions.verdicts.owners import assess_owner, operator_behind, report_on
from kubectl_plugins.cluster.crds import defined_kind, is_built_in
from kubectl_plugins.cluster.kinds import API_SERVICE, CRD, Kind
from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.apiservices import assess_api_service
from kubectl_plugins.health.operators.crds import assess_crd
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.operators.webhooks import Webhook, WebhookCheck, admission_webhooks, conversion_webhook
from kubectl_plugins.model.codes import NO_CONTROLLER
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.controllers import controllers_of
from kubectl_plugins.ownership.presence import is_abandoned
from kubectl_plugins.ownership.registrations import services_of

_MOST_EXAMPLES = 3


def assess_definition(assessment: Assessment, crd: Obj, depth: int = 0) -> Report | None:
    controllers = controllers_of(assessment.snapshot, engines(), crd.name)
    report = report_on(assessment.snapshot, controllers.users[0], assessment.now) if controllers.users else None
    if report and not crd.deleting:
        assess_owner(assessment, report, depth)
    webhooks = list(filter(None, [conversion_webhook(crd)]))
    if webhooks and not report and is_abandoned(assessment.snapshot, engines(), crd):
        assessment.step(crd, assessment.found(leftover(assessment.origin, crd)), "its conversion is dead", depth)
        return None
    if crd.deleting:
        assess_held(assessment, defined_kind(crd), None, depth + 1)
    assess_crd(assessment, crd.name, depth + bool(report), whole=True)
    if not assessment.has_cause:
        WebhookCheck(assessment, Parts(workloads=[]), [crd], [*admission_webhooks(assessment), *webhooks]).assess(
            float("inf"), depth + 1
        )
    if not report and not crd.deleting:
        where = "that we can find" if controllers.is_complete else "where you may look"
        assessment.found(NO_CONTROLLER.at(crd, f"CRD {crd.name} has no controller {where}"))
    return report


def assess_held(assessment: Assessment, kind: Kind, namespace: str | None, depth: int) -> None:
    """One resource for each set of finalizers stands for all that have it."""
    found = assessment.snapshot.list(kind, namespace, metadata_only=is_built_in(kind.group), with_managers=True)
    alike: dict[tuple[str, ...], list[Obj]] = defaultdict(list)
    for resource in (resource for resource in found if resource.deleting and resource.texts("metadata.finalizers")):
        alike[tuple(resource.texts("metadata.finalizers"))].append(resource)
    assessment.check(found, kind, namespace or "")
    for first, *others in list(alike.values())[:_MOST_EXAMPLES]:
        aside = Assessment(assessment.snapshot, assessment.now)
        assess_resource(aside, kind, first, depth)
        assessment.adopt(aside)
        if others:
            assessment.step(
                Ref(kind.name, f"({len(others)} more)"),
                State.PROGRESSING,
                listed((finding.name for finding in others), 3),
                depth,
            )


def assess_registration(assessment: Assessment, registration: Obj, depth: int = 0) -> Report | None:
    """Of a webhook configuration or an APIService."""
    endpoints = [Endpoint.of(service) for service in services_of(registration) if service.text("name")]
    if is_abandoned(assessment.snapshot, engines(), registration):
        assessment.step(
            registration, assessment.found(leftover(assessment.origin, registration)), "its Service is gone", depth
        )
        return None
    report = next(filter(None, (operator_behind(assessment, endpoint) for endpoint in endpoints)), None)
    if report:
        assess_owner(assessment, report, depth)
    if assessment.has_cause:
        assessment.step(registration, State.STUCK, "depends on that operator", depth + 1)
    elif registration.kind == API_SERVICE.name:
        assess_api_service(assessment, registration, float("inf"), depth + bool(report))
    else:
        webhooks = [Webhook(registration, entry) for entry in registration.parts("webhooks")]
        assessment.step(registration, State.READY, counted(len(webhooks), "webhook"), depth + bool(report))
        crds = _crds_under(assessment.snapshot, webhooks)
        WebhookCheck(assessment, Parts(workloads=[], owns=lambda _: True), crds, webhooks).assess(
            float("inf"), depth + 1 + bool(report)
        )
    return report


def _crds_under(snapshot: Snapshot, webhooks: list[Webhook]) -> list[Obj]:
    rules = (rule for webhook in webhooks for rule in webhook.entry.parts("rules"))
    names = {
        f"{plural}.{group}"
        for rule in rules
        for group in rule.texts("apiGroups")
        for plural in rule.texts("resources")
        if not is_built_in(group)
    }
    return [
        found.first
        for name in sorted(filter(is_object_name, names))[:_MOST_EXAMPLES]
        if (found := snapshot.list(CRD, name=name))
    ]
