"""Which of the API server's admission steps refused a write, by the words of its refusal."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.health.codes import PODS_REFUSED
from kubectl_plugins.model.report import Finding


class Refusal(NamedTuple):
    by: str
    advice: str
    fix: str


def refusal_in(origin: Origin, namespace: str, error: str) -> Refusal | None:
    """None if it names no admission step, as when RBAC refuses."""
    if policy := re.search(r"ValidatingAdmissionPolicy '([^']+)'", error):
        fix = origin.kubectl("describe", "validatingadmissionpolicy", policy[1])
        return Refusal(f"admission policy {policy[1]}", "Exempt the operator from that policy, or make it comply", fix)
    webhooks = origin.kubectl("get", "validatingwebhookconfigurations,mutatingwebhookconfigurations")
    if webhook := re.search(r'admission webhook "([^"]+)" denied', error):
        return Refusal(
            f"admission webhook {webhook[1]}",
            "Exempt the operator from that webhook's policy, or make it comply",
            webhooks,
        )
    if webhook := re.search(r'failed calling webhook "([^"]+)"', error):
        return Refusal(f"admission webhook {webhook[1]}, which is down,", "Repair that webhook, or remove it", webhooks)
    if quota := re.search(r"(?:exceeded|failed) quota: ([a-z0-9.-]+)", error):
        fix = origin.kubectl("describe", "resourcequota", quota[1], namespace=namespace)
        return Refusal(
            f"ResourceQuota {quota[1]}", "Raise the quota, or set the requests and limits that it demands", fix
        )
    if "violates PodSecurity" in error:
        fix = origin.kubectl("get", "namespace", namespace, "--show-labels")
        return Refusal("Pod Security", f"Relax the pod-security labels of namespace {namespace}, or use another", fix)
    return None


def pods_refused(origin: Origin, owner: Obj, error: str) -> Finding:
    describe = origin.kubectl("describe", owner.kind.lower(), owner.name, namespace=owner.namespace)
    unknown = Refusal("the API server", "Change the policy that refuses them, or the Pods' settings", describe)
    refusal = refusal_in(origin, owner.namespace, error) or unknown
    message = f"{refusal.by} refuses the Pods of {owner.kind} {owner.name}"
    return PODS_REFUSED.at(owner, message, evidence=error, advice=f"{refusal.advice}:", fix=refusal.fix)
