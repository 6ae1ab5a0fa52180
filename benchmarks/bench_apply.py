"""The CPU time of op-install -f as the input grows, with half of its objects refused."""

import json
import resource
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import figure, paired, seconds
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from kubectl_plugins.terminal.output import as_list
from tests.support.charts import crd
from tests.support.programs import environment, programs

GROUP = "bench.example.com"


def write_input(path, count):
    maps = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"map-{i}"}} for i in range(count // 2)]
    wrong = {"apiVersion": f"{GROUP}/v1", "kind": "Thing", "spec": {"size": "big"}}
    path.write_text(
        json.dumps(as_list([*maps, *(wrong | {"metadata": {"name": f"t-{i}"}} for i in range(count // 2))]))
    )
    return path


def cpu_seconds(path, env):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(["kubectl", "op-install", "-f", path], env, exit_codes=(1,))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    with ControlPlane(programs(), context="bench") as plane, tempfile.TemporaryDirectory() as folder:
        env = environment(plane.kubeconfig)
        (definition := Path(folder, "crd.json")).write_text(json.dumps(crd(GROUP)))
        seconds(["kubectl", "op-install", "-f", definition], env)
        inputs = [write_input(Path(folder, f"{count}.json"), count) for count in (200, 2000)]
        small, large = paired(*(partial(cpu_seconds, path, env) for path in inputs), runs=3)
        figure(f"CPU for 2,000 objects, over that for 200 ({small:.2f} s)", large / small, "x", at_most=12)
