"""What to say about a finalizer that isn't finishing."""

from __future__ import annotations

import json

from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.endpoints import trouble_in_call
from kubectl_plugins.health.operators.webhooks import admission_webhooks
from kubectl_plugins.model.codes import FINALIZER_STUCK
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import in_turn


def finalizer_stuck(assessment: Assessment, kind: Kind, item: Obj, *, why: str = "") -> Finding:
    origin, finalizers = assessment.origin, item.texts("metadata.finalizers")
    theirs = operator_finalizers(item)
    message = f"{item.kind} {item.name} is held by the finalizer {listed(theirs or finalizers)}{why}"
    if not theirs:
        fix = origin.kubectl("describe", kind.resource, item.name, namespace=item.namespace)
        return FINALIZER_STUCK.at(
            item, message, advice="That one is the cluster's own. See what it waits for:", fix=fix
        )
    patch = [
        {"op": "test", "path": "/metadata/finalizers", "value": finalizers},
        {
            "op": "replace",
            "path": "/metadata/finalizers",
            "value": [finalizer for finalizer in finalizers if finalizer not in theirs],
        },
    ]
    steps = [
        origin.kubectl(
            "patch", kind.resource, item.name, "--type=json", "-p", json.dumps(patch), namespace=item.namespace
        )
    ]
    advice = "Its controller has to run to finish. If that can't be, this skips the clean-up that it would do"
    if blocking := _dead_webhooks(assessment, kind, item):
        advice += ", after deleting the dead webhook that would refuse the edit"
        steps.insert(0, origin.kubectl("delete", *blocking))
    return FINALIZER_STUCK.at(item, message, advice=f"{advice}:", fix=in_turn(steps))


def _dead_webhooks(assessment: Assessment, kind: Kind, item: Obj) -> list[str]:
    """Removing a finalizer is an update."""
    aside = Assessment(assessment.snapshot, assessment.now)
    webhooks = (
        webhook
        for webhook in admission_webhooks(aside)
        if webhook.intercepts("UPDATE", kind) and webhook.endpoint.name and not webhook.is_ignored
        if webhook.may_select(assessment.snapshot, item)
    )
    dead = (
        webhook
        for webhook in webhooks
        if webhook.endpoint.trouble_in_objects(aside)
        or trouble_in_call(webhook.endpoint.call(aside).first.text("error"))
    )
    return list(dict.fromkeys(f"{webhook.owner.kind.lower()}/{webhook.owner.name}" for webhook in dead))
