"""op-catalog search over 500 packages, beside kubectl fetching the same list."""

import json
import random

from benchmarks.harness import figure, paired, seconds
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.olm import Stage, manifests_in
from tests.support.programs import Kubectl, environment, programs
from tests.support.replay import put

WORDS = "cluster backup database operator manages upgrade storage metrics secure replica queue scaling".split()  # noqa: SIM905


def package(index):
    """Three channels, each with 6 KB of description and 2 KB of sample resources."""
    manifest = json.loads(json.dumps(manifests_in("default", ["lever"])[0]).replace("lever", f"package{index}"))
    for channel in manifest["status"]["channels"]:
        text = " ".join(random.Random(index).choices(WORDS, k=750))
        channel["currentCSVDesc"]["description"] = text + (" postgres" if index % 50 == 0 else "")
        channel["currentCSVDesc"]["annotations"]["alm-examples"] = json.dumps([{"spec": text[:2000]}])
    return manifest


def main():
    with ControlPlane(programs()) as plane:
        stage, env = Stage(plane), environment(plane.kubeconfig)
        for index in range(500):
            put(stage.cluster, package(index))
        assert len(Kubectl(plane.kubeconfig)("op-catalog", "search", "postgres", "-o=name").stdout.split()) == 10
        lines = ("op-catalog search postgres", "get packagemanifests -o json", "op-catalog --help")
        ours, theirs, start_up = paired(*(lambda w=w: seconds(["kubectl", *w.split()], env) for w in lines), runs=7)
        figure("search", ours, " s")
        figure("against kubectl get -o json plus our --help", ours / (theirs + start_up), "x", at_most=1)
