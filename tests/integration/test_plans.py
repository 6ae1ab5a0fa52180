"""On every path that writes, whatever changed or went was in the plan that a dry run gave."""

import json
from functools import partial

import pytest

import kubectl_plugins as op
from kubectl_plugins.cluster import kinds
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.marks import RELEASE_NAME
from kubectl_plugins.terminal.output import as_list
from tests.support import kudo, olm_v1
from tests.support.charts import HelmUser, controller, crd, dead_webhook
from tests.support.groups import NARROWED, state
from tests.support.inventory import differing, inventory
from tests.support.olm import widget
from tests.support.recordings import final_state, load
from tests.support.replay import install_crds, put


@pytest.fixture
def as_planned(cluster, stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(action, *arguments, **options):
        call = partial(action, cluster, *arguments, **options)
        before = inventory(cluster)
        plan = call(dry_run=True)
        assert not differing(before, inventory(cluster)), "the dry run wrote"
        change = call()
        after = inventory(cluster)
        planned = {Ref(write.kind.name, write.result.name, write.result.namespace) for write in plan.writes}
        releases = {ref.name for ref in planned if ref.kind == "Release"}
        changed = differing(before, after)
        unplanned = {ref for ref in changed - planned if _release_of(after.get(ref) or before[ref]) not in releases}
        assert changed and not unplanned
        return change

    return run


def _release_of(item):
    return item.annotations.get(RELEASE_NAME) or (item.labels.get("owner") == "helm" and item.labels["name"])


@pytest.fixture
def user(control_plane, cluster, stage, tmp_path, monkeypatch):
    put(cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "demo"}})
    someone = HelmUser(control_plane.kubeconfig, "demo", tmp_path)
    monkeypatch.setenv("PATH", someone.kubectl.environment["PATH"])
    monkeypatch.setenv("HOME", str(tmp_path))
    return someone


def test_olm_install_and_catalogs(stage, as_planned):
    stage.prepare("install-succeeds", "widget")
    as_planned(op.install, "widget", namespace="demo")
    as_planned(op.add_catalog, "mine", address="127.0.0.1:1", namespace="demo")
    as_planned(op.remove_catalog, "mine", namespace="demo")


def test_olm_uninstall_and_restore(stage, cluster, as_planned):
    stage.settle(final_state(load("install-succeeds")))
    widget(cluster, "demo", "mine")
    everything = {"delete_operands": True, "delete_group": True}
    as_planned(op.restore, as_planned(op.uninstall, "widget", namespace="demo", **everything).backup)


def test_groups(stage, as_planned):
    stage.settle(state(NARROWED))
    as_planned(op.repair_groups, namespace="demo")
    as_planned(op.set_targets, namespace="demo", add=["olm"])


def test_kudo(user, cluster, as_planned, repository):
    install_crds(cluster, "kudo", kudo.KINDS)
    as_planned(op.install, str(kudo.PACKAGES / "shop"), namespace="demo")
    as_planned(op.uninstall, "shop-instance", namespace="demo")


def test_olm_v1(user, cluster, as_planned):
    install_crds(cluster, "olm-v1", olm_v1.KINDS)
    as_planned(op.add_catalog, "mine", "registry.example.com/catalog:1", engine="olm-v1")
    user.run("create", "serviceaccount", "installer")
    as_planned(op.install, "widget", namespace="demo", engine="olm-v1", service_account="installer")
    as_planned(op.uninstall, "widget", namespace="demo", engine="olm-v1")
    assert not cluster.get(EXTENSION, "widget")


def test_helm_and_migration(user, as_planned):
    as_planned(op.install, user.chart(controller(user.group), [crd(user.group, "v1", "v2")]), namespace="demo")
    user.make("a")
    as_planned(op.install, user.chart(controller(user.group), [crd(user.group, "v2", "v1")], "2.0.0"), namespace="demo")
    as_planned(op.install, "keeper", namespace="demo", migrate_stored_versions=True)
    as_planned(op.uninstall, "keeper", namespace="demo", delete_operands=True)


def test_manifests_with_a_claim(user, cluster, as_planned, tmp_path):
    rules = [{"apiGroups": [user.group], "resources": ["things", "things/status"], "verbs": ["*"]}]
    (tmp_path / "all.json").write_text(json.dumps(as_list([crd(user.group), *controller(user.group, rules=rules)])))
    as_planned(op.apply, "all.json", namespace="demo")
    user.make("a")
    user.claim("data", owner=user.report("get", user.crd_name, "a"))
    as_planned(op.uninstall, "keeper", namespace="demo", delete_operands=True)
    assert not cluster.get(kinds.VOLUME_CLAIM, "data", "demo").owner_uids


def test_leftovers(user, cluster, as_planned):
    put(cluster, crd(user.group))
    user.make("a", finalizers=["tidy"])
    user.run("delete", user.crd_name, "a", "--wait=false")
    user.run("apply", "-f", "-", stdin=json.dumps(dead_webhook(user) | {"webhooks": _harmless(user)}))
    as_planned(op.remove_leftovers, force=True)


def _harmless(user):
    """The server goes on calling a webhook for a moment after it was deleted."""
    return [webhook | {"failurePolicy": "Ignore"} for webhook in dead_webhook(user)["webhooks"]]
