"""One operator with six CRDs, on a small cluster and on one of production size."""

import base64
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import figure, paired, peak_megabytes, round_trips, seconds
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.charts import crd
from tests.support.olm import WIDGET, Stage, edited
from tests.support.programs import Kubectl, environment, programs
from tests.support.proxy import FaultProxy
from tests.support.recordings import final_state, load
from tests.support.replay import eventually

STATUS, INSTALL = ("op-status", "widget", "-n=demo"), ("op-install", "widget", "-n=demo", "--wait")
UNINSTALL = ("op-uninstall", "widget", "-n=demo", "--delete-operands", "--finalizers=run", "--yes", "--timeout=10m")


def create(cluster, kind, bodies):
    head = {"apiVersion": kind.api_version, "kind": kind.name}
    in_parallel(lambda body: cluster.request("POST", kind.path(Obj(body).namespace), body=head | body), bodies)


def named(prefix, count, metadata=None, **body):
    return (
        {"metadata": {"name": f"{prefix}-{i}", "namespace": "demo", **(metadata or {})}, **body} for i in range(count)
    )


def large_crd(index):
    """Of 170 KB, as with a Pod template in its schema."""
    definition = crd(f"group{index}.example.com")
    fields = {f"field{i}": {"type": "string", "description": f"What field {i} sets. " * 30} for i in range(270)}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] = fields
    return definition


def install_widget(plane):
    objects = final_state(load("install-succeeds"))
    (csv,) = (each for each in objects if each.kind == "ClusterServiceVersion")
    more = [{"name": f"things.group{i}.example.com", "kind": "Thing", "version": "v1"} for i in range(5)]
    owned = {"owned": [*csv.parts("spec.customresourcedefinitions.owned"), *more]}
    stage = Stage(plane)
    stage.settle(edited(objects, csv.kind, csv.name, {"spec": {"customresourcedefinitions": owned}}))
    stage.offer("demo", "widget")
    create(stage.cluster, kinds.CRD, map(large_crd, range(5)))


def grow(cluster):
    for index in range(5, 300):
        create(cluster, kinds.CRD, [large_crd(index)])
    about = {"kind": "Pod", "name": "another", "namespace": "demo"}
    create(
        cluster,
        kinds.EVENT,
        named("event", 5000, type="Warning", reason="BackOff", message="m" * 100, involvedObject=about),
    )
    create(cluster, kinds.SECRET, named("secret", 3000, data={"key": base64.b64encode(b"x" * 2000).decode()}))
    reference = {"apiGroup": kinds.ROLE.group, "kind": "ClusterRole", "name": "view"}
    create(
        cluster, kinds.ROLE_BINDING, named("binding", 3000, roleRef=reference, subjects=[{"kind": "User", "name": "u"}])
    )


def count_round_trips(small, large, folder):
    for size, plane in (("small", small), ("production size", large)):
        with FaultProxy(plane) as proxy:
            for words, most in ((STATUS, 5), (INSTALL, 8)):
                run = partial(Kubectl(proxy.kubeconfig(folder)), *words, check=True)
                figure(f"round trips of {words[0]}, {size}", round_trips(proxy, run), at_most=most)


def deleting(plane, folder):
    with FaultProxy(plane) as proxy:
        kubectl = Kubectl(proxy.kubeconfig(folder))
        figure(
            "round trips to delete 3,000 operands",
            round_trips(proxy, lambda: kubectl(*UNINSTALL, cwd=folder, timeout=900, check=True), 0.4),
            at_most=250,
        )


def cpu_while_finalizing(count, folder):
    """An operator finishes 50 finalizers a second."""
    with ControlPlane(programs()) as plane:
        install_widget(plane)
        cluster = plane.connect()
        create(cluster, WIDGET, named("widget", count, {"finalizers": ["example.com/tidy"]}, spec={"size": 1}))
        process = Kubectl(plane.kubeconfig).start(*UNINSTALL, cwd=folder)
        next(line for line in process.stderr if " left" in line)
        used = psutil.Process(process.pid).cpu_times
        before = sum(used()[:2])
        for index in range(count):
            after = sum(used()[:2])
            cluster.request("PATCH", WIDGET.path("demo", f"widget-{index}"), body={"metadata": {"finalizers": None}})
            time.sleep(0.015)
        process.communicate()
        assert process.returncode == 0
        return after - before


def previewing(plane, folder):
    cluster, group = plane.connect(), "group7.example.com"
    (path := folder / "crd.json").write_text(
        json.dumps(changed := large_crd(7)).replace('"string"', '"string", "maxLength": 99')
    )
    create(cluster, kinds.CRD, [changed])
    kind, spec = kinds.Kind(f"{group}/v1", "Thing", "things"), {f"field{i}": "v" * 40 for i in range(50)}
    eventually(lambda: cluster.fetch(Query(kind)).seen, "the CRD")
    command, env, times = ["kubectl", "op-install", "-f", path, "--diff"], environment(plane.kubeconfig), []
    for prefix, count in (("few", 500), ("many", 4500)):
        create(cluster, kind, named(prefix, count, spec=spec))
        times += paired(lambda: seconds(command, env), runs=3)
    figure(f"--diff with 5,000 resources ({times[1]:.1f} s), over 500", times[1] / times[0], "x", at_most=12)
    figure("its peak memory", peak_megabytes(command, env), " MB", at_most=150)


def main():
    with tempfile.TemporaryDirectory() as name:
        with ControlPlane(programs()) as small, ControlPlane(programs()) as large:
            for plane in (small, large):
                install_widget(plane)
            grow(large.connect())
            create(large.connect(), WIDGET, named("widget", 3000, spec={"size": 1}))
            count_round_trips(small, large, folder := Path(name))
            previewing(small, folder)
            deleting(large, folder)
        few, many = (cpu_while_finalizing(count, folder) for count in (150, 1500))
        figure(f"CPU while waiting for 1,500 finalizers ({many:.1f} s), over 150", many / few, "x", at_most=12)
