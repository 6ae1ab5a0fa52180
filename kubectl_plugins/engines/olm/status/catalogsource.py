"""Whether a CatalogSource can be used, and why not."""

from __future__ import annotations

import json

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.catalogsource import catalog_pods, connection_state, is_ready
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.pods import assess_pod, running_since
from kubectl_plugins.model.finding import Finding, Ref

_SECONDS_TO_START = 150.0  # what OLM's startup probe allows a catalog's Pod


def is_starting(assessment: Assessment, catalog: Obj) -> bool:
    if is_ready(catalog) or catalog.text("status.message") or catalog.text("spec.address"):
        return False
    pods = catalog_pods(assessment.snapshot, catalog)
    moments = [resource.time("metadata.creationTimestamp") or 0.0 for resource in (catalog, *pods)]
    is_young = assessment.now - max([*moments, *map(running_since, pods)]) < _SECONDS_TO_START
    return is_young and not any(assess_pod(assessment, pod).finding for pod in pods)


def catalog_down(assessment: Assessment, catalog: Obj, evidence: str = "", *, consequence: str = "") -> Finding:
    """The deepest cause that we can see: the catalog's own status, else its pod's."""
    origin, name, namespace = assessment.origin, catalog.name, catalog.namespace
    subject = Ref(CATALOG_SOURCE.name, name, namespace)
    if is_starting(assessment, catalog):
        return codes.CATALOG_STARTING.at(subject, f"catalog {namespace}/{name} is starting")
    message = f"catalog {namespace}/{name} is down{consequence}"
    evidence = catalog.text("status.message") or evidence or connection_state(catalog)
    advice = "Repair its server, or remove the catalog if nobody needs it:"
    fix = origin.plugin("op-catalog", "remove", name, namespace=namespace)
    if "violates PodSecurity" in evidence:
        patch = json.dumps({"spec": {"grpcPodConfig": {"securityContextConfig": "restricted"}}})
        advice = "Its namespace admits only restricted pods. Have OLM make one:"
        fix = origin.kubectl("patch", CATALOG_SOURCE.resource, name, "--type=merge", "-p", patch, namespace=namespace)
    elif not catalog.text("spec.address"):
        for pod in catalog_pods(assessment.snapshot, catalog):
            if cause := assess_pod(assessment, pod).finding:
                message = f"{message}: {cause.message}"
                evidence, advice, fix = cause.evidence, cause.advice, cause.fix
                break
    return codes.CATALOG_UNREACHABLE.at(subject, message, evidence=evidence, advice=advice, fix=fix)
