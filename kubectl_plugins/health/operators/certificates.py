"""When an operator's webhooks will stop working unless their certificates are renewed."""

from __future__ import annotations

import base64
from collections.abc import Iterator

from asn1crypto import pem, x509

from kubectl_plugins.cluster.kinds import CRD, SECRET, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import ReadCertificate
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.health.operators.webhooks import admission_webhooks, conversion_webhook
from kubectl_plugins.model.report import Report

Validity = tuple[float, frozenset[str]]  # its end in seconds since the epoch, and the hosts that it is for


def certificate_expiry(assessment: Assessment, report: Report) -> float | None:
    """The first end among their CA bundles, and the serving certificates that we may read."""
    snapshot, kinds = assessment.snapshot, {kind.name: kind for kind in WORKLOADS}
    parts = [component.object for component in report.components]
    workloads = [
        snapshot.list(kinds[part.kind], part.namespace).named(part.name) for part in parts if part.kind in kinds
    ]
    crds = [snapshot.list(CRD, name=name).first for name in sorted(report.crds)]
    ends = []
    for webhook in [*admission_webhooks(assessment), *filter(None, map(conversion_webhook, crds))]:
        if server := webhook.endpoint.leads_to(assessment, workloads):
            authorities = [end for end, _ in _validities(assessment, webhook.entry.text("clientConfig.caBundle"))]
            if authorities:
                ends.append(max(authorities))  # during a rotation it holds the old one too
            ends += _serving_ends(assessment, server, webhook.endpoint)
    return min(ends, default=None)


def _serving_ends(assessment: Assessment, server: Obj, endpoint: Endpoint) -> Iterator[float]:
    for volume in server.parts("spec.template.spec.volumes"):
        if name := volume.text("secret.secretName"):
            probe = ReadCertificate(namespace=server.namespace, path=SECRET.path(server.namespace, name))
            chain = _validities(assessment, assessment.snapshot.probe(probe).first.text("certificate"))
            if chain and f"{endpoint.name}.{endpoint.namespace}.svc" in chain[0][1]:
                yield min(end for end, _ in chain)


def _validities(assessment: Assessment, encoded: str) -> list[Validity]:
    """Nothing if it holds no certificate, which the check of the webhook reports."""

    def parse() -> list[Validity]:
        try:
            blocks = pem.unarmor(base64.b64decode(encoded), multiple=True)
            certificates = [x509.Certificate.load(data) for label, _, data in blocks if label == "CERTIFICATE"]
            return [
                (certificate.not_valid_after.timestamp(), frozenset(certificate.valid_domains))
                for certificate in certificates
            ]
        except (ValueError, TypeError):
            return []

    return assessment.snapshot.derived((certificate_expiry, encoded), [], parse)
