"""Reasons to think that a resource's operator is still at work, although no workload shows it."""

from __future__ import annotations

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import EVENT, LEASE, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment, last_seen
from kubectl_plugins.health.operators.leader import holding_pod, is_lease_held
from kubectl_plugins.health.operators.webhooks import admission_webhooks
from kubectl_plugins.health.resources.reconcile import status_written_at
from kubectl_plugins.ownership.presence import Presence, is_same_domain, telling_words
from kubectl_plugins.ownership.registrations import api_groups_of
from kubectl_plugins.support.durations import format_duration

_SECONDS_OF_A_FRESH_WRITE = 600.0
_SECONDS_TO_FINALIZE = 600.0  # draining a node or deleting a cloud resource takes minutes


def signs_of_life(snapshot: Snapshot, kind: Kind, resource: Obj, now: float) -> str:
    """`resource` has to come with its managers."""
    written, deleted = status_written_at(resource), resource.time("metadata.deletionTimestamp") or 0.0
    if written > deleted and now - written < _SECONDS_OF_A_FRESH_WRITE:
        return "its status was written just now"
    if is_built_in(kind.group):
        return ""
    for webhook in admission_webhooks(Assessment(snapshot, now)):
        if webhook.entry.text("clientConfig.url") and kind.group in api_groups_of(webhook.entry):
            return f"webhook {webhook.name} for it has a URL"
    for lease in snapshot.list(LEASE):
        if is_lease_held(lease, now) and _is_named_for(lease.name, kind.group):
            return f"{lease.text('spec.holderIdentity')} holds Lease {lease.namespace}/{lease.name}"
    return ""


def _is_named_for(lease_name: str, group: str) -> bool:
    if is_same_domain(lease_name, group) or is_same_domain(lease_name.partition(".")[2], group):
        return True
    return not telling_words(lease_name).isdisjoint(telling_words(group))


def doubt_about_absence(snapshot: Snapshot, presence: Presence, kind: Kind, resource: Obj, now: float) -> str:
    """Why the operator of its finalizers may be there after all."""
    if candidate := presence.candidate_for(kind, resource):
        return f"{candidate} may edit it, and so could be its operator"
    sign = signs_of_life(snapshot, kind, resource, now) or _recent_event(snapshot, resource, now)
    return f"{sign}, so its operator may run outside the cluster" if sign else ""


def _recent_event(snapshot: Snapshot, resource: Obj, now: float) -> str:
    deleted = resource.time("metadata.deletionTimestamp") or now
    about = {"involvedObject.kind": resource.kind, "involvedObject.name": resource.name}
    # The Events of a cluster-scoped object are in the namespace default.
    for event in snapshot.list(EVENT, resource.namespace or "default", fields=about):
        if last_seen(event) > max(deleted, now - _SECONDS_OF_A_FRESH_WRITE):
            return f"something has just reported {event.text('reason')} about it"
    return ""


def too_early_to_tell(began: float | None, now: float) -> str:
    """`began` is when the deletion did."""
    age = max(0.0, now - (began or now))
    if age >= _SECONDS_TO_FINALIZE:
        return ""
    return f"its deletion began only {format_duration(age)} ago, and an operator outside the cluster may be at work"


def leases_held_outside(snapshot: Snapshot, now: float) -> list[Obj]:
    leases = (lease for lease in snapshot.list(LEASE) if not lease.namespace.startswith(("kube-", "openshift-")))
    held = [lease for lease in leases if is_lease_held(lease, now)]
    pods = list(snapshot.list(POD, metadata_only=True)) if held else []
    return [lease for lease in held if not holding_pod(lease, pods)]
