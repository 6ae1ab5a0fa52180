"""What --diff makes of a plan that a real OLM left pending, and of the same plan with other manifests."""

import base64
import gzip
import json

import pytest

from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.probes import Discover, ReadVersion
from kubectl_plugins.cluster.queries import Gap, Reply
from kubectl_plugins.engines.olm.api.bundle import ReadBundle
from kubectl_plugins.engines.olm.install.diff import diff_install
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal.diff import diff_lines
from tests.support.olm import edited, world
from tests.support.recordings import final_state, load

PENDING = final_state(load("upgrade-manual-step-by-step"))
(PLAN,) = (each for each in PENDING if each.text("status.phase") == "RequiresApproval")
CSV, CRD = (json.loads(step["resource"]["manifest"]) for step in PLAN["status"]["plan"][:2])
REFERENCE = {
    "kind": "ConfigMap",
    "name": "x",
    "namespace": "olm",
    "catalogSourceName": "c",
    "catalogSourceNamespace": "olm",
}


def diff(*bundle, objects=PENDING, hidden=None, **options):
    """With a `bundle`, the plan refers to it as OLM stores an unpacked one."""
    files = {
        str(index): base64.b64encode(base64.b64encode(gzip.compress(to_yaml(e).encode()))).decode()
        for index, e in enumerate(bundle)
    }
    steps = [{"resolving": CSV["metadata"]["name"], "resource": {"manifest": json.dumps(REFERENCE)}}]
    snapshot = world(edited(objects, PLAN.kind, PLAN.name, {"status": {"plan": steps}}) if bundle else objects, hidden)

    def answer(probe):
        replies = {
            ReadBundle: {"binaryData": files},
            ReadVersion: {"gitVersion": "v1.30.2-eks"},
            Discover: {"resources": []},
        }
        return probe.answer(Reply(200, json.dumps(replies.get(type(probe), {"items": []})).encode()))

    snapshot.probes = answer
    return diff_install(snapshot, OlmOptions(package="gizmo", namespace="demo", **options))


def csv_with(**spec):
    return apply_merge_patch(CSV, {"spec": spec})


def test_an_ordinary_upgrade_is_safe_and_fits_a_screen():
    result = diff()
    assert (result.verdict, result.version, result.target_version) == ("Safe", "1.1.0", "1.2.0")
    assert [each.area for each in result.differences] == ["image", "object"] and len(diff_lines(result)) < 10


def test_permissions_are_compared_by_meaning_and_no_secret_is_shown():
    (account,) = CSV["spec"]["install"]["spec"]["permissions"]
    rules = [{"apiGroups": [""], "resources": ["secrets", "nodes"], "verbs": ["get"]}]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "hunter2"}}
    result = diff(
        csv_with(install={"spec": {"clusterPermissions": [account, account | {"rules": rules}]}}), CRD, secret
    )
    gained = {each.subject: each.dangerous for each in result.differences if each.change == "added"}
    assert (result.verdict, gained["get secrets"], gained["get nodes"]) == ("Safe", True, False)
    assert not [each for each in result.differences if each.change == "removed"]
    assert "hunter2" not in json.dumps(result.to_dict())


MONITOR = {"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor", "metadata": {"name": "m"}}
RENAMED = apply_merge_patch(CRD, {"spec": {"versions": [CRD["spec"]["versions"][0] | {"name": "v2"}]}})


@pytest.mark.parametrize(
    ("bundle", "code"),
    [
        ([csv_with(minKubeVersion="1.30.2"), CRD], None),
        ([csv_with(minKubeVersion="1.30.3"), CRD], "KubernetesTooOld"),
        ([CSV, CRD, MONITOR], "MissingAPI"),
        ([CSV, CRD | {"apiVersion": "apiextensions.k8s.io/v1beta1"}], "MissingAPI"),
        ([CSV, RENAMED], "StoredVersionDropped"),
        ([csv_with(installModes=[]), CRD], "UnsupportedInstallMode"),
    ],
)
def test_what_would_fail(bundle, code):
    result = diff(*bundle)
    assert ([each.code for each in result.failures], result.state.exit_code) == ([code] * bool(code), 3 * bool(code))


@pytest.mark.parametrize(
    ("own", "observed", "override", "fails"),
    [
        ("False", 2, None, True),
        ("True", 1, None, True),
        ("True", 2, None, False),
        ("False", 2, "True", False),
        ("True", 2, "False", True),
    ],
)
def test_upgradeable(own, observed, override, fails):
    condition = Obj(
        apiVersion="operators.coreos.com/v2",
        kind="OperatorCondition",
        metadata={"name": "gizmo.v1.1.0", "namespace": "demo", "generation": 2},
        spec={"overrides": [{"type": "Upgradeable", "status": override}] * bool(override)},
        status={"conditions": [{"type": "Upgradeable", "status": own, "observedGeneration": observed}]},
    )
    others = [each for each in PENDING if each.kind != condition.kind]
    assert [each.code for each in diff(objects=[*others, condition]).failures] == ["NotUpgradeable"] * fails


@pytest.mark.parametrize(
    "kind", ["UnpackedBundle", "CustomResource", "CustomResourceDefinition", "OperatorCondition", "InstallPlan"]
)
def test_what_cannot_be_seen_is_never_safe(kind):
    assert diff(CSV, CRD, hidden={kind: Gap.FORBIDDEN}).state.exit_code == 1


def test_another_version_than_the_plans_cannot_be_previewed():
    assert [diff(version=each).verdict for each in ("1.1.0", "1.2.0", "1.3.0")] == ["NoChange", "Safe", "Unknown"]


def test_with_no_plan_it_says_how_to_get_one():
    snapshot = world(final_state(load("install-succeeds")))
    results = [diff_install(snapshot, OlmOptions(package=each, namespace="demo")) for each in ("widget", "gizmo")]
    assert [(each.verdict, "--approval=manual" in each.findings[0].fix) for each in results] == [
        ("NoChange", True),
        ("Unknown", True),
    ]


def test_a_shared_plan_names_the_other_operator():
    result = diff_install(
        world(final_state(load("stuck-manual-neighbour"))), OlmOptions(package="widget", namespace="demo")
    )
    assert [(each.subject, each.detail) for each in result.differences if each.area == "operator"] == [
        ("gizmo", "1.0.0 → 1.1.0")
    ]
