"""op-status --nodes on 5 nodes and on 500, with 30 Pods and 2 disruption budgets for each."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import figure, paired, seconds
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.nodes import budget, create, node, pod
from tests.support.programs import environment, programs
from tests.support.proxy import FaultProxy


def fill(cluster, first):
    """Five nodes, and a namespace whose ten applications are spread over them. One allows no eviction."""
    namespace = f"team-{first}"
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": namespace}})
    create(cluster, "", *(node(f"node-{first + number}") for number in range(5)))
    for app in range(10):
        labels = {"app": f"app-{app}"}
        pods = (pod(f"app-{app}-{number}", f"node-{first + number % 5}", labels) for number in range(15))
        create(cluster, namespace, *pods, budget(f"app-{app}", {"matchLabels": labels}, disruptionsAllowed=min(app, 2)))


def requests(plane, folder):
    queries = []
    with FaultProxy(plane) as proxy:
        proxy.fault = lambda request: queries.append(request.query)
        seconds(
            ["kubectl", "op-status", "--nodes"], environment(KUBECONFIG=str(proxy.kubeconfig(folder))), exit_codes=(3,)
        )
    return sum("continue" not in query for query in queries)


def main():
    with ControlPlane(programs(), context="bench") as plane, tempfile.TemporaryDirectory() as folder:
        cluster, variables = plane.connect(), environment(KUBECONFIG=str(plane.kubeconfig))
        fill(cluster, 0)
        few = requests(plane, Path(folder))
        in_parallel(partial(fill, cluster), range(5, 500, 5), at_once=8)
        figure("requests for 500 nodes, pages aside", requests(plane, Path(folder)), at_most=few)
        ours, theirs = paired(
            partial(seconds, ["kubectl", "op-status", "--nodes"], variables, exit_codes=(3,)),
            partial(seconds, ["kubectl", "get", "pods", "-A", "-o=json"], variables),
            runs=3,
        )
        figure("--nodes", ours, " s")
        figure("over kubectl get pods -A -o json", ours / theirs, at_most=1)
