"""The library does what the commands do, and prints nothing."""

import json

import pytest

import kubectl_plugins as op
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, INSTALL_PLAN, OPERATOR_GROUP, SUBSCRIPTION
from tests.support.groups import NARROWED, ROLE, state
from tests.support.olm import widget
from tests.support.programs import ROOT
from tests.support.recordings import final_state, load
from tests.support.replay import eventually


@pytest.fixture(autouse=True)
def _prints_nothing(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert capfd.readouterr() == ("", "")


def titles(change):
    return [f"{write.title} {write.verb}" for write in change.writes]


@pytest.mark.parametrize("dry_run", [True, "client", "server"])
def test_a_dry_run_of_an_install(stage, cluster, dry_run):
    stage.prepare("install-succeeds", "widget")
    change = op.install(cluster, "widget", namespace="demo", dry_run=dry_run, timeout=30)
    assert (change.changed, titles(change)) == (False, ["Subscription widget created"])
    assert not cluster.get(SUBSCRIPTION, "widget", "demo")


def test_a_dry_run_never_approves(stage, cluster):
    stage.replay("upgrade-manual-step-by-step").run()
    stage.offer("demo", "gizmo")
    change = op.install(cluster, "gizmo", namespace="demo", approve=True, dry_run=True)
    assert titles(change) == ["InstallPlan install-qpwcb configured"]
    with pytest.raises(op.Error, match="dry run"):
        op.wait(cluster, change)
    assert cluster.get(INSTALL_PLAN, "install-qpwcb", "demo").at("spec.approved") is False


def test_an_option_that_the_engine_lacks_is_named(stage, cluster):
    with pytest.raises(op.Error, match="engine olm does not take --chanel"):
        op.install(cluster, "widget", namespace="demo", chanel="stable")


def test_waiting_for_someone_elses_install(stage, cluster):
    replay, states = stage.prepare("install-succeeds", "widget"), []

    def install_once_we_wait(report):
        if not states:
            replay.start()
            op.install(cluster, "widget", namespace="demo")
        states.append(report.state)

    report = op.wait_for(cluster, "widget", namespace="demo", timeout=60, on_progress=install_once_we_wait)
    assert (states[0], report.state, report.version) == ("Progressing", "Ready", "1.0.0")
    assert [each.name for each in op.wait_for(cluster, all_namespaces=True).members] == ["widget"]
    assert op.watch(cluster, "widget", namespace="demo", on_change=states.append, timeout=0) == states[-1]


def test_a_dump_gives_the_clusters_verdict(stage, cluster, tmp_path):
    stage.settle(final_state(load("stuck-image-pull")))
    op.save_dump(cluster, tmp_path / "dump.yaml", namespace="demo")
    assert op.status(op.load_dump(tmp_path / "dump.yaml"), "badimage").cause.code == "ImagePullFailed"


def test_catalogs(stage, cluster):
    stage.prepare("install-succeeds", "widget")
    assert [package.name for package in op.search_catalogs(cluster, "WIDG", namespace="demo")] == ["widget"]
    (package,) = op.show_package(cluster, "widget", namespace="demo")
    assert package.details["channels"] == [{"name": "stable", "versions": ["1.0.0"]}]
    added = op.add_catalog(cluster, "mine", address="127.0.0.1:1", namespace="demo")
    assert (added.changed, op.wait(cluster, added, timeout=0).state) == (True, "Progressing")
    assert [catalog.name for catalog in op.list_catalogs(cluster, namespace="demo")] == ["mine"]
    assert titles(op.remove_catalog(cluster, "mine", namespace="demo", dry_run=True)) == ["CatalogSource mine deleted"]
    assert op.wait(cluster, op.remove_catalog(cluster, "mine", namespace="demo")).state == "Ready"
    assert not cluster.get(CATALOG_SOURCE, "mine", "demo")


def test_a_dry_run_of_an_uninstall(stage, cluster, tmp_path):
    stage.settle(final_state(load("install-succeeds")))
    widget(cluster, "demo", "mine")
    change = op.uninstall(cluster, "widget", namespace="demo", delete_operands=True, dry_run=True)
    assert titles(change) == [
        "Widget mine deleted",
        "Subscription widget deleted",
        "ClusterServiceVersion widget.v1.0.0 deleted",
    ]
    assert cluster.get(SUBSCRIPTION, "widget", "demo") and not list(tmp_path.iterdir())
    assert op.uninstall(cluster, "nothing", namespace="demo", ignore_not_found=True).changed is False


def test_groups(stage, cluster):
    stage.settle(state(NARROWED))
    with pytest.raises(op.Refused, match="does not exist"):
        op.set_targets(cluster, namespace="demo", add=["absent"])
    assert op.set_targets(cluster, namespace="demo", add=["olm"], dry_run=True).diff.gained == ["olm"]
    unchanged = op.set_targets(cluster, namespace="demo", add=["team-a"])
    assert (unchanged.changed, op.wait(cluster, unchanged).cause.code) == (False, "LeftoverClusterAccess")
    assert [actor.name for actor in op.operators_acting_on(cluster, "olm")[0]] == ["widget.v1.0.0"]

    repaired = op.repair_groups(cluster, namespace="demo")
    assert ROLE in repaired.backup.read_text() and not cluster.get(CLUSTER_ROLE, ROLE)
    assert op.set_targets(cluster, namespace="demo", add=["olm"]).changed
    assert cluster.get(OPERATOR_GROUP, "group", "demo").at("spec.targetNamespaces") == ["team-a", "olm"]


def test_a_released_backup_of_a_chart_restores(stage, kubectl):
    backup = ROOT / "tests/data/released/loom.backup.yaml"
    eventually(lambda: kubectl("apply", "--server-side", "-f", backup).returncode == 0, "the restore")
    assert json.loads(kubectl("get", "loom", "mine", "-o=json").stdout)["spec"] == {"count": 3, "threads": "on"}


def test_a_released_backup_restores(stage, cluster, kubectl):
    kubectl("create", "namespace", "p3", check=True)
    backup = ROOT / "tests/data/released/gizmo.backup.yaml"
    eventually(lambda: kubectl("apply", "--server-side", "-f", backup).returncode == 0, "the restore")
    assert json.loads(kubectl("get", "gizmo", "mine", "-n=p3", "-o=json").stdout)["spec"] == {"note": "yes", "size": 3}
