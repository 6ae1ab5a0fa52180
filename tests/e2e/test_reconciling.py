"""Ready means that it reconciles: ordinary faults, on controller-runtime and on kopf, and that each fix cures them."""

import time
from functools import partial

import pytest

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.gathering import gather
from tests.support.charts import crd
from tests.support.keeper import Keeper
from tests.support.replay import eventually
from tests.support.stages import codes

on_both = pytest.mark.parametrize("keeper", ["controller-runtime", "kopf"], indirect=True)


@pytest.fixture
def keeper(keeper_image, user, request):
    deployed = Keeper(user, getattr(request, "param", "controller-runtime"))
    yield deployed
    deployed.remove()


def working(keeper, **variables):
    keeper.install(**variables)
    keeper.user.make("first")
    keeper.reconciles("first")
    keeper.user.run("op-status", "keeper", "--wait", "--timeout=2m")


def is_stuck_and_cured(keeper, code, words):
    """Both the operator and a new resource name the cause, and the fix gets that reconciled."""
    keeper.user.make("second")
    report, resource = (keeper.until(code, name, "Stuck") for name in ("keeper", f"{keeper.user.crd_name}/second"))
    keeper.status(f"{keeper.user.crd_name}/second", f"--dump={keeper.user.folder}/dump.tar.gz", "--with-logs")
    for said in (report, resource, keeper.user.report("op-status", "-f", "dump.tar.gz", expect=3)):
        assert (said["state"], words in said["findings"][0]["message"]) == ("Stuck", True), said["findings"]
    keeper.user.shell(report["findings"][0]["fix"])
    keeper.reconciles("second")
    assert keeper.status("keeper", "--wait", "--timeout=2m")["state"] == "Ready"


@on_both
def test_a_denial_an_unbound_role_and_a_new_account(keeper, user):
    working(keeper)
    healthy = keeper.status("keeper", "--observe=6s")
    assert (healthy["state"], healthy["findings"], healthy["resources"]) == ("Ready", [], {"Ready": 1})

    keeper.grant(child_verbs=())
    is_stuck_and_cured(keeper, "MissingPermission", "may not create configmaps")

    user.run("delete", user.crd_name, "second")
    user.run("delete", "clusterrolebinding", keeper.role)
    (listed,) = keeper.status()["items"]
    assert (listed["name"], listed["state"]) == ("keeper", "Stuck")
    is_stuck_and_cured(keeper, "MissingPermission", "no binding gives it ClusterRole")

    user.run("delete", user.crd_name, "second")
    user.run("delete", "serviceaccount", keeper.role)
    user.run("create", "serviceaccount", keeper.role)
    time.sleep(12)  # the server caches a token's review
    user.make("second")
    report = keeper.until("TokenRejected", f"{user.crd_name}/second", state="Stuck")
    user.shell(report["findings"][0]["fix"])
    keeper.reconciles("second")
    user.kubectl("delete", "clusterrolebinding", f"{keeper.role}-for-{keeper.role}")


@on_both
def test_a_policy_fails_one_resource_and_not_the_operator(keeper, user):
    working(keeper)
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": keeper.role}}
    rule = {"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["configmaps"]}
    check = {"expression": f"request.namespace != '{user.namespace}'", "message": "a cost-centre label is required"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": keeper.role, "validationActions": ["Deny"]}
    user.apply(
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    eventually(lambda: user.kubectl("create", "configmap", "a", "--dry-run=server", "-n", user.namespace).returncode)
    user.make("second")
    report = keeper.until("ReconcilesFailing")
    assert (report["state"], report["resources"]) == ("Ready", {"Ready": 1, "Stuck": 1})
    assert "cost-centre" in report["findings"][0]["evidence"]
    assert "cost-centre" in user.shell(report["findings"][0]["fix"], expect=3)
    assert [item["state"] for item in keeper.status("keeper", "--operands")["items"]] == ["Ready", "Stuck"]


def test_a_recovered_panic(keeper, user):
    working(keeper)
    user.make("second", spec={"size": 13})
    (finding,) = keeper.until("ReconcileError", f"{user.crd_name}/second")["findings"]
    assert ("an unlucky size" in finding["evidence"], "bug of the operator" in finding["advice"]) == (True, True)


def test_a_crd_that_came_late(keeper, user):
    keeper.grant()
    keeper.deploy()
    eventually(lambda: "skipped" in user.kubectl("logs", "deployment/keeper", "-n", user.namespace).stdout)
    time.sleep(2)  # timestamps have whole seconds
    user.apply(crd(user.group))
    assert keeper.until("StartedBeforeCRD")["state"] == "Ready"
    user.make("first")
    eventually(lambda: keeper.status("keeper")["state"] == "Stuck", "the resource to have waited")
    user.shell(keeper.status(f"{user.crd_name}/first")["findings"][0]["fix"])
    keeper.reconciles("first")


def test_a_worker_that_hangs(keeper, user, cluster):
    working(keeper)
    time.sleep(2)  # timestamps have whole seconds
    user.run("patch", user.crd_name, "first", "--type=merge", "-p", '{"spec": {"size": 99}}')
    search = Search(name="keeper", namespace=user.namespace, engine="")
    soon, later = (gather(cluster, partial(search.one, now=cluster.now() + seconds)) for seconds in (60, 300))
    assert (soon.state, later.state, later.cause.code) == ("Ready", "Stuck", "Stalled")


def test_two_copies_and_their_fight(keeper, user):
    working(keeper, COLOUR="red")
    keeper.deploy("forgotten", COLOUR="blue")
    assert "Deployment forgotten" in keeper.until("SecondCopy")["findings"][0]["message"]
    eventually(lambda: "Starting workers" in user.kubectl("logs", "deploy/forgotten", "-n", user.namespace).stdout)
    report = keeper.status("keeper", "--observe=8s")
    assert (report["state"], codes(report)[0]) == ("Stuck", "CopiesFight")
    assert f"data.colour of ConfigMap {user.namespace}/first" in report["findings"][0]["message"]
    user.shell(report["findings"][0]["fix"])
    assert user.report("get", "deployment/keeper").at("spec.replicas") == 0
    eventually(lambda: not keeper.status("forgotten")["findings"], "the older copy to go")


@pytest.mark.parametrize(
    ("mode", "words"), [("stamp", "data.at of ConfigMap"), ("spin", "controller thing reconciles")]
)
def test_a_loop_of_its_own_making(keeper, mode, words):
    working(keeper, MODE=mode)
    (finding,) = keeper.status("keeper", "--observe=8s")["findings"]
    assert (finding["code"], words in finding["message"]) == ("HotLoop", True)
