"""What a namespace holds, and so what deleting it would take. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    CRON_JOB,
    ENDPOINT_SLICE,
    JOB,
    LEASE,
    POD,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.cluster.snapshot import Snapshot

_ENDPOINTS = Kind("v1", "Endpoints", "endpoints")
USUAL_CONTENTS = (CONFIG_MAP, SECRET, VOLUME_CLAIM, *WORKLOADS, SERVICE, POD, JOB, CRON_JOB)
_MADE_AGAIN = (_ENDPOINTS, ENDPOINT_SLICE, LEASE)
_IN_EVERY_NAMESPACE = {
    *((CONFIG_MAP.name, name) for name in ("kube-root-ca.crt", "openshift-service-ca.crt")),
    *((SERVICE_ACCOUNT.name, name) for name in ("default", "builder", "deployer")),
    *((ROLE_BINDING.name, f"system:{name}") for name in ("deployers", "image-builders", "image-pullers")),
}


def listings_in(snapshot: Snapshot, namespace: str) -> dict[Kind, Listing]:
    """Of each kind that could hold something that would be missed."""
    kinds = [kind for kind in listable_kinds(snapshot) if kind.namespaced and kind not in _MADE_AGAIN]
    return {kind: snapshot.list(kind, namespace, with_managers=True) for kind in (*USUAL_CONTENTS, *kinds)}


def is_in_every_namespace(item: Obj) -> bool:
    """`item` has to come with its managers, since someone may use one of OpenShift's names elsewhere."""
    is_a_persons = any(entry.text("manager").startswith("kubectl") for entry in item.parts("metadata.managedFields"))
    return (item.kind, item.name) in _IN_EVERY_NAMESPACE and (item.name == "default" or not is_a_persons)
