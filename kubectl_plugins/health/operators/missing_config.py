"""A Secret or ConfigMap that a Pod waits for, and who is meant to make it."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, SERVICE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import MISSING_CONFIG
from kubectl_plugins.model.report import Finding
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_CERT_MANAGER = "cert-manager.io/v1"
_CERTIFICATE = Kind(_CERT_MANAGER, "Certificate", "certificates")
_ISSUERS = {
    "Issuer": Kind(_CERT_MANAGER, "Issuer", "issuers"),
    "ClusterIssuer": Kind(_CERT_MANAGER, "ClusterIssuer", "clusterissuers", namespaced=False),
}
_SERVICE_CA = Kind("operator.openshift.io/v1", "ServiceCA", "servicecas", namespaced=False)
_SERVING_CERT = tuple(f"service.{stage}.openshift.io/serving-cert-secret-name" for stage in ("beta", "alpha"))
_LOOKS_LIKE_TLS = re.compile(r"(^|[-.])(certs?|certificates?|tls)($|[-.])")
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
        kind, name = SECRET if absent[1].lower() == "secret" else CONFIG_MAP, absent[2]
        create = ("create", "secret", "generic") if kind == SECRET else ("create", "configmap")
        why, advice, fix = (kind == SECRET and _issued(assessment, namespace, name)) or (
            "which does not exist",
            "Create it, with the keys and values that the operator expects:",
            origin.kubectl(*create, name, "--from-literal=KEY=VALUE", namespace=namespace),
        )
        return MISSING_CONFIG.at(
            pod, f"Pod {pod.name} needs {kind.name} {name}, {why}", evidence=evidence, advice=advice, fix=fix
        )
    if absent := re.search(r"couldn't find key (\S+) in (Secret|ConfigMap) \S+/(\S+)", evidence):
        message = f"Pod {pod.name} needs the key {absent[1]} in {absent[2]} {absent[3]}"
        fix = origin.kubectl("edit", absent[2].lower(), absent[3], namespace=namespace)
        return MISSING_CONFIG.at(pod, message, evidence=evidence, advice="Add the key:", fix=fix)
    return None


def _issued(assessment: Assessment, namespace: str, secret: str) -> tuple[str, str, ShellCommand] | None:
    """Why an issuer hasn't made this Secret, with advice and a fix. None if it is for a person to make."""
    services = assessment.snapshot.list(SERVICE, namespace)
    certificates = assessment.snapshot.list(_CERTIFICATE, namespace)
    if any(service.annotations.get(key) == secret for service in services for key in _SERVING_CERT):
        return _service_ca(assessment)
    if certificate := next(
        (candidate for candidate in certificates if candidate.text("spec.secretName") == secret), None
    ):
        return _cert_manager(assessment, certificate)
    if not _LOOKS_LIKE_TLS.search(secret):
        return None
    absent = ", and cert-manager is not installed" if certificates.gap is Gap.NOT_SERVED else ""
    advice = "Set up the issuer that the operator's documentation asks for: usually cert-manager, with a Certificate."
    return f"a certificate that no issuer has made{absent}", advice, NO_COMMAND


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


def _cert_manager(assessment: Assessment, certificate: Obj) -> tuple[str, str, ShellCommand]:
    why = f"which cert-manager is meant to issue for Certificate {certificate.name}"
    reference = certificate.part("spec.issuerRef")
    if not certificate.parts("status.conditions"):
        fix = assessment.origin.kubectl("get", "pods", "-A", "-l", "app.kubernetes.io/name=cert-manager")
        return (
            f"{why}, and cert-manager has not looked at that",
            "Install or repair cert-manager. To see whether it runs:",
            fix,
        )
    kind, name = _ISSUERS.get(reference.text("kind") or "Issuer"), reference.text("name")
    issuer = assessment.snapshot.list(kind, certificate.namespace, name=name) if kind else Listing(gap=Gap.NOT_SERVED)
    if kind and issuer.absent:
        return (
            f"{why}, whose {kind.name} {name} does not exist",
            f"Create that {kind.name}, or name another in the Certificate.",
            NO_COMMAND,
        )
    trouble = issuer.first.condition("Ready", "False") or certificate.condition("Ready", "False")
    fix = assessment.origin.kubectl(
        "describe", _CERTIFICATE.resource, certificate.name, namespace=certificate.namespace
    )
    return f"{why}: {trouble.text('message') or 'it has not yet'}", "See what it waits for:", fix
