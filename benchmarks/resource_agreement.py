"""How often `op-status TYPE/NAME` agrees with the labels of Argo CD's sample resources.

    python -m benchmarks.resource_agreement SAMPLES

SAMPLES is the folder `resource_customizations` of a checkout of argoproj/argo-cd, or a file in which each line is a
JSON object with a resource as `object` and its health as `expected`. It needs no cluster: each resource is judged in a
dump, beside a healthy operator of its kind.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import yaml

from benchmarks.harness import figure
from kubectl_plugins import explain, load_dump
from tests.support.programs import ROOT

HEALTHY_OPERATOR = ROOT / "tests/data/dumps/available-but-not-reconciled.json"


def read_samples(path):
    if path.is_file():
        return [(sample["expected"], sample["object"]) for sample in map(json.loads, path.read_text().splitlines())]
    samples = []
    for index in sorted(path.rglob("health_test.yaml")):
        for test in yaml.safe_load(index.read_text())["tests"]:
            resource = next(filter(None, yaml.safe_load_all((index.parent / test["inputPath"]).read_text())))
            if "/" in resource.get("apiVersion", ""):
                samples.append((test["healthStatus"]["status"], resource))
    return samples


def operator_of(resource):
    """The dump's operator of Widgets, made into one of this kind, and without its own resource."""
    group, version = resource["apiVersion"].split("/")
    singular = resource["kind"].lower()
    text = HEALTHY_OPERATOR.read_text()
    for old, new in (
        ("widgets.example.test", "GROUP"),
        ('"Widget"', f'"{resource["kind"]}"'),
        ('"widget"', f'"{singular}"'),
        ('"widgets', f'"{singular}s'),
        ("GROUP", group),
    ):
        text = text.replace(old, new)
    dump = json.loads(text)
    crd, api_service, *_ = dump["items"]
    crd["spec"]["versions"][0]["name"] = crd["status"]["storedVersions"][0] = api_service["spec"]["version"] = version
    api_service["metadata"]["name"] = f"{version}.{group}"
    dump["items"].pop()
    return dump, crd["metadata"]["name"]


def verdict(resource, folder):
    dump, crd_name = operator_of(resource)
    metadata = (resource.get("metadata") or {}) | {"name": "sample", "namespace": "ops"}
    files = folder / "operator.json", folder / "resource.json"
    files[0].write_text(json.dumps(dump))
    files[1].write_text(json.dumps(resource | {"metadata": metadata}, default=lambda moment: moment.isoformat()))
    state = explain(load_dump(*files), f"{crd_name}/sample", namespace="ops").state.value
    return "Stuck" if state == "Failed" else state


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path, metavar="SAMPLES")
    samples, verdicts = read_samples(parser.parse_args().samples), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder:
        for label, resource in samples:
            verdicts[label][verdict(resource, Path(folder))] += 1

    def percent(label, state):
        return 100 * verdicts[label][state] / (verdicts[label].total() or 1)

    figure("Samples", len(samples))
    figure("Degraded, and called Ready", percent("Degraded", "Ready"), "%")
    figure("Progressing, and called Ready", percent("Progressing", "Ready"), "%")
    figure("Healthy, and called Stuck", percent("Healthy", "Stuck"), "%")
    figure("Healthy, and not called Ready", 100 - percent("Healthy", "Ready"), "%")
    figure("Degraded, and not called Stuck", 100 - percent("Degraded", "Stuck"), "%")


if __name__ == "__main__":
    main()
