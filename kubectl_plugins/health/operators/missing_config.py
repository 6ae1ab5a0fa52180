"""A Secret or ConfigMap that a Pod waits for."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, SERVICE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.causes.needs import Need, how_to_create, needs_of_pod
from kubectl_plugins.health.codes import MISSING_CONFIG
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_SERVICE_CA = Kind("operator.openshift.io/v1", "ServiceCA", "servicecas", namespaced=False)
_SERVING_CERT = tuple(f"service.{stage}.openshift.io/serving-cert-secret-name" for stage in ("beta", "alpha"))
_ABSENT = re.compile(r'\b(secret|configmap) "([^"]+)" not found', re.IGNORECASE)


def has_come_since(assessment: Assessment, pod: Obj, evidence: str) -> bool:
    """Whether what an Event calls absent exists now."""
    if not (absent := _ABSENT.search(evidence)):
        return False
    kind = SECRET if absent[1].lower() == "secret" else CONFIG_MAP
    return bool(assessment.snapshot.list(kind, pod.namespace, name=absent[2], metadata_only=True))


def missing_config(assessment: Assessment, pod: Obj, evidence: str) -> Finding | None:
    origin, namespace = assessment.origin, pod.namespace
    if "service-ca.crt" in evidence:
        why, advice, fix = _service_ca(assessment)
        return MISSING_CONFIG.at(
            pod, f"Pod {pod.name} needs a CA bundle, {why}", evidence=evidence, advice=advice, fix=fix
        )
    if absent := _ABSENT.search(evidence):
        return _absent(assessment, pod, SECRET if absent[1].lower() == "secret" else CONFIG_MAP, absent[2], evidence)
    if absent := re.search(r"couldn't find key (\S+) in (Secret|ConfigMap) \S+/(\S+)", evidence):
        need = Need(SECRET if absent[2] == SECRET.name else CONFIG_MAP, namespace, absent[3], absent[1])
        message = f"Pod {pod.name} needs the key {need.key} in {absent[2]} {need.name}"
        fix = origin.kubectl("edit", absent[2].lower(), need.name, namespace=namespace)
        return MISSING_CONFIG.at(pod, message, evidence=evidence, advice="Add the key:", fix=fix, facts=need)
    return None


def _absent(assessment: Assessment, pod: Obj, kind: Kind, name: str, evidence: str) -> Finding:
    start, namespace = f"Pod {pod.name} needs {kind.name} {name}", pod.namespace
    services = assessment.snapshot.list(SERVICE, namespace) if kind == SECRET else ()
    if any(service.annotations.get(key) == name for service in services for key in _SERVING_CERT):
        why, advice, fix = _service_ca(assessment)
        return MISSING_CONFIG.at(pod, f"{start}, {why}", evidence=evidence, advice=advice, fix=fix)
    need, needs = Need(kind, namespace, name), needs_of_pod(pod)
    lacking = [need, *(other for other in needs if other.name != name and other.find(assessment.aside).absent)]
    lacking += (other for other in needs if other.name == name and other.key)
    advice, fix = how_to_create(assessment.origin, lacking)
    others = listed(dict.fromkeys(other.title for other in lacking if other.title != need.title))
    message = f"{start}, which does not exist" + (others and f", and neither does {others}")
    return MISSING_CONFIG.at(pod, message, evidence=evidence, advice=advice, fix=fix, facts=need)


def _service_ca(assessment: Assessment) -> tuple[str, str, ShellCommand]:
    why = "which OpenShift's service CA is meant to issue"
    if assessment.snapshot.list(_SERVICE_CA, metadata_only=True).gap is Gap.NOT_SERVED:
        advice = "This package is made for OpenShift. Choose its build for plain Kubernetes, if there is one."
        return f"{why}, and this cluster has none", advice, NO_COMMAND
    return (
        why,
        "Check that the service CA runs:",
        assessment.origin.kubectl("get", "pods", namespace="openshift-service-ca"),
    )
