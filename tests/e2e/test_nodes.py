"""Drains and deadlocks that we foresee really happen, and the printed fix ends them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.charts import controller
from tests.support.programs import ROOT
from tests.support.replay import eventually
from tests.support.stages import codes


def deployment(user, name, **pod):
    *_, item = controller(user.group, name)
    item["spec"]["template"]["spec"] |= {"serviceAccountName": "default", "terminationGracePeriodSeconds": 1, **pod}
    return item


@pytest.fixture
def second_node(kubectl):
    """Its taint keeps the other tests' Pods away."""
    if not (folder := os.environ.get("CLUSTER_DIR")):
        pytest.skip("only a cluster from tests/node/cluster can be given a second node")
    if kubectl("get", "node", "node2").returncode:
        subprocess.run(
            [ROOT / "tests/node/cluster", "add-node", Path(folder).name, "spare=true:NoSchedule"], check=True
        )
    yield "node2"
    kubectl("uncordon", "node2")


def test_a_drain_that_is_stuck_hangs_until_the_fix(user, second_node):
    wish = {
        "weight": 100,
        "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [second_node]}]},
    }
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    user.apply(deployment(user, "web", affinity=affinity, tolerations=[{"key": "spare", "operator": "Exists"}]), budget)
    user.run("rollout", "status", "deployment/web")
    report = user.report("op-status", f"node/{second_node}", "--wait", "--grace=2s", expect=3)
    assert codes(report) == ["BudgetBlocks"]
    drain = ("drain", second_node, "--ignore-daemonsets")
    assert "disruption budget" in user.run(*drain, "--timeout=3s", expect=1).stderr
    user.shell(report["findings"][0]["fix"])
    user.run("op-status", f"node/{second_node}", "--wait")
    user.run(*drain, "--timeout=60s")


@pytest.mark.parametrize(
    ("guards", "resource", "operation"),
    [
        ({"a": "a"}, "pods", "CREATE"),
        ({"a": "b", "b": "a"}, "pods", "CREATE"),
        ({"a": "a"}, "pods/binding", "CREATE"),
        ({"a": "a"}, "pods/status", "UPDATE"),
        ({"a": "a"}, "serviceaccounts/token", "CREATE"),
    ],
)
def test_a_deadlock_is_real_and_the_fix_ends_it(user, request, guards, resource, operation):
    """Each webhook's server guards the Pods of another, or its own."""

    def configure(**changes):
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": [operation]}
        common = {"admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule], "timeoutSeconds": 1}
        common["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": user.namespace}}
        webhooks = [
            common
            | {
                "name": f"{server}.{user.group}",
                "clientConfig": {"service": {"namespace": user.namespace, "name": server}},
            }
            | ({"objectSelector": {"matchLabels": {"app": guarded}}} if resource == "pods" else {})
            | {"failurePolicy": "Fail", "matchConditions": [], **changes}
            for server, guarded in guards.items()
        ]
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        user.apply(head | {"metadata": {"name": user.namespace}, "webhooks": webhooks})
        findings = json.loads(user.kubectl("op-status", "--nodes", "-o=json").stdout)["findings"]
        return [each for each in findings if each["code"] == "WebhookDeadlock" and user.namespace in each["message"]]

    def available():
        return (
            user.kubectl(
                "wait", "pods", "--all", "--for=condition=Ready", "--timeout=6s", "-n", user.namespace
            ).returncode
            == 0
        )

    request.addfinalizer(lambda: user.kubectl("delete", "validatingwebhookconfiguration", user.namespace))
    for name in guards:
        user.apply(deployment(user, name))
        user.run("expose", "deployment", name, "--port=443")
        user.run("rollout", "status", f"deployment/{name}")
    if len(guards) > 1:
        assert not configure(failurePolicy="Ignore")
        assert not configure(matchConditions=[{"name": "c", "expression": "object.metadata.labels.app != 'a'"}])
    (finding,) = configure()
    user.run("delete", "pods", "--all", "--force")
    assert not available()
    user.shell(finding["fix"])
    user.run("rollout", "restart", "deployment")  # sooner than its next try
    eventually(
        lambda: any(each.number("status.readyReplicas") for each in user.report("get", "deployments").parts("items")),
        "a server",
        timeout=90,
    )
