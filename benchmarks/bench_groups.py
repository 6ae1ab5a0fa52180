"""op-groups on a real API server that holds what the real OLM makes of global operators, multiplied."""

import json

from benchmarks.harness import figure, paired, peak_megabytes, seconds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from kubectl_plugins.engines.olm.api.kinds import CSV
from tests.support.groups import GLOBAL, WIDGET, find, namespace, state
from tests.support.olm import Stage
from tests.support.programs import environment, programs
from tests.support.replay import put

OPERATORS = 5
CSV_BYTES = 20_000
BUILT_IN = ["default", "kube-system", "kube-public", "kube-node-lease"]


def as_operator(item, number):
    """A recorded object of widget's, as that of another operator, with a CSV as large as real ones."""
    text = json.dumps(item).replace("widget", f"widget{number}").replace("Widget", f"Widget{number}")
    renamed = Obj(json.loads(text.replace(item.uid, f"{item.uid}-{number}")))
    if item.kind == CSV.name:
        renamed["metadata"]["annotations"]["alm-examples"] = prose(2_000)
        renamed["spec"]["description"] = prose(CSV_BYTES - len(json.dumps(renamed)))
    return renamed


def prose(length):
    return " ".join(f"word{number}" for number in range(length))[:length]


def copy_into(cluster, names):
    copies = [as_operator(find(state(GLOBAL), CSV.name, WIDGET, "late"), number) for number in range(OPERATORS)]

    def fill(name):
        for copy in copies:
            put(cluster, copy | {"metadata": copy["metadata"] | {"namespace": name}})

    in_parallel(fill, names)


def grow(cluster, numbers):
    names = [f"tenant-{number}" for number in numbers]
    in_parallel(lambda name: put(cluster, namespace(name)), names)
    copy_into(cluster, names)


def main():
    with ControlPlane(programs(), context="bench") as plane:
        cluster, env, kubectl = plane.connect(), environment(plane.kubeconfig), programs()["kubectl"]
        recorded = [i for i in state(GLOBAL) if i.kind != "Event" and "olm.copiedFrom" not in i.labels]
        its = [item for item in recorded if "widget" in item.name]
        Stage(plane).settle(
            [
                *(item for item in recorded if item not in its),
                *(as_operator(i, n) for n in range(OPERATORS) for i in its),
            ]
        )
        present = [*BUILT_IN, "olm", "operators", "late"]
        copy_into(cluster, present)

        def timed(*words):
            return lambda: seconds([kubectl, *words], env)

        check = timed("op-groups", "check", "-A")  # it has to exit 0, so every copy and right was found
        grow(cluster, range(len(present), 100))
        (tenth,) = paired(check, runs=5)
        grow(cluster, range(100, 1000))
        full, listing = paired(check, timed("get", "csv", "-A", "-o", "name"), runs=3)
        figure("check -A with 5,000 copies", full, " s")
        figure("kubectl get csv -A -o name", listing, " s")
        figure("check -A, over kubectl", full / listing, at_most=0.5)
        figure("check -A, over a tenth of the size", full / tenth, at_most=12)
        figure("check -A's peak memory", peak_megabytes([kubectl, "op-groups", "check", "-A"], env), " MB", at_most=150)
