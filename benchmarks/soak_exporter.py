"""The exporter for half an hour, with 50 recorded operators. It meets one trouble after another, and then none."""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import harness
from benchmarks.harness import figure
from benchmarks.olm_operators import operators
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from kubectl_plugins.support.files import write_private
from tests.support.fleets import Exporter, context_of, write_kubeconfig
from tests.support.olm import Stage
from tests.support.programs import Kubectl, programs

OPERATORS = 50
IDLE_SECONDS = 180  # longer than the exporter keeps a watch that it no longer reads
PATIENCE = 180


class Soak:
    def __init__(self, plane, folder):
        self.plane, self.admin, self.token_file = plane, Kubectl(plane.kubeconfig), folder / "token"
        self.stage, self.numbers = Stage(plane), itertools.count(OPERATORS)
        self.stage.settle(operators(OPERATORS))
        self.admin("create", "serviceaccount", "exporter", check=True)
        binding = ("clusterrolebinding", "exporter", "--clusterrole=cluster-admin", "--serviceaccount=default:exporter")
        self.admin("create", *binding, check=True)
        self.rotate_token("first")
        user = Kubectl(write_kubeconfig(folder / "config", {"soak": context_of(plane, tokenFile=str(self.token_file))}))
        self.exporter = Exporter(user, folder / "log", "--context=soak", "-A")

    def rotate_token(self, name):
        """Each is bound to a Secret, so that deleting the Secret revokes it."""
        self.admin("delete", "secrets", "--all", check=True)
        self.admin("create", "secret", "generic", name, check=True)
        bound = ("--bound-object-kind=Secret", f"--bound-object-name={name}")
        write_private(self.token_file, self.admin("create", "token", "exporter", *bound, check=True).stdout)

    def troubles(self):
        number = next(self.numbers)
        self.rotate_token(f"token-{number}")
        objects = list(operators(1, first=number))
        self.stage.settle(objects)
        self.exporter.until(lambda metrics: len(metrics.states()) == OPERATORS + 1, "the new operator", PATIENCE)
        self.plane.stop("kube-apiserver")
        self.exporter.until(lambda metrics: not (metrics.value("cluster_up") or metrics.states()), "the loss", PATIENCE)
        self.plane.start_api_server()
        kinds = "subscriptions,clusterserviceversions,installplans,deployments,replicasets,pods,roles,rolebindings"
        for namespace in {item["metadata"].get("namespace") for item in objects} - {None, "olm"}:
            self.admin("delete", kinds, "--all", "-n", namespace, "--force", "--wait=false", check=True)
            for name in self.admin("get", kinds, "-n", namespace, "-o=name", check=True).stdout.split():
                self.admin("patch", name, "-n", namespace, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
        self.await_calm()

    def await_calm(self):
        def is_calm(metrics):
            states = sorted(metrics.states().values())
            return states == ["Ready"] * (OPERATORS * 4 // 5) + ["Stuck"] * (OPERATORS // 5)

        return self.exporter.until(is_calm, "the 50 operators", PATIENCE)

    def idle(self):
        """Its share of a core while it is only scraped, and then its series, megabytes and threads."""
        process = psutil.Process(self.exporter.process.pid)
        started, used = time.monotonic(), sum(process.cpu_times()[:2])
        for _ in range(IDLE_SECONDS // 15):
            time.sleep(15)
            metrics = self.exporter.scrape()
        share = (sum(process.cpu_times()[:2]) - used) / (time.monotonic() - started)
        series = {(sample.name, *sample.labels.values()) for sample in metrics.samples}
        return 100 * share, series, process.memory_info().rss / 1e6, process.num_threads()


def main(minutes=30):
    with ControlPlane(programs()) as plane, tempfile.TemporaryDirectory() as folder:
        soak = Soak(plane, Path(folder))
        with soak.exporter:
            end = time.monotonic() + minutes * 60
            soak.await_calm()
            soak.troubles()
            _, series, megabytes, threads = soak.idle()
            while time.monotonic() < end - IDLE_SECONDS:
                soak.troubles()
            share, last_series, last_megabytes, last_threads = soak.idle()
    figure("rounds of troubles", next(soak.numbers) - OPERATORS)
    figure(f"series that differ from the first {len(series)}", len(series ^ last_series), at_most=0)
    figure(f"memory at the end, over the first {megabytes:.0f} MB", last_megabytes / megabytes, "x", at_most=1.1)
    figure(f"threads at the end, over the first {threads}", last_threads / threads, "x", at_most=1.1)
    figure("CPU when idle", share, "%", at_most=2)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
    sys.exit(bool(harness.missed))
