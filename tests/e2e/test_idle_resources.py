"""Why a custom resource does nothing: each cause, and that our advice ends it."""

import json

import pytest

from tests.support.charts import controller, crd
from tests.support.stages import codes

FAST = ("--wait", "--fail-fast", "--grace=3s", "--timeout=120s")


@pytest.fixture
def without_webhooks(greeter):
    greeter.objects = {kind: each for kind, each in greeter.objects.items() if "webhooks" not in each}
    return greeter


def follow_the_advice(user, *words):
    """Returns the code of each cause that stood in the way."""
    causes = []
    while (done := user.kubectl("op-status", *words, *FAST, "-o=json")).returncode:
        cause = json.loads(done.stdout)["findings"][0]
        assert cause["code"] not in causes[-2:-1] and len(causes) < 4, done.stdout
        causes.append(cause["code"])
        user.shell(cause["fix"])
    return causes


def test_no_operator_runs(user, without_webhooks):
    without_webhooks.objects["Deployment"]["spec"]["replicas"] = 0
    without_webhooks.apply()
    without_webhooks.greet()
    assert follow_the_advice(user, "greeting/world", "-n", user.namespace) == ["ScaledToZero"]
    assert user.report("get", "greeting/world").text("status.message") == "Hello, world!"


@pytest.mark.sole_greeter
def test_its_operator_watches_other_namespaces(user, without_webhooks, kubectl):
    without_webhooks.apply()
    kubectl("create", "namespace", other := f"{user.namespace}-b", check=True)
    without_webhooks.greet(namespace=other)
    (operand,) = [
        each for each in user.report("op-status", "go-greeter", "--operands")["items"] if each["namespace"] == other
    ]
    assert (operand["state"], operand["watched"]) == ("Stuck", False)
    assert f"namespace {user.namespace}, and doesn't serve" in kubectl("op-status", "go-greeter", "-n", other).stderr
    assert follow_the_advice(user, "greetings.go.example.com/world", "-n", other)[0] == "NotWatched"
    assert "Hello, world!" in kubectl("get", "greetings", "-n", other).stdout
    kubectl("delete", "namespace", other, "--wait=false")


def test_its_operator_may_not_write_its_status(user, without_webhooks):
    without_webhooks.withhold("greetings/status")
    without_webhooks.apply()
    without_webhooks.greet()
    assert follow_the_advice(user, "greeting/world", "-n", user.namespace) == ["MissingPermission"]


def test_its_crd_is_older_than_its_operator(user):
    user.run("op-install", user.chart(controller(user.group), [crd(user.group)]), "--wait")
    user.make("a")
    user.helm("upgrade", "keeper", user.chart(controller(user.group), [crd(user.group, fields=("size", "x"))], "2.0.0"))
    report = user.report("op-status", f"thing.{user.group}/a", expect=3)
    assert (codes(report), report.text("operator.name")) == (["CRDOutdated"], "keeper")
    user.shell(report["findings"][0]["fix"])
    user.make("b", spec={"x": 1})


def test_what_its_own_status_says(user):
    """The Deployment is idle, so the status is written by hand."""
    user.run("op-install", user.chart(controller(user.group), [crd(user.group)]), "--wait")
    user.make("a", annotations={"example.com/paused": "true"})
    target = f"th.{user.group}/a"

    def reports(fields, **condition):
        conditions = [{"type": "Ready", **condition}]
        patch = json.dumps({"status": fields | {"conditions": conditions}})
        user.run("patch", user.crd_name, "a", "--subresource=status", "--type=merge", "-p", patch)

    (untouched,) = user.report("op-status", target, "--wait", "--timeout=3s", expect=4)["findings"]
    assert (untouched["code"], "example.com/paused" in untouched["advice"]) == ("NotReconciled", True)

    reports({"observedGeneration": "1"}, status="False", reason="TooSmall", message="size must be 2 or more")
    (failing,) = user.report("op-status", target, expect=3)["findings"]
    assert (failing["code"], failing["evidence"]) == ("ResourceFailing", "size must be 2 or more")

    user.run("patch", user.crd_name, "a", "--type=merge", "-p", '{"spec": {"size": 2}}')
    assert "generation 2, observed 1" in user.run("op-status", target, expect=4).stdout
    waiting = user.kubectl.start("op-status", target, "--wait", "-n", user.namespace)
    reports({"observedGeneration": "2"}, status="True")
    assert (waiting.communicate()[0].startswith(f"{target} is ready"), waiting.returncode) == (True, 0)
