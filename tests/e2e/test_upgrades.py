"""An upgrade succeeds only if the operator's resources survive it, and can be rolled back."""

import base64
import json
import shutil
from xml.etree import ElementTree

import pytest

from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from tests.support.charts import controller, crd
from tests.support.dev import write_tree
from tests.support.replay import eventually
from tests.support.stages import codes

GOOD, ALSO_GOOD, ABSENT = "busybox:1", "docker.io/library/busybox:1", "no-such-image:1"


def operator(user, image, thing_image, colour=""):
    kinds = {user.group: ["things", "things/status"], "": ["configmaps"], "apps": ["deployments"]}
    rules = [{"apiGroups": [group], "resources": resources, "verbs": ["*"]} for group, resources in kinds.items()]
    account, role, binding, deployment = controller(user.group, rules=rules)
    role |= {"kind": "ClusterRole", "metadata": {"name": user.namespace}}
    binding |= {"kind": "ClusterRoleBinding", "metadata": {"name": user.namespace}}
    binding["roleRef"] |= {"kind": "ClusterRole", "name": user.namespace}
    binding["subjects"][0]["namespace"] = user.namespace
    variables = {"GROUP": user.group, "THING_IMAGE": thing_image, "COLOUR": colour}
    container = {"name": "manager", "image": image, "env": [{"name": k, "value": v} for k, v in variables.items()]}
    deployment["spec"]["template"]["spec"] |= {"containers": [container], "terminationGracePeriodSeconds": 1}
    return [account, role, binding, deployment]


@pytest.fixture(params=["helm", "manifests"])
def release(user, keeper_image, request):
    """Gives the words for op-install."""

    def words(thing_image, colour=""):
        objects = operator(user, keeper_image, thing_image, colour)
        if request.param == "helm":
            return [user.chart(objects, [crd(user.group)])]
        (user.folder / "all.json").write_text("\n".join(map(json.dumps, [crd(user.group), *objects])))
        return ["-f", "all.json"]

    yield words
    user.kubectl("delete", "clusterrole,clusterrolebinding", user.namespace)
    user.kubectl("delete", "deployments", "--all", "-n", user.namespace)


def with_a_thing(user):
    user.make("db")
    user.run("op-status", f"{user.crd_name}/db", "--wait")
    user.run("rollout", "status", "deployment/db")
    return serving(user)


def serving(user):
    pods = user.report("get", "pods", "-l", "thing=db").parts("items")
    return [pod.uid for pod in pods if pod.condition("Ready", "True") and not pod.deleting]


def only(report):
    return next(iter(report.parts("items")), report)


def impacts(report):
    return {each["name"]: each["impact"] for each in report.parts("afterChange")}


def test_it_says_what_an_upgrade_restarts_and_rolls_a_broken_one_back(user, release):
    user.run("op-install", *release(GOOD), "--wait")
    first = with_a_thing(user)

    assert impacts(only(user.report("op-install", *release(GOOD, "red"), "--wait"))) == {"db": "Untouched"}
    assert serving(user) == first

    assert "is likely to restart Thing" in user.run("op-install", *release(ALSO_GOOD), "--diff").stdout
    cases = ElementTree.fromstring(user.run("op-install", *release(ALSO_GOOD), "--wait", "-o=junit").stdout)
    assert cases.findtext(".//testcase[@name='Thing db']/system-out") == "Restarted: 1 of 1 Pod restarted"
    assert (second := serving(user)) != first

    # Its status stays Ready, and its old Pod goes on serving.
    report = only(user.report("op-install", *release(ABSENT), "--rollback-on-failure", "--grace=1s", expect=3))
    assert (impacts(report), codes(report)[0]) == ({"db": "Broken"}, "ImagePullFailed")
    assert "Thing db is still up, but the rollout" in report["findings"][0]["message"]
    assert report.text("rollback.state") == "Ready"
    assert user.report("get", "deployment", "db").parts("spec.template.spec.containers")[0]["image"] == ALSO_GOOD
    assert serving(user) == second


@pytest.mark.parametrize("release", ["helm"], indirect=True)
def test_waiting_again_is_no_way_to_a_success_and_the_advice_goes_back(user, release):
    user.run("op-install", *release(GOOD), "--wait")
    with_a_thing(user)
    user.run("op-install", *release(ABSENT))
    report = user.report("op-install", "keeper", "--engine=helm", "--wait", "--grace=1s", expect=3)
    assert codes(report) == ["ImagePullFailed", "WayBack"]
    assert "afterChange" not in user.report("op-install", *release(ABSENT), "--wait", "--no-wait-for-resources")
    assert "is ready" in user.shell(report["findings"][1]["fix"])
    user.run("rollout", "status", "deployment/db", "--timeout=1s")


def test_a_broken_upgrade_on_olm_says_what_to_do_instead(user, keeper_image, push_image, require):
    require(SUBSCRIPTION, "OLM")
    if not shutil.which("opm"):
        pytest.skip("opm is not on PATH")
    bundles = [bundle(user, keeper_image, *each) for each in (("1.0.0", GOOD), ("2.0.0", ABSENT))]
    entries = [{"name": bundles[0]["name"]}, {"name": bundles[1]["name"], "replaces": bundles[0]["name"]}]
    package = {"schema": "olm.package", "name": "keeper", "defaultChannel": "stable"}
    channel = {"schema": "olm.channel", "package": "keeper", "name": "stable", "entries": entries}
    write_tree(user.folder, {"configs/all.json": "\n".join(map(json.dumps, [package, channel, *bundles]))})
    files = (f"{shutil.which('opm')}=/opm", f"{user.folder / 'configs'}=/configs")
    push_image(f"{user.namespace}:1", *files, "--", "/opm", "serve", "/configs")
    spec = {"sourceType": "grpc", "image": f"registry.example.com/{user.namespace}:1"}
    spec["grpcPodConfig"] = {"securityContextConfig": "legacy"}
    head = {"apiVersion": SUBSCRIPTION.api_version, "kind": "CatalogSource", "metadata": {"name": "own"}}
    user.apply(head | {"spec": spec})
    install = ("op-install", "keeper", f"--catalog={user.namespace}/own", "--wait", "--grace=5s")
    eventually(
        lambda: not user.kubectl(*install, "--version=1.0.0", "-n", user.namespace).returncode, "OLM", timeout=240
    )
    with_a_thing(user)
    report = user.report(*install, "--version=2.0.0", expect=3)
    assert (impacts(report), codes(report)[0]) == ({"db": "Broken"}, "ImagePullFailed")
    assert "install the earlier --version" in report["findings"][-1]["advice"]
    assert codes(user.report("op-install", "keeper", "--rollback", expect=1)) == ["CannotRollBack"]
    user.run("op-uninstall", "keeper", "--yes")


def bundle(user, image, version, thing_image):
    _, role, _, deployment = operator(user, image, thing_image)
    name, gvk = f"keeper.v{version}", {"group": user.group, "version": "v1", "kind": "Thing"}
    strategy = {
        "deployments": [{"name": "keeper", "spec": deployment["spec"]}],
        "clusterPermissions": [{"serviceAccountName": "keeper", "rules": role["rules"]}],
    }
    spec = {
        "version": version,
        "displayName": "keeper",
        "installModes": [{"type": "AllNamespaces", "supported": True}],
        "install": {"strategy": "deployment", "spec": strategy},
        "customresourcedefinitions": {"owned": [{"name": user.crd_name, "version": "v1", "kind": "Thing"}]},
    }
    csv = {"apiVersion": SUBSCRIPTION.api_version, "kind": "ClusterServiceVersion", "metadata": {"name": name}}
    encoded = (base64.b64encode(json.dumps(each).encode()).decode() for each in (csv | {"spec": spec}, crd(user.group)))
    properties = [
        {"type": "olm.package", "value": {"packageName": "keeper", "version": version}},
        {"type": "olm.gvk", "value": gvk},
        *({"type": "olm.bundle.object", "value": {"data": data}} for data in encoded),
    ]
    return {"schema": "olm.bundle", "package": "keeper", "name": name, "image": "", "properties": properties}
