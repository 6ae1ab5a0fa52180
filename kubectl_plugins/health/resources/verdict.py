"""A custom resource's own verdict, which is the same wherever it is shown."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET, SERVICE, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.resources.reconcile import assess_reconcile, reports_status
from kubectl_plugins.model.report import State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.dependents import first_child_of

_CHILD_KINDS = (DEPLOYMENT, STATEFUL_SET, POD, SERVICE, CONFIG_MAP, SECRET, JOB)


def own_verdict(snapshot: Snapshot, kind: Kind, crd: Obj, resource: Obj) -> Verdict:
    """`resource` has to come with its managers."""
    if resource.deleting:
        return Verdict(State.PROGRESSING, f"being deleted, and held by {listed(resource.texts('metadata.finalizers'))}")
    if resource.part("status"):
        return assess_reconcile(resource, expects_status=True)
    expects_status = reports_status(crd, kind.api_version.rpartition("/")[2]) or any(
        neighbour.part("status") for neighbour in snapshot.list(kind, resource.namespace)
    )
    child = first_child_of(snapshot, resource, _CHILD_KINDS)
    sign = f"it owns {child.kind} {child.name}" if child else ""
    return assess_reconcile(resource, expects_status=expects_status, other_sign=sign)
