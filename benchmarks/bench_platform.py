"""The daily commands on a platform of eight operators, as ratios to `kubectl get ns`.

It builds one on a cluster with a real node. KUBECTL_OP_BENCH_CLUSTER names the kubeconfig of another to measure, which
it only reads.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import harness
from benchmarks.harness import chain_length, figure, paired, peak_megabytes, seconds
from kubectl_plugins import connect, explain, list_operators
from tests.support.charts import HelmUser, controller, crd
from tests.support.keeper import IMAGE, Keeper, build
from tests.support.programs import ROOT, environment
from tests.support.proxy import Relay

OPERATORS = 8
FIELDS = (1500, 500, 150, 100, 50, 30, 20, 20, 10, 10, 10, 10, 10, 10)  # of each CRD, at 400 bytes: 8 MB for all
PANICS = 13  # a size at which the controller does
LOG_LINE = {"level": "info", "msg": "Reconciling", "controller": "thing", "reconcileID": "0" * 36, "took": "1ms" * 40}


def definitions(group):
    for index, count in enumerate(FIELDS):
        definition = crd(group)
        if index:
            definition["metadata"]["name"] = f"part{index}s.{group}"
            definition["spec"]["names"] = {"kind": f"Part{index}", "plural": f"part{index}s"}
        fields = {f"field{i}": {"type": "string", "description": f"What field {i} sets. " * 18} for i in range(count)}
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] |= fields
        yield definition


def install(user):
    """A release whose chart has the CRDs, and whose real controller starts with a full log."""
    keeper = Keeper(user, "controller-runtime")
    user.kubectl("create", "namespace", user.namespace, check=True)
    account, *_, deployment = controller(user.group)
    pod, script = deployment["spec"]["template"]["spec"], f"yes '{json.dumps(LOG_LINE)}' | head -n 1000; exec /keeper"
    account["metadata"], pod["serviceAccountName"] = {"name": keeper.role}, keeper.role
    variables = [{"name": "GROUP", "value": user.group}]
    pod["containers"] = [{"name": "manager", "image": IMAGE, "command": ["sh", "-c", script], "env": variables}]
    keeper.grant(resources=["*"])
    user.helm("install", "keeper", user.chart([*definitions(user.group), account, deployment]), "--wait")


def grow(users, count):
    """To that many resources, of which every other one is broken."""
    for index in range(count):
        user, size = users[index % len(users)], PANICS if index % 2 else 1
        head = {"apiVersion": f"{user.group}/v1", "kind": "Thing"}
        user.apply(head | {"metadata": {"name": f"thing-{index}"}, "spec": {"size": size}})
    time.sleep(15)  # until their errors have recurred


def questions(cluster):
    """A resource whose cause lies elsewhere, another broken one, a healthy one, and the largest operator."""
    found = list_operators(cluster, all_namespaces=True)
    largest = max(found, key=lambda report: len(report.components))
    broken = [each for each in found.resources if each.state == "Stuck"]
    broken.sort(key=lambda each: not each.findings[0].root)
    for operand in (*broken[:1], *broken[-1:], next(each for each in found.resources if each.state == "Ready")):
        ref, group = operand.object, operand.api_version.partition("/")[0]
        yield (f"{ref.kind.lower()}.{group}/{ref.name}", "-n", ref.namespace or "default"), 10
    yield (largest.name, "-n", largest.namespace), 10
    yield from ((("-A", "--operands"), 20), (("-A",), 20))


def round_trips(kubeconfig, ask, delay=0.5):
    cluster, starts = connect(kubeconfig=kubeconfig), []
    send = cluster.transport.send

    def slowly(*arguments, **options):
        starts.append(time.monotonic())
        time.sleep(delay)
        return send(*arguments, **options)

    cluster.transport.send = slowly
    ask(cluster)
    return chain_length(starts, delay)


def measure(kubeconfig):
    """Returns the time and the memory of the listing."""
    env, asked = environment(kubeconfig), dict(questions(connect(kubeconfig=kubeconfig)))
    commands = [["kubectl", "get", "ns"], *(["kubectl-op_status", *words] for words in asked)]
    yardstick, *times = paired(*(lambda w=w: seconds(w, env, exit_codes=(0, 3)) for w in commands), runs=9)
    figure("kubectl get ns", yardstick * 1000, " ms")
    for (words, target), took in zip(asked.items(), times, strict=True):
        figure(f"op-status {' '.join(words)} ({took:.2f} s)", took / yardstick, "x", at_most=target)
    target, _, place = next(iter(asked))
    figure(
        "round trips of TYPE/NAME", round_trips(kubeconfig, lambda c: explain(c, target, namespace=place)), at_most=6
    )
    figure("those of -A", round_trips(kubeconfig, lambda c: list_operators(c, all_namespaces=True)), at_most=8)
    wide(kubeconfig, env, list(asked))
    return times[-1], peak_megabytes(commands[-1], env)


def wide(kubeconfig, env, asked):
    """Through kubectl, which adds its own start, and also from 50 ms away if the server is on loopback."""
    resource, *_, operator, _, listing = asked
    lines = [("op-status", *resource), ("op-status", *operator), ("op-status", *listing)]
    lines.append(("op-uninstall", *operator, "--dry-run"))
    address = urlsplit(connect(kubeconfig=kubeconfig).connection.server)
    for latency in (0, 50) if address.hostname == "127.0.0.1" else (0,):
        with Relay(address.port, latency / 1000) as relay:
            server = [f"--server=https://127.0.0.1:{relay.port}"] if latency else []
            commands = [["kubectl", *line, *server] for line in (("get", "ns"), *lines)]
            commands.append(["kubectl", "__complete", "op-status", *server, *operator[1:], ""])
            yardstick, *times = paired(*(lambda w=w: seconds(w, env, exit_codes=(0, 3)) for w in commands), runs=3)
        for line, took in zip((*lines, ("completion",)), times, strict=True):
            figure(f"at {latency} ms, kubectl {' '.join(line)} ({took:.2f} s)", took / yardstick, "x")


def on_a_new_platform(kubeconfig, folder):
    tools = [f"{shutil.which('busybox')}=/bin/{name}" for name in ("sh", "yes", "head")]
    subprocess.run([os.environ["KUBECTL_OP_TEST_PUSH"], IMAGE, f"{build(folder)}=/keeper", *tools], check=True)
    users = [HelmUser(kubeconfig, f"team-{index}", Path(tempfile.mkdtemp(dir=folder))) for index in range(OPERATORS)]
    for user in users:
        install(user)
    grow(users, 10)
    small = measure(kubeconfig)
    grow(users, 100)
    for what, before, after in zip(("time", "memory"), small, measure(kubeconfig), strict=True):
        figure(f"{what} of -A with ten times the resources", after / before, "x", at_most=10)


def main():
    if kubeconfig := os.environ.get("KUBECTL_OP_BENCH_CLUSTER"):
        measure(kubeconfig)
    elif kubeconfig := os.environ.get("KUBECTL_OP_TEST_CLUSTER"):
        with tempfile.TemporaryDirectory() as folder:
            on_a_new_platform(kubeconfig, Path(folder))
    elif subprocess.run([ROOT / "tests/node/with-cluster", sys.executable, "-m", "benchmarks", "platform"]).returncode:
        harness.missed.append("platform")
