"""The checks that every engine shares, on real Pods."""

import json

import pytest

from kubectl_plugins import status, wait_for
from tests.support.replay import eventually

pytestmark = [
    pytest.mark.usefixtures("labelled_engine"),
    pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"]),
]
IDLE = "trap exit TERM; sleep inf & wait"


@pytest.fixture
def run(kubectl, namespace, kind):
    """Makes the workload run a script, or changes it to."""

    def apply(script, image="busybox:1"):
        labels = {"example.com/operator": "probe"}
        pod = {"containers": [{"name": "manager", "image": image, "command": ["sh", "-c", script]}]}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        workload = {
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": {"name": "probe", "labels": labels},
            "spec": spec,
        }
        kubectl("apply", "-n", namespace, "-f", "-", stdin=json.dumps(workload), check=True)

    return apply


def pods(report):
    return [component.state for component in report.components if component.object.kind == "Pod"]


def test_ready_means_that_the_latest_template_runs(run, cluster, kubectl, namespace):
    for word in ("first", "second"):
        run(f"echo {word}; {IDLE}")
        report = wait_for(cluster, "probe", namespace=namespace, timeout=100)
        assert (report.state, set(pods(report))) == ("Ready", {"Ready"})
        (name, *_) = (component.object.name for component in report.components if component.object.kind == "Pod")
        assert kubectl("logs", "-n", namespace, name).stdout == f"{word}\n"


@pytest.mark.parametrize(
    ("script", "image", "code"),
    [("exit 3", "busybox:1", "CrashLoop"), (IDLE, "registry.example.com/no-such-image:1", "ImagePullFailed")],
    ids=["crash", "no image"],
)
def test_a_pod_that_cannot_run_is_the_cause(run, cluster, namespace, script, image, code):
    run(script, image)

    def cause():
        return status(cluster, "probe", namespace=namespace).cause

    assert eventually(cause, "a cause").code == code
