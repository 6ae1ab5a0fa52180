"""Which of the API server's admission steps refused a write, by the words of its refusal."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import PODS_REFUSED
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.support.quoting import ShellCommand


class Refusal(NamedTuple):
    by: str
    advice: str
    fix: ShellCommand


def refusal_in(origin: Origin, namespace: str, error: str) -> Refusal | None:
    """None if it names no admission step, as when RBAC refuses."""
    reason, by, _ = classify(error)
    webhooks = origin.kubectl("get", "validatingwebhookconfigurations,mutatingwebhookconfigurations")
    if reason is Reason.POLICY_DENIED:
        fix = origin.kubectl("describe", "validatingadmissionpolicy", by)
        return Refusal(f"admission policy {by}", "Exempt the operator from that policy, or make it comply", fix)
    if reason is Reason.WEBHOOK_DENIED:
        advice = "Exempt the operator from that webhook's policy, or make it comply"
        return Refusal(f"admission webhook {by}", advice, webhooks)
    if reason is Reason.WEBHOOK_FAILED:
        return Refusal(f"admission webhook {by}, which is down,", "Repair that webhook, or remove it", webhooks)
    if reason is Reason.QUOTA_EXCEEDED:
        fix = origin.kubectl("describe", "resourcequota", by, namespace=namespace)
        return Refusal(f"ResourceQuota {by}", "Raise the quota, or set the requests and limits that it demands", fix)
    if reason is Reason.POD_SECURITY:
        fix = origin.kubectl("get", "namespace", namespace, "--show-labels")
        return Refusal("Pod Security", f"Relax the pod-security labels of namespace {namespace}, or use another", fix)
    return None


def last_refusal(assessment: Assessment, owner: Obj) -> str:
    """Only a Deployment has a condition for that. It counts until a Pod is made."""
    events = (
        event
        for event in assessment.events_about(owner)
        if event.text("reason") in ("FailedCreate", "SuccessfulCreate")
    )
    last = next(events, Obj())
    return last.text("message") if last.text("reason") == "FailedCreate" else ""


def pods_refused(origin: Origin, owner: Obj, error: str) -> Finding:
    describe = origin.kubectl("describe", owner.kind.lower(), owner.name, namespace=owner.namespace)
    unknown = Refusal("the API server", "Change the policy that refuses them, or the Pods' settings", describe)
    refusal = refusal_in(origin, owner.namespace, error) or unknown
    message = f"{refusal.by} refuses the Pods of {owner.kind} {owner.name}"
    return PODS_REFUSED.at(owner, message, evidence=error, advice=f"{refusal.advice}:", fix=refusal.fix)
