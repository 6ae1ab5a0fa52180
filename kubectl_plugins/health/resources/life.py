"""Signs that a resource's operator runs where no workload shows it, as under op-dev."""

from __future__ import annotations

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import LEASE, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.leader import holding_pod, is_lease_held
from kubectl_plugins.health.operators.webhooks import admission_webhooks
from kubectl_plugins.health.resources.reconcile import status_written_at
from kubectl_plugins.ownership.presence import is_same_domain
from kubectl_plugins.ownership.registrations import api_groups_of

_SECONDS_OF_A_FRESH_WRITE = 60.0


def signs_of_life(snapshot: Snapshot, kind: Kind, resource: Obj, now: float) -> str:
    written, deleted = status_written_at(resource), resource.time("metadata.deletionTimestamp") or 0.0
    if written > deleted and now - written < _SECONDS_OF_A_FRESH_WRITE:
        return "its status was written just now"
    for webhook in admission_webhooks(Assessment(snapshot, now)):
        if (
            webhook.entry.text("clientConfig.url")
            and kind.group in api_groups_of(webhook.entry)
            and not is_built_in(kind.group)
        ):
            return f"webhook {webhook.name} for it has a URL"
    for lease in leases_held_outside(snapshot, now):
        if is_same_domain(lease.name, kind.group) or is_same_domain(lease.name.partition(".")[2], kind.group):
            return f"{lease.text('spec.holderIdentity')} holds Lease {lease.namespace}/{lease.name}"
    return ""


def leases_held_outside(snapshot: Snapshot, now: float) -> list[Obj]:
    leases = (lease for lease in snapshot.list(LEASE) if not lease.namespace.startswith(("kube-", "openshift-")))
    held = [lease for lease in leases if is_lease_held(lease, now)]
    pods = list(snapshot.list(POD, metadata_only=True)) if held else []
    return [lease for lease in held if not holding_pod(lease, pods)]
