"""op-install -f and op-status --export, as far as they need no controller."""

import json

import pytest

from kubectl_plugins import apply, export
from kubectl_plugins.cluster.kinds import CONFIG_MAP, NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from kubectl_plugins.engines.olm.api.subscription import pin_of
from kubectl_plugins.support.files import parse_documents
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.charts import crd
from tests.support.dev import write_tree
from tests.support.olm import approves
from tests.support.programs import ROOT
from tests.support.recordings import final_state, load
from tests.support.replay import REAL_CRDS

NAMESPACE_AND_GROUP = """\
apiVersion: v1
kind: Namespace
metadata: {name: demo}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: group, namespace: demo}
spec: {targetNamespaces: [demo]}
---
"""
GIZMO = """\
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: gizmo, namespace: demo, annotations: {kubectl-op/pinned-version: 1.0.0}}
spec: {name: gizmo, source: example, sourceNamespace: olm, channel: stable, installPlanApproval: Manual}
"""
SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: demo}\ndata: {a: b, c: 🦀}\n"


@pytest.fixture
def run(kubectl, stage, tmp_path):
    def op_install(text, *flags, expect=0):
        (tmp_path / "in.yaml").write_text(text)
        done = kubectl("op-install", "-f", "in.yaml", *flags, cwd=tmp_path)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    return op_install


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(
            GIZMO.replace("channel:", "chanel:"),
            "chanel",
            marks=pytest.mark.skipif(not REAL_CRDS.is_dir(), reason="the real CRDs are not beside this checkout"),
        ),
        (GIZMO.replace("annotations:", "anotations:"), "anotations"),
        (GIZMO.replace("stable", "nightly"), "has no channel nightly"),
        (GIZMO.replace("1.0.0", "7.0.0"), "has no version 7.0.0"),
        (GIZMO.replace("1.0.0", "1.10"), "is not text"),
        (GIZMO.replace("Manual", "manual"), "other than Manual or Automatic"),
        (GIZMO.replace("Manual", "Automatic"), "holds only with installPlanApproval: Manual"),
        (GIZMO.replace("Subscription", "Subscriptoin"), "neither the cluster nor these manifests"),
        (
            GIZMO.replace("namespace: demo", "namespace: absent"),
            "namespace absent of Subscription gizmo does not exist",
        ),
        (NAMESPACE_AND_GROUP.split("---\n")[1].replace("group", "second"), "a second one breaks them all"),
        (NAMESPACE_AND_GROUP.split("---\n")[1].replace("[demo]", "[x]"), "is also at in.yaml, line 5"),
        ("- a list\n", "is not a Kubernetes object"),
    ],
)
def test_a_fault_names_its_file_and_line_and_nothing_is_written(run, stage, cluster, text, words):
    stage.offer("default", "gizmo")
    errors = run(NAMESPACE_AND_GROUP + text, expect=1).stderr
    assert "in.yaml, line 10: " in errors and words in errors
    assert not cluster.get(NAMESPACE, "demo")


def test_a_dry_run_lists_what_it_cannot_check_yet(run, stage, cluster):
    catalog = {
        "apiVersion": SUBSCRIPTION.api_version,
        "kind": "CatalogSource",
        "metadata": {"name": "new", "namespace": "demo"},
    }
    resource = {"apiVersion": "example.com/v1", "kind": "Unheard", "metadata": {"name": "a"}}
    subscription = GIZMO.replace("example", "new").replace("olm,", "demo,")
    more = "".join(
        f"---\n{to_yaml(each)}" for each in (catalog | {"spec": {"sourceType": "grpc", "image": "x"}}, resource)
    )
    done = run(NAMESPACE_AND_GROUP + subscription + more, "--dry-run")
    assert "catalog doesn't serve: Subscription gizmo" in done.stderr and "CRD isn't there: Unheard a" in done.stderr
    assert len(done.stdout.splitlines()) == 5 and not cluster.get(NAMESPACE, "demo")


def test_again_changes_nothing_and_an_omitted_field_goes_but_no_omitted_object(run, cluster, proxy, through, tmp_path):
    run(NAMESPACE_AND_GROUP + SETTINGS)
    assert cluster.get(CONFIG_MAP, "settings", "demo")["data"] == {"a": "b", "c": "🦀"}
    assert apply(through, tmp_path / "in.yaml").changed is False
    assert all(each.method == "GET" or "dryRun" in each.query for each in proxy.requests)
    run(SETTINGS.replace("a: b, ", ""))
    assert cluster.get(CONFIG_MAP, "settings", "demo")["data"] == {"c": "🦀"} and cluster.get(NAMESPACE, "demo")


def test_a_resource_is_checked_against_the_crd_beside_it(run, kubectl):
    thing = {"apiVersion": "apply.example.com/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"szie": 1}}
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": [thing, crd("apply.example.com")]})
    assert "line 1, item 1: Thing a doesn't fit its CRD: spec.szie is unknown" in run(text, expect=1).stderr
    run(text.replace("szie", "size"), "--wait")
    assert (
        "default/a: spec.size is removed"
        in run(json.dumps(crd("apply.example.com", fields=())), "--diff", expect=3).stdout
    )
    kubectl("delete", "crd", "things.apply.example.com", check=True)


def test_a_kustomization_is_rendered(kubectl, stage, cluster, tmp_path):
    write_tree(
        tmp_path,
        {"all.yaml": NAMESPACE_AND_GROUP + SETTINGS, "kustomization.yaml": "resources: [all.yaml]\nnameSuffix: -b"},
    )
    assert "Give it with -k" in kubectl("op-install", "-f", tmp_path).stderr
    kubectl("op-install", "-k", tmp_path, check=True)
    assert cluster.get(CONFIG_MAP, "settings-b", "demo")


def test_a_pin_is_approved_up_to_exactly_its_version(run, stage, cluster):
    replay = stage.prepare("pinned-two-hops", "gizmo", also=[approves])
    replay.start(until=lambda event: "observed" in event.note)
    (report,) = json.loads(run(GIZMO, "--wait", "-o=json").stdout)["items"]
    assert (report["state"], report["version"], report["changed"]) == ("Ready", "1.0.0", True)
    assert cluster.get(SUBSCRIPTION, "gizmo", "demo").text("spec.startingCSV") == "gizmo.v1.0.0"
    assert json.loads(run(GIZMO, "--wait", "-o=json").stdout)["items"][0]["changed"] is False


def test_an_export_is_clean_and_leaves_dependencies_out(kubectl, stage, cluster):
    stage.settle(final_state(load("install-with-dependency")))
    patch = {"spec": {"installPlanApproval": "Manual", "config": {"env": [{"name": "LEVEL", "value": "x"}]}}}
    cluster.request("PATCH", SUBSCRIPTION.path("demo", "gadget"), body=patch)
    done = kubectl("op-status", "-A", "--export")
    objects = list(parse_documents(done.stdout, "export"))
    assert [each["kind"] for each in objects] == ["Namespace", "CatalogSource", "OperatorGroup", "Subscription"]
    assert objects == export(cluster, all_namespaces=True).objects and len(cluster.fetch(Query(SUBSCRIPTION))) == 2
    assert objects[-1]["metadata"] == {
        "name": "gadget",
        "namespace": "demo",
        "annotations": {"kubectl-op/pinned-version": "1.0.0"},
    }
    assert not done.stderr and "status" not in done.stdout


def test_a_released_export_asks_for_exactly_its_version(kubectl, stage, cluster):
    stage.settle(final_state(load("install-succeeds")))
    kubectl("create", "namespace", "shop", check=True)
    stage.offer("shop", "gizmo")
    done = kubectl("op-install", "-f", ROOT / "tests/data/released/gizmo.export.yaml", "--dry-run=server", "-o=json")
    (subscription,) = (Obj(item) for item in json.loads(done.stdout)["items"] if item["kind"] == "Subscription")
    assert (pin_of(subscription), subscription.text("spec.startingCSV")) == ("1.0.0", "gizmo.v1.0.0")
