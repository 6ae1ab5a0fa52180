"""Compares the verdict of `op-install --diff` with what OLM then does, for pairs of versions.

    KUBECTL_OP_TEST_CLUSTER=KUBECONFIG python -m benchmarks.upgrade_predictions --catalog olm/community PAIRS

The cluster needs OLM and that catalog. It must be one that you can throw away, because each operator's CRDs are deleted
after its turn. Each line of PAIRS has a package, a version, the version that replaces it, and optionally a channel.
It exits 1 if a prediction was wrong, or if no pair could be tried.
"""

import argparse
import json
import os
import secrets
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from tests.support.programs import Kubectl

CSV = "clusterserviceversions.operators.coreos.com"
PLAN = "installplans.operators.coreos.com"
SUBSCRIPTION = "subscriptions.operators.coreos.com"
EXPECTED = {"Safe": "upgraded", "LosesData": "lost fields", "WillFail": "failed"}


class Pair(NamedTuple):
    package: str
    old: str
    new: str
    channel: str = ""


class NotTried(Exception):
    """The pair did not get as far as a prediction."""


def read_pairs(path):
    lines = (line.partition("#")[0].split() for line in path.read_text().splitlines())
    return [Pair(*words) for words in lines if words]


def field_paths(node, path=""):
    if isinstance(node, dict) and node:
        return {found for key, value in node.items() for found in field_paths(value, f"{path}.{key}".lstrip("."))}
    if isinstance(node, list) and node:
        return {found for index, value in enumerate(node) for found in field_paths(value, f"{path}[{index}]")}
    return {path}


def lost_fields(before, after):
    """An empty map that has gained a default is no loss."""
    written = {key: value for key, value in before.items() if key not in ("metadata", "status")}
    kept = field_paths(after)
    missing = field_paths(written) - kept
    return sorted(path for path in missing if not any(other.startswith(f"{path}.") for other in kept))


class Trial:
    """One pair, in a namespace of its own. What happened is read from OLM, and not from our own verdict."""

    def __init__(self, kubectl, pair, catalog, seconds):
        self._kubectl, self.pair, self.catalog, self.seconds = kubectl, pair, catalog, seconds
        self.namespace = f"upgrade-{secrets.token_hex(3)}"

    def kubectl(self, *words, stdin=""):
        return self._kubectl(*words, "-n", self.namespace, stdin=stdin, timeout=self.seconds + 60)

    def get(self, *words):
        return Obj(json.loads(self.kubectl("get", *words, "-o=json").stdout or "{}"))

    def poll(self, read):
        deadline = time.monotonic() + self.seconds
        while not (result := read()) and time.monotonic() < deadline:
            time.sleep(2)
        return result

    def subscription(self):
        return self.get(SUBSCRIPTION, self.pair.package)

    def install(self):
        words = ["op-install", self.pair.package, "--engine=olm", f"--catalog={self.catalog}", "--create-namespace"]
        words += [f"--version={self.pair.old}", "--wait", "--no-probe", f"--timeout={self.seconds}s"]
        if self.pair.channel:
            words.append(f"--channel={self.pair.channel}")
        if (done := self.kubectl(*words)).returncode:
            raise NotTried(f"the install exited {done.returncode}")
        return self.get(CSV, self.subscription().text("status.installedCSV"))

    def create_samples(self, csv):
        """Gives those that the server accepts, as it has stored them."""
        created = []
        for sample in json.loads(csv.annotations.get("alm-examples") or "[]"):
            sample.get("metadata", {}).pop("namespace", None)
            done = self.kubectl("create", "--validate=false", "-f", "-", "-o=json", stdin=json.dumps(sample))
            if not done.returncode:
                created.append(Obj(json.loads(done.stdout)))
        return created

    def pending_plan(self):
        name = self.subscription().text("status.installPlanRef.name")
        plan = self.get(PLAN, name) if name else Obj()
        return plan if plan.text("status.phase") == "RequiresApproval" and plan.parts("status.plan") else None

    def predict(self):
        done = self.kubectl("op-install", self.pair.package, "--diff", "-o=json")
        report = Obj(json.loads(done.stdout or "{}"))
        if report.text("targetVersion") != self.pair.new:
            raise NotTried(f"the preview is of {report.text('targetVersion') or 'no version'}")
        return report

    def upgrade(self, plan):
        """Whether the new CSV succeeds. kubectl approves the plan, since op-install would refuse one that fails."""
        csv_name = self.subscription().text("status.currentCSV")
        self.kubectl("patch", PLAN, plan.name, "--type=merge", "-p", '{"spec": {"approved": true}}').check_returncode()

        def end():
            if self.get(PLAN, plan.name).text("status.phase") == "Failed":
                return "Failed"
            return "Succeeded" if self.get(CSV, csv_name).text("status.phase") == "Succeeded" else None

        return self.poll(end) == "Succeeded"

    def read_again(self, resource):
        """The server prunes as it reads, so this shows what the new schema has dropped."""
        group, _, version = resource.text("apiVersion").rpartition("/")
        if not group:
            return self.get(resource.kind, resource.name)
        same_version = self.get(f"{resource.kind}.{version}.{group}", resource.name)
        return same_version or Obj(self.get(f"{resource.kind}.{group}", resource.name))

    def run(self):
        """Gives the verdict, what happened, and the details."""
        samples = self.create_samples(self.install())
        if not (plan := self.poll(self.pending_plan)):
            raise NotTried("OLM made no plan for a later version")
        report = self.predict()
        details = [f"samples: {len(samples)}", *(finding.text("code") for finding in report.parts("findings"))]
        if not self.upgrade(plan):
            return report.text("verdict"), "failed", details
        lost = [
            f"{sample.kind}/{sample.name} lost {path}"
            for sample in samples
            for path in lost_fields(sample, self.read_again(sample))
        ]
        return report.text("verdict"), "lost fields" if lost else "upgraded", details + lost

    def clean_up(self):
        csvs = [csv for csv in self.get(CSV).parts("items") if "olm.copiedFrom" not in csv.labels]
        crds = {crd.text("name") for csv in csvs for crd in csv.parts("spec.customresourcedefinitions.owned")}
        self.kubectl("delete", f"{SUBSCRIPTION},{CSV}", "--all", f"--timeout={self.seconds}s")
        if crds:
            self.kubectl("delete", "crd", *crds, "--ignore-not-found", "--wait=false")
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path, metavar="PAIRS")
    parser.add_argument("--catalog", required=True, metavar="NAMESPACE/NAME")
    parser.add_argument("--seconds", type=int, default=180, help="how long each step may take (default 180)")
    options = parser.parse_args()
    if not (kubeconfig := os.environ.get("KUBECTL_OP_TEST_CLUSTER")):
        parser.error("KUBECTL_OP_TEST_CLUSTER names no throwaway cluster")

    results = Counter()
    for pair in read_pairs(options.pairs):
        trial = Trial(Kubectl(kubeconfig), pair, options.catalog, options.seconds)
        try:
            verdict, outcome, details = trial.run()
            results[verdict, outcome] += 1
            result = f"{verdict}, and it {outcome} ({'; '.join(details)})"
        except NotTried as reason:
            result = f"not tried, because {reason}"
        finally:
            trial.clean_up()
        print(f"{pair.package} {pair.old} to {pair.new}: {result}", flush=True)

    print("\n| Predicted | What happened | Pairs |\n|---|---|---|")
    for (verdict, outcome), count in sorted(results.items()):
        print(f"| {verdict} | {outcome} | {count} |")
    is_wrong = any(EXPECTED.get(verdict, outcome) != outcome for verdict, outcome in results)
    sys.exit(is_wrong or not results)


if __name__ == "__main__":
    main()
