"""Nodes, Pods and disruption budgets with the statuses that their controllers would write."""

from kubectl_plugins.cluster.kinds import BUDGET, NODE, POD

WEB = {"app": "web"}
KINDS = {kind.name: kind for kind in (BUDGET, NODE, POD)}


def node(name):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}


def pod(name, on, labels=WEB, *, phase="Running", is_ready=True, **metadata):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels, "ownerReferences": [owner], **metadata},
        "spec": {"nodeName": on, "containers": [{"name": "main", "image": "busybox:1"}]},
        "status": {"phase": phase, "conditions": [{"type": "Ready", "status": str(is_ready)}]},
    }


def budget(name, selector={"matchLabels": WEB}, minimum=1, **status):  # noqa: B006
    counts = dict.fromkeys(["currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods"], 0)
    return {
        "apiVersion": BUDGET.api_version,
        "kind": BUDGET.name,
        "metadata": {"name": name},
        "spec": {"selector": selector, "minAvailable": minimum},
        "status": {"observedGeneration": 1, **counts, **status},
    }


def create(cluster, namespace, *objects):
    for item in objects:
        kind = KINDS[item["kind"]]
        made = cluster.request("POST", kind.path(namespace), body=item)
        if kind == NODE:  # the server taints a new one until it is ready
            cluster.request("PATCH", kind.path(name=made.name), body={"spec": {"taints": None}})
        if "status" in item:
            cluster.request("PATCH", f"{kind.path(namespace, made.name)}/status", body={"status": item["status"]})
