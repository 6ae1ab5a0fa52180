"""Whether the API server can call a webhook's Service: first by the objects, then by trying."""

from __future__ import annotations

import base64
import json
import re
import ssl
import time
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

from kubectl_plugins.cluster.kinds import ENDPOINT_SLICE, POD, SERVICE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import CallService
from kubectl_plugins.cluster.queries import Listing, Query
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_INJECTORS = {
    "cert-manager.io/inject-ca-from": "cert-manager's cainjector",
    "cert-manager.io/inject-ca-from-secret": "cert-manager's cainjector",
    "service.beta.openshift.io/inject-cabundle": "OpenShift's service CA",
}
# The proxy shows no client certificate and may name no server, where the API server's own call would.
_PROXY_TURNED_AWAY = re.compile("trying to reach service.*remote error: tls")


class Fault(Enum):
    SERVICE = "its Service is absent, or leads nowhere"
    CERTIFICATE = "it cannot be trusted"
    NOT_INJECTED = "its CA bundle is yet to be filled in"
    CONNECTION = "nothing answers"
    NETWORK = "the API server cannot reach the Pods' network"


class Trouble(NamedTuple):
    fault: Fault
    why: str
    evidence: str = ""


class Endpoint(NamedTuple):
    namespace: str
    name: str
    port: int

    @classmethod
    def of(cls, reference: Obj) -> Endpoint:
        return cls(reference.text("namespace"), reference.text("name"), reference.number("port", 443))

    def service(self, assessment: Assessment) -> Listing:
        services = assessment.snapshot.list(SERVICE, self.namespace)
        return services.narrowed(Query(SERVICE, name=self.name))

    def leads_to(self, assessment: Assessment, workloads: Iterable[Obj]) -> Obj:
        """The workload whose Pods its Service selects."""
        nearby = [workload for workload in workloads if workload.namespace == self.namespace]
        selector = self.service(assessment).first.table("spec.selector").items() if nearby else None
        return next(
            (workload for workload in nearby if selector and selector <= workload.part("spec.template").labels.items()),
            Obj(),
        )

    def is_vacant(self, assessment: Assessment) -> bool:
        """Its Service is absent, or selects no Pod at all."""
        found = self.service(assessment)
        if not (labels := found.first.table("spec.selector")):
            return found.absent
        return assessment.snapshot.list(
            POD, self.namespace, labels=Selector.from_object(Obj(matchLabels=labels))
        ).absent

    def target_port(self, assessment: Assessment) -> object:
        ports = self.service(assessment).first.parts("spec.ports")
        return next((port.get("targetPort") or self.port for port in ports if port.get("port") == self.port), None)

    def selector_advice(self, assessment: Assessment, workloads: Sequence[Obj]) -> tuple[str, ShellCommand] | None:
        """If its Service selects none of the workloads. There is a fix where just one of them may have its port."""
        selector = self.service(assessment).first.table("spec.selector")
        port = self.target_port(assessment)
        nearby = [workload for workload in workloads if workload.namespace == self.namespace]
        if not (selector and port and nearby) or self.leads_to(assessment, nearby):
            return None
        labels = ",".join(map("=".join, selector.items()))
        advice = f"Service {self.name} selects {labels}, which none of the operator's Pods has."
        servers = [workload for workload in nearby if port in declared_ports(workload) or not declared_ports(workload)]
        if len(servers) != 1 or not servers[0].table("spec.selector.matchLabels"):
            return f"{advice} Correct that, or restore the workload that had those labels.", NO_COMMAND
        patch = [{"op": "replace", "path": "/spec/selector", "value": servers[0].table("spec.selector.matchLabels")}]
        words = ("patch", "service", self.name, "--type=json", "-p", json.dumps(patch))
        advice += f" If {servers[0].name} is meant, correct the chart or manifest, and meanwhile:"
        return advice, assessment.origin.kubectl(*words, namespace=self.namespace)

    def trouble_in_objects(self, assessment: Assessment) -> Trouble | None:
        found = self.service(assessment)
        if not assessment.check(found, SERVICE, self.namespace) or found.first.text("spec.type") == "ExternalName":
            return None
        if not found:
            return Trouble(Fault.SERVICE, f"Service {self.name} does not exist")
        if not self.target_port(assessment):
            return Trouble(Fault.SERVICE, f"Service {self.name} has no port {self.port}")
        slices = assessment.snapshot.list(ENDPOINT_SLICE, self.namespace)
        ours = (
            endpoint_slice
            for endpoint_slice in slices
            if endpoint_slice.labels.get("kubernetes.io/service-name") == self.name
        )
        is_ready = any(
            endpoint.at("conditions.ready") is not False
            for endpoint_slice in ours
            if endpoint_slice.parts("ports")
            for endpoint in endpoint_slice.parts("endpoints")
        )
        if assessment.check(slices, ENDPOINT_SLICE, self.namespace) and not is_ready:
            return Trouble(Fault.SERVICE, f"Service {self.name} leads to no ready Pod")
        return None

    def call(self, assessment: Assessment) -> Listing:
        return assessment.probe(CallService(namespace=self.namespace, name=self.name, port=self.port))


def declared_ports(workload: Obj) -> list[object]:
    """Their numbers and names."""
    ports = (port for container in workload.parts("spec.template.spec.containers") for port in container.parts("ports"))
    return [port.get(key) for port in ports for key in ("containerPort", "name")]


def trouble_in_call(error: str) -> Trouble | None:
    """What the API server's words for a failed call mean."""
    if not error or _PROXY_TURNED_AWAY.search(error):
        return None
    if re.search("Address is not allowed|No agent available", error):
        return Trouble(Fault.NETWORK, "the API server cannot reach its Pods' network", error)
    if "remote error: tls" in error:
        return Trouble(Fault.CERTIFICATE, "its server breaks off every TLS handshake", error)
    if re.search("x509|PEM|root certificates", error):
        return Trouble(Fault.CERTIFICATE, "its certificate is not trusted", error)
    if re.search(r'no endpoints|no service port|services? "[^"]*" not found', error):
        return Trouble(Fault.SERVICE, "its Service leads to no ready Pod", error)
    if "could not find the requested resource" in error:
        return Trouble(Fault.CONNECTION, "its server has no such path", error)
    if re.search("HTTP response to HTTPS|not look like a TLS", error):
        return Trouble(Fault.CONNECTION, "its server doesn't speak TLS", error)
    return Trouble(
        Fault.CONNECTION, "its port is closed" if "connection refused" in error else "it gives no answer", error
    )


def trouble_in_ca_bundle(owner: Obj, bundle: str, now: float) -> Trouble | None:
    """`owner` is the webhook configuration or the CRD."""
    if (end := _end_of(bundle)) is None:
        if injector := next((name for key, name in _INJECTORS.items() if key in owner.annotations), None):
            return Trouble(Fault.NOT_INJECTED, f"{injector} has not filled in its CA bundle")
        return Trouble(Fault.CERTIFICATE, "its CA bundle holds no certificate")
    if end < now:
        return Trouble(Fault.CERTIFICATE, f"its CA expired on {time.strftime('%Y-%m-%d', time.gmtime(end))}")
    return None


@lru_cache(maxsize=256)  # an operator's webhooks share one
def _end_of(bundle: str) -> float | None:
    """When the last of its certificates expires. None if it has none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(cadata=base64.b64decode(bundle).decode("ascii", "ignore"))
    except (ValueError, ssl.SSLError):
        return None
    authorities: list[Any] = context.get_ca_certs()
    ends = [ssl.cert_time_to_seconds(authority["notAfter"]) for authority in authorities]
    return max(ends) if len(ends) == context.cert_store_stats()["x509"] else float("inf")  # only a CA's can be read
