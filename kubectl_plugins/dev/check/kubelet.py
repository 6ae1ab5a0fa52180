"""Stands in for the kubelet and a storage driver, so that an operator gets past waiting for them. Nothing runs."""

from __future__ import annotations

import contextlib
import itertools
import queue
import time
from collections.abc import Iterator
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import JOB, POD, STORAGE_CLASS, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.recording import Sighting, record
from kubectl_plugins.cluster.threads import in_background
from kubectl_plugins.support.cancellation import Cancellation
from kubectl_plugins.support.durations import format_time
from kubectl_plugins.support.errors import Error

# Multicast addresses for documentation. Connecting to one fails at once; loopback would reach the user's own servers.
_ADDRESSES = [f"233.252.0.{host}" for host in range(1, 255)]
_WORKERS = 3
_STORAGE = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "kubectl-op/none",
    "allowVolumeExpansion": True,
}


@contextlib.contextmanager
def standing_in(cluster: Cluster) -> Iterator[None]:
    cancellation, addresses = Cancellation(), itertools.cycle(_ADDRESSES)
    cluster = cluster.cancelled_by(cancellation)
    sightings: queue.SimpleQueue[Sighting | None] = queue.SimpleQueue()

    def follow() -> None:
        with contextlib.suppress(Error, KeyboardInterrupt):
            record(cluster, [Query(POD), Query(VOLUME_CLAIM)], float("inf"), sightings.put)

    def work() -> None:
        for _, item, is_gone in iter(sightings.get, None):
            kind = POD if item.kind == POD.name else VOLUME_CLAIM
            status = _pod_status(item, next(addresses)) if kind == POD else _claim_status(item)
            if status and not (is_gone or item.deleting):
                with contextlib.suppress(Error, KeyboardInterrupt):  # it may have gone meanwhile
                    cluster.request("PATCH", f"{kind.path(item.namespace, item.name)}/status", body={"status": status})

    cluster.request("POST", STORAGE_CLASS.path(), body=_STORAGE)
    for job in (follow, *[work] * _WORKERS):
        in_background(job)
    try:
        yield
    finally:
        cancellation.cancel()
        for _ in range(_WORKERS):
            sightings.put(None)


def _pod_status(pod: Obj, address: str) -> dict[str, Any]:
    """A Job's Pod has succeeded, and any other is ready."""
    if pod.text("status.phase") != "Pending" or pod.parts("spec.schedulingGates"):
        return {}
    now = format_time(time.time())
    is_job = any(owner.kind == JOB.name for owner in pod.parts("metadata.ownerReferences"))

    def status_of(container: Obj, has_ended: bool) -> dict[str, Any]:
        ended = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}}
        return {
            "name": container.text("name"),
            "image": container.text("image"),
            "ready": not is_job,
            "started": not has_ended,
            "state": ended if has_ended else {"running": {"startedAt": now}},
        }

    holds = {"PodScheduled": True, "Initialized": True, "ContainersReady": not is_job, "Ready": not is_job}
    return {
        "phase": "Succeeded" if is_job else "Running",
        "podIP": address,
        "startTime": now,
        "conditions": [
            {"type": name, "status": str(value), "lastTransitionTime": now} for name, value in holds.items()
        ],
        "containerStatuses": [status_of(container, is_job) for container in pod.parts("spec.containers")],
        "initContainerStatuses": [
            status_of(container, is_job or container.get("restartPolicy") != "Always")
            for container in pod.parts("spec.initContainers")
        ],
    }


def _claim_status(claim: Obj) -> dict[str, Any]:
    status = {
        "phase": "Bound",
        "accessModes": claim.texts("spec.accessModes"),
        "capacity": claim.part("spec.resources.requests"),
    }
    return {} if contains(claim.part("status"), status) else status
