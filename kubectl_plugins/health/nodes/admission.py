"""Which webhooks stand between a Pod and its start, and those that would keep themselves from starting."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import DAEMON_SET, NAMESPACE, POD, SERVICE_ACCOUNT, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import WEBHOOK_DEADLOCK
from kubectl_plugins.health.nodes.evictions import controller_of
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.health.operators.pods import has_ended
from kubectl_plugins.health.operators.webhooks import Webhook, admission_webhooks
from kubectl_plugins.model.finding import Finding

_NETWORK_PLUGINS_FOLDERS = ("/cni/net.d", "/cni/bin")


class PodRequest(NamedTuple):
    """One that the cluster makes about a Pod."""

    words: str
    operation: str
    kind: Kind
    subresource: str = ""
    is_of_the_pod: bool = False  # so it has the Pod's labels


CREATION = PodRequest("the creation of", "CREATE", POD, is_of_the_pod=True)
EVICTION = PodRequest("the eviction of", "CREATE", POD, "eviction")
_ON_THE_WAY_UP = (
    CREATION,
    PodRequest("the scheduling of", "CREATE", POD, "binding"),
    PodRequest("the token of", "CREATE", SERVICE_ACCOUNT, "token"),
    PodRequest("the status of", "UPDATE", POD, "status", is_of_the_pod=True),
)


class _Block(NamedTuple):
    webhook: Webhook
    request: PodRequest
    pod: Obj

    def __str__(self) -> str:
        return f"{self.webhook.title} intercepts {self.request.words} Pod {self.pod.namespace}/{self.pod.name}"


class Admission:
    def __init__(self, assessment: Assessment) -> None:
        self._assessment = assessment
        self.webhooks = admission_webhooks(assessment)

    def servers_of(self, webhook: Webhook) -> list[Obj]:
        endpoint = webhook.endpoint
        labels = endpoint.service(self._assessment).first.table("spec.selector") if endpoint.name else {}
        selector = Selector.from_object(Obj(matchLabels=labels))
        pods = self._assessment.snapshot.list(POD, endpoint.namespace, labels=selector) if labels else ()
        return [pod for pod in pods if not (pod.deleting or has_ended(pod))]

    def taking(self, request: PodRequest) -> list[Webhook]:
        """By their rules alone."""
        return [each for each in self.webhooks if each.intercepts(request.operation, request.kind, request.subresource)]

    def is_called(self, webhook: Webhook, request: PodRequest, pod: Obj) -> bool:
        """For one that is `taking` such requests. Not if a condition of its cannot be evaluated."""
        place = {"name": pod.name, "namespace": pod.namespace}
        subject = pod if request.is_of_the_pod else Obj(kind=request.subresource.title(), metadata=place)
        is_needed = request.kind != SERVICE_ACCOUNT or _mounts_a_token(pod)
        is_seen = (
            not webhook.entry.part("namespaceSelector")
            or self._assessment.snapshot.list(NAMESPACE, metadata_only=True).seen
        )
        is_selected = is_needed and is_seen and webhook.may_select(self._assessment.snapshot, subject)
        return is_selected and _meets_conditions(webhook, request, pod, subject)

    def deadlocks(self, pods: Sequence[Obj]) -> Iterator[Finding]:
        """Each once. `pods` are all of the cluster's."""
        reported: set[Endpoint] = set()
        for endpoint in self._servers:
            if endpoint not in reported and (cycle := self._cycle([endpoint])):
                reported.update(block.webhook.endpoint for block in cycle)
                whose = "which serves it" if len(cycle) == 1 else "so that each waits for another's Pods"
                yield self._finding(cycle[0], f"{', and '.join(map(str, cycle))}, {whose}")
        plugins = [pod for pod in pods if _is_network_plugin(pod)] if self._closed else []
        for one in {controller_of(pod).text("uid"): pod for pod in plugins}.values():
            for block in self._blocks(one):
                servers = self._servers[block.webhook.endpoint]
                if block.webhook.endpoint not in reported and not any(pod.at("spec.hostNetwork") for pod in servers):
                    reported.add(block.webhook.endpoint)
                    yield self._finding(block, f"{block}, the network plugin that its own Pods need")

    @cached_property
    def _closed(self) -> list[tuple[Webhook, PodRequest]]:
        taking = ((webhook, request) for request in _ON_THE_WAY_UP for webhook in self.taking(request))
        return [
            (webhook, request) for webhook, request in taking if not webhook.is_ignored and self.servers_of(webhook)
        ]

    @cached_property
    def _servers(self) -> dict[Endpoint, list[Obj]]:
        return {webhook.endpoint: self.servers_of(webhook) for webhook, _ in self._closed}

    def _blocks(self, pod: Obj) -> Iterator[_Block]:
        for webhook, request in self._closed:
            if self.is_called(webhook, request, pod):
                yield _Block(webhook, request, pod)

    def _cycle(self, path: list[Endpoint]) -> list[_Block]:
        """From the last of these back to the first. A single server that can start would break it."""
        first, *others = self._servers[path[-1]]
        for block in self._blocks(first):
            if not all(self.is_called(block.webhook, block.request, pod) for pod in others):
                continue
            if (endpoint := block.webhook.endpoint) == path[0]:
                return [block]
            if endpoint not in path and (rest := self._cycle([*path, endpoint])):
                return [block, *rest]
        return []

    def _finding(self, block: _Block, why: str) -> Finding:
        webhook, namespace = block.webhook, block.pod.namespace
        selector = webhook.entry.part("namespaceSelector")
        exception = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [namespace]}
        selector["matchExpressions"] = [*selector.parts("matchExpressions"), exception]
        patch = json.dumps({"webhooks": [{"name": webhook.name, "namespaceSelector": selector}]})
        return WEBHOOK_DEADLOCK.at(
            webhook.owner,
            f"a cold start would deadlock: {why}",
            advice=f"It fails closed. Have it leave namespace {namespace} unchecked, in its chart's values too:",
            fix=self._assessment.origin.kubectl("patch", webhook.owner.kind.lower(), webhook.owner.name, "-p", patch),
        )


def _mounts_a_token(pod: Obj) -> bool:
    sources = (source for volume in pod.parts("spec.volumes") for source in volume.parts("projected.sources"))
    return any("serviceAccountToken" in source for source in sources)


def _is_network_plugin(pod: Obj) -> bool:
    if pod.at("spec.hostNetwork") is not True or controller_of(pod).kind != DAEMON_SET.name:
        return False
    paths = (volume.text("hostPath.path").rstrip("/") for volume in pod.parts("spec.volumes"))
    return any(path.endswith(_NETWORK_PLUGINS_FOLDERS) for path in paths)


def _meets_conditions(webhook: Webhook, request: PodRequest, pod: Obj, subject: Obj) -> bool:
    if not (conditions := webhook.entry.parts("matchConditions")):
        return True
    from kubectl_plugins.support.cel import CelError, evaluate

    resource = {"group": "", "version": "v1", "resource": request.kind.plural}
    about = {"operation": request.operation, "namespace": pod.namespace, "name": pod.name, "resource": resource}
    about |= {"subResource": request.subresource, "kind": {"group": "", "version": "v1", "kind": subject.kind}}
    variables = {"object": subject, "request": about | {"userInfo": _sender(request, pod), "dryRun": False}}
    try:
        return all(evaluate(condition.text("expression"), variables) for condition in conditions)
    except CelError:
        return False


def _sender(request: PodRequest, pod: Obj) -> dict[str, object]:
    if request is CREATION and controller_of(pod).text("apiVersion") in ("apps/v1", "batch/v1"):
        name = {"DaemonSet": "daemon-set"}.get(kind := controller_of(pod).kind, kind.lower())
        groups = ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"]
        return {"username": f"system:serviceaccount:kube-system:{name}-controller", "groups": groups}
    if request.subresource == "binding":
        return {"username": "system:kube-scheduler", "groups": ["system:authenticated"]}
    if request.subresource in ("token", "status"):
        return {
            "username": f"system:node:{pod.text('spec.nodeName')}",
            "groups": ["system:nodes", "system:authenticated"],
        }
    return {}
