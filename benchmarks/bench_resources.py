"""An operator with many resources, and one resource on a cluster of production size."""

from benchmarks.bench_production import STATUS, create, grow, install_widget, named
from benchmarks.harness import figure, paired, seconds
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.olm import WIDGET
from tests.support.programs import environment, programs

READY = {"conditions": [{"type": "Ready", "status": "True", "reason": "Reconciled", "observedGeneration": 1}]}


def compare(title, words, few, many, at_most):
    times = paired(*(lambda p=p: seconds(["kubectl", *words], environment(p.kubeconfig)) for p in (few, many)))
    figure(f"{title} ({times[1]:.2f} s)", times[1] / times[0], "x", at_most=at_most)


def main():
    with ControlPlane(programs()) as small, ControlPlane(programs()) as large:
        for plane, count in ((small, 30), (large, 3000)):
            install_widget(plane)
            create(plane.connect(), WIDGET, named("widget", count, spec={"size": 1}, status=READY))
        compare("op-status NAME with 3,000 resources, over 30", STATUS, small, large, at_most=1.5)
        grow(large.connect())
        words = ("op-status", "widget/widget-1", "-n=demo")
        compare("op-status TYPE/NAME at production size, over a small cluster", words, small, large, at_most=1.3)
