"""op-status -A over 25 and 200 operators."""

import json
import re
import tempfile
from pathlib import Path

from benchmarks.harness import figure, paired, seconds
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.olm import Stage
from tests.support.programs import Kubectl, environment, programs
from tests.support.proxy import FaultProxy
from tests.support.recordings import final_state, load


def operators(count, first=0):
    """The recorded states of a healthy operator with a copy in its target, and of a stuck one, renamed."""
    healthy, stuck = final_state(load("group-expands-then-contracts")), final_state(load("stuck-image-pull"))
    yield from (item for item in healthy if item.name in ("olm", "example"))
    for index in range(first, first + count):
        text = json.dumps([item for item in (stuck if index % 5 == 0 else healthy) if _is_its_own(item)])
        text = re.sub(r"demo|team-[ab]|(?i:widget|badimage)", lambda word, index=index: f"{word[0]}{index}x", text)
        yield from json.loads(re.sub(r'"uid": "\w{8}', f'"uid": "{index:08d}', text))


def _is_its_own(item):
    return {item.namespace, item.name} & {"demo", "team-b"} or item.kind == "CustomResourceDefinition"


def main():
    with ControlPlane(programs()) as few, ControlPlane(programs()) as many, tempfile.TemporaryDirectory() as folder:
        requests = []
        for plane, count in ((few, 25), (many, 200)):
            Stage(plane).settle(operators(count))
            with FaultProxy(plane) as proxy:
                rows = Kubectl(proxy.kubeconfig(Path(folder)))("op-status", "-A", "--no-headers").stdout.splitlines()
            assert (len(rows), sum("Ready" in row.split() for row in rows)) == (count, count * 4 // 5), rows[:5]
            requests.append([each for each in proxy.requests if "limit" in each.query and "continue" not in each.query])
        figure("lists for 25 operators", len(requests[0]))
        figure("lists for 200 operators", len(requests[1]), at_most=len(requests[0]))
        lists = (r for r in requests[1] if r.path.endswith("clusterserviceversions") and "Metadata" not in r.accept)
        figure(
            "lists that fetch copies' bodies",
            sum(r.query.get("labelSelector") != ["!olm.copiedFrom"] for r in lists),
            at_most=0,
        )
        command = ["kubectl", "op-status", "-A"]
        small, large = paired(*(lambda p=p: seconds(command, environment(p.kubeconfig)) for p in (few, many)), runs=7)
        figure("200 operators", large, " s")
        figure("200 operators against 25", large / small, "x", at_most=8)
