"""Whether an operator's aggregated APIs are available. The API server probes them itself."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import API_SERVICE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import API_SERVICE_UNAVAILABLE
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.health.operators.parts import Parts, allowing_for_start
from kubectl_plugins.model.finding import State


def own_api_services(assessment: Assessment, parts: Parts) -> list[Obj]:
    assessment.check(found := assessment.snapshot.list(API_SERVICE), API_SERVICE)
    return [
        api_service
        for api_service in found
        if (parts.api_services and api_service.name in parts.api_services)
        or (
            api_service.at("spec.service")
            and Endpoint.of(api_service.part("spec.service")).leads_to(assessment, parts.workloads)
        )
    ]


def assess_api_service(assessment: Assessment, api_service: Obj, age: float, depth: int) -> None:
    verdict = Verdict(State.READY, "available")
    available = api_service.condition("Available")
    if available.get("status") != "True":
        endpoint = Endpoint.of(api_service.part("spec.service"))
        finding = API_SERVICE_UNAVAILABLE.at(
            api_service,
            f"its APIService {api_service.name} is not available: {available.text('reason') or 'no reason given'}",
            evidence=available.text("message"),
            advice=f"Its Pods have to serve it over TLS behind Service {endpoint.name}, where it can be reached.",
        )
        verdict = allowing_for_start(finding, "not available", age)
    assessment.found(verdict.finding)
    assessment.step(api_service, verdict.state, verdict.message, depth)
