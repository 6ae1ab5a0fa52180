"""Writes Pod status on a test cluster that has real controllers and no node. The image's name decides what."""

import base64
import json
import time

from kubectl_plugins.cluster.kinds import POD, Kind
from kubectl_plugins.cluster.watching import LiveView
from kubectl_plugins.errors import ApiError
from kubectl_plugins.files import read_documents
from tests.support.programs import ROOT

SECRET, CONFIG_MAP = Kind("v1", "Secret", "secrets"), Kind("v1", "ConfigMap", "configmaps")


def run(cluster, stopped):
    first_seen, settled = {}, set()
    with LiveView(cluster) as view:
        while not stopped.wait(0.3):
            for pod in view.judge(lambda snapshot: snapshot.list(POD)) or ():
                if pod.uid in settled or time.monotonic() - first_seen.setdefault(pod.uid, time.monotonic()) < 1:
                    continue
                try:
                    status = _status(cluster, pod)
                    may_change = "ConfigError" in json.dumps(status)
                    if not (may_change and pod.at("status.containerStatuses")):
                        cluster.request("PATCH", POD.path(pod.namespace, pod.name) + "/status", body={"status": status})
                except ApiError:
                    may_change = False  # the pod is gone
                if not may_change:
                    settled.add(pod.uid)


def _status(cluster, pod):
    if pod.at("spec.nodeSelector.disk"):
        message = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        return {"phase": "Pending", "conditions": [condition]}
    if "job-name" in pod.labels and pod.parts("spec.initContainers"):
        return _unpack(cluster, pod)
    container = pod.parts("spec.containers")[0]
    image, env = container["image"], container.parts("env")
    if "no-such-image" in image:
        return _pod("Pending", _cannot_pull(container))
    for name in filter(None, (entry.text("valueFrom.secretKeyRef.name") for entry in env)):
        if not cluster.get(SECRET, name, pod.namespace):
            return _pod("Pending", _waiting(container, "CreateContainerConfigError", f'secret "{name}" not found'))
    if "/crasher" in image and not any(entry["name"] == "MODE" for entry in env):
        return _crashing(container, {"exitCode": 2, "reason": "Error"})
    if "/hog" in image and not container.at("resources.limits.memory"):
        return _crashing(container, {"exitCode": 137, "reason": "OOMKilled"})
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return _pod("Running", _container(container, {"running": {"startedAt": now}}) | {"ready": True})


def _unpack(cluster, pod):
    """An unpack Job's pod copies a bundle's manifests into the ConfigMap of its name."""
    puller = pod.parts("spec.initContainers")[-1]
    if "no-such-image" in puller["image"]:
        return {"phase": "Pending", "initContainerStatuses": [_cannot_pull(puller)]}
    catalog = read_documents(ROOT / "tests" / "data" / "catalog" / "more.json")
    bundle = next(entry for entry in catalog if entry.get("image") == puller["image"])
    files = [each["value"]["data"] for each in bundle["properties"] if each["type"] == "olm.bundle.object"]
    data = {f"{index}.json": base64.b64decode(content).decode() for index, content in enumerate(files)}
    cluster.request("PATCH", CONFIG_MAP.path(pod.namespace, pod.labels["job-name"]), body={"data": data})
    return {"phase": "Succeeded"}


def _container(container, state):
    identity = {"name": container["name"], "image": container["image"], "imageID": ""}
    return identity | {"ready": False, "restartCount": 0, "state": {"waiting": None} | state}


def _waiting(container, reason, message):
    return _container(container, {"waiting": {"reason": reason, "message": message}})


def _cannot_pull(container):
    return _waiting(container, "ImagePullBackOff", f'Back-off pulling image "{container["image"]}"')


def _crashing(container, end):
    status = _waiting(container, "CrashLoopBackOff", "back-off 40s restarting failed container")
    return _pod("Running", status | {"restartCount": 3, "lastState": {"terminated": end}})


def _pod(phase, container):
    conditions = [{"type": type_, "status": str(container["ready"])} for type_ in ("Ready", "ContainersReady")]
    return {"phase": phase, "conditions": conditions, "containerStatuses": [container]}
