"""The writes of an install: namespace, OperatorGroup and Subscription, each only if it is needed."""

from __future__ import annotations

import time

from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm.change import SubscriptionChange
from kubectl_plugins.engines.olm.kinds import OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.preparing import Prepared, check_request, prepare
from kubectl_plugins.engines.olm.subscriptions import is_manual, pin_of
from kubectl_plugins.engines.olm.targets import describe_targets
from kubectl_plugins.plans.installing import create_namespace
from kubectl_plugins.plans.requests import InstallRequest


def install(request: InstallRequest, writer: Writer) -> SubscriptionChange:
    check_request(request)
    prepared = gather(writer.cluster, lambda snapshot: prepare(snapshot, request, time.time()))
    if prepared.create_namespace:
        create_namespace(writer, request.namespace)
    elif prepared.placement.new_group and writer.dry_run == "none":
        # If the server is going to refuse the Subscription, it does so before there is a group to leave behind.
        _subscribe(Writer(writer.cluster, dry_run="server"), prepared)
    if prepared.placement.new_group:
        note = f"the namespace had none; it targets {describe_targets(prepared.placement.targets)}"
        writer.create(OPERATOR_GROUP, prepared.placement.new_group, note)
    return SubscriptionChange(
        name=request.package,
        namespace=request.namespace,
        warnings=prepared.warnings,
        written=_subscribe(writer, prepared),
        goal=prepared.goal,
    )


def _subscribe(writer: Writer, prepared: Prepared) -> Obj:
    present, wanted = prepared.present, prepared.wanted
    terms = _terms(wanted)
    if not present:
        return writer.create(SUBSCRIPTION, wanted, ", ".join(terms))
    if not (patch := merge_patch(present, wanted)):
        return present
    changes = [term for term in terms if term not in _terms(present)]
    changes += ["new config"] if "config" in patch.get("spec", {}) else []
    return writer.patch(SUBSCRIPTION, present, patch, ", ".join(changes))


def _terms(subscription: Obj) -> list[str]:
    approval = f"{'manual' if is_manual(subscription) else 'automatic'} approval"
    return [
        f"channel {subscription.text('spec.channel') or '(default)'}",
        f"catalog {subscription.text('spec.sourceNamespace')}/{subscription.text('spec.source')}",
        f"pinned to {pin}" if (pin := pin_of(subscription)) else approval,
    ]
