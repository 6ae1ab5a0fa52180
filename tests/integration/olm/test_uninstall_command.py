"""`kubectl op-uninstall`, against a real API server."""

import itertools
import json
import os
import pty
import subprocess
import threading

import pytest

import kubectl_plugins
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.olm.api.kinds import CSV, INSTALL_PLAN, OPERATOR_GROUP, SUBSCRIPTION
from tests.support.olm import WIDGET, edited, widget
from tests.support.programs import Kubectl
from tests.support.proxy import HANG, FaultProxy
from tests.support.recordings import final_state, load
from tests.support.replay import eventually

EVERYTHING = ("--delete-operands", "--delete-crds", "--delete-group")


@pytest.fixture(autouse=True)
def _backups_go_to_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def alive(cluster):
    kinds = (SUBSCRIPTION, CSV, OPERATOR_GROUP, WIDGET, CRD)
    found = (item for kind in kinds for item in cluster.fetch(Query(kind, metadata_only=True)) if not item.deleting)
    return {f"{item.kind} {item.namespace}/{item.name}" for item in found if "coreos.com" not in item.name}


def settle(stage, name, *widgets):
    stage.settle(final_state(load(name)) if isinstance(name, str) else name)
    for place in widgets:
        widget(stage.cluster, *place.split("/"))
    return alive(stage.cluster)


def users_deletion(event):
    gone = event.type == "DELETED" or event.object.deleting
    return event.object.kind in ("Subscription", "ClusterServiceVersion") and gone and not event.before.deleting


@pytest.mark.parametrize(
    ("recording", "package", "code"),
    [
        ("life-of-a-healthy-one", "widget", 0),
        ("life-of-a-failed-plan", "relic", 3),
        ("life-of-a-bad-image", "badimage", 3),
    ],
)
def test_search_show_install_uninstall_and_install_again(stage, kubectl, recording, package, code):
    stage.prepare(
        recording,
        package,
        also=[users_deletion, lambda e: (e.type, e.object.kind) == ("DELETED", "InstallPlan") and package == "relic"],
    ).start()
    assert kubectl("op-catalog", "search", package, "-n=demo", "-o=name", "--engine=olm").stdout == f"{package}\n"
    assert f"op-install {package} " in kubectl("op-catalog", "show", package, "-n=demo", "--engine=olm").stdout
    install = ("op-install", package, "-n=demo", "--wait", f"--timeout={'15s' if package == 'badimage' else '90s'}")
    assert kubectl(*install).returncode == code
    done = kubectl("op-uninstall", package, "-n=demo", "--yes", "--wait", "--timeout=90s")
    assert (done.returncode, done.stdout) == (0, f"{package} is removed\n"), done.stderr
    assert kubectl(*install).returncode == code


def test_by_default_no_data_goes(stage, kubectl, cluster, tmp_path):
    before = settle(stage, "install-succeeds", "demo/a", "olm/b")
    done = kubectl("op-uninstall", "widget", "-n", "demo", "--yes")
    assert (done.returncode, done.stdout) == (0, "widget is being removed\n")
    assert "2 widgets.example.com in demo, olm (your data)" in done.stderr.partition("Will stay:")[2]
    assert before - alive(cluster) == {"Subscription demo/widget", "ClusterServiceVersion demo/widget.v1.0.0"}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("recording", "widgets", "words", "code"),
    [
        ("install-succeeds", ["demo/a"], "widget --delete-crds", "CustomResourcesRemain"),
        (
            "install-succeeds",
            ["demo/a", "olm/b"],
            "widget --delete-crds --delete-operands --force",
            "CustomResourcesRemain",
        ),
        ("conflict-overlapping-groups", [], "widget --delete-crds --force", "StillNeeded"),
        ("install-with-dependency", [], "cog", "StillNeeded"),
        ("install-with-dependency", [], "cog --force --delete-crds", "StillNeeded"),
        ("healthy-beside-broken-neighbour", [], "widget --delete-group", "StillNeeded"),
    ],
)
def test_a_refusal_deletes_nothing(stage, kubectl, cluster, recording, widgets, words, code):
    before = settle(stage, recording, *widgets)
    done = kubectl("op-uninstall", *words.split(), "-n", "demo", "--yes", "-o", "json")
    assert (done.returncode, json.loads(done.stdout)["findings"][0]["code"]) == (1, code)
    assert alive(cluster) == before


def test_nothing_goes_without_consent_a_backup_or_a_full_list(stage, kubectl, cluster, control_plane, tmp_path):
    before = settle(stage, "install-succeeds", "demo/a")
    words = ("op-uninstall", "widget", "-n", "demo", *EVERYTHING)
    assert "--yes" in kubectl(*words, stdin="yes\n").stderr
    assert "cannot be written" in kubectl(*words, "--yes", "--backup", tmp_path / "no/such/folder").stderr
    for mode in ("--dry-run", "--dry-run=server"):
        assert "Widget a deleted" in kubectl(*words, mode).stdout
    assert kubectl("op-uninstall", "widget.demo", "--yes").returncode == 1  # -n decides where we delete
    with FaultProxy(control_plane) as proxy:
        proxy.fault = lambda request: 500 if request.path.endswith("/widgets") else None
        assert "cannot all be listed" in Kubectl(proxy.kubeconfig(tmp_path))(*words, "--yes").stderr
    assert alive(cluster) == before and not list(tmp_path.glob("*.yaml"))


@pytest.mark.parametrize(("answer", "more", "code"), [("n", False, 1), ("y", False, 0), ("y", True, 1)])
def test_it_asks_on_a_terminal_and_deletes_no_more_than_it_showed(stage, kubectl, cluster, answer, more, code):
    before = settle(stage, "install-succeeds", "demo/a")
    ours, theirs = pty.openpty()
    process = kubectl.start("op-uninstall", "widget", "-n", "demo", "--delete-operands", stdin=theirs, stderr=theirs)
    shown = b""
    while b"[y/N]" not in shown:
        shown += os.read(ours, 4096)
    assert b"1 widgets.example.com in demo" in shown
    if more:
        widget(cluster, "demo", "late")
    os.write(ours, f"{answer}\n".encode())
    assert process.wait(60) == code
    assert (before <= alive(cluster)) == bool(code)


def test_operands_go_only_where_it_alone_serves(stage, kubectl, cluster):
    before = settle(stage, "conflict-overlapping-groups", "team-a/served", "olm/elsewhere")
    assert kubectl("op-uninstall", "widget", "-n", "other", "--delete-operands", "--yes").returncode == 0
    assert not any(name.startswith("Widget") for name in before - alive(cluster))  # the loser of the conflict
    cluster.request("PATCH", CSV.path("other", "widget.v1.0.0"), body={"metadata": {"finalizers": None}})
    assert kubectl("op-uninstall", "widget", "-n", "demo", "--delete-operands", "--yes").returncode == 0
    assert {name for name in alive(cluster) if name.startswith("Widget")} == {"Widget olm/elsewhere"}


def test_a_subscription_to_a_copy_takes_nothing_of_the_real_install(stage, kubectl, cluster):
    before = settle(stage, "false-success-installed-csv-is-a-copy", "demo/a")
    assert kubectl("op-uninstall", "widget", "-n", "demo", "--delete-operands", "--yes").returncode == 0
    assert before - alive(cluster) == {"Subscription demo/widget"}


def test_the_saved_file_restores(stage, kubectl, cluster, tmp_path):
    settle(stage, "install-succeeds")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"}
    original = widget(cluster, "demo", "a", labels={"team": "007"}, ownerReferences=[owner])
    (tmp_path / "saved.yaml").write_text("an earlier backup")
    done = kubectl("op-uninstall", "widget", "-n", "demo", "--yes", "--backup", "saved.yaml", *EVERYTHING)
    assert done.returncode == 0 and (tmp_path / "saved.yaml").read_text() == "an earlier backup"
    assert (tmp_path / "saved-2.yaml").stat().st_mode & 0o777 == 0o600
    eventually(lambda: not cluster.get(CRD, WIDGET.resource))
    command = next(line for line in done.stderr.splitlines() if " --restore " in line)
    subprocess.run(command, shell=True, env=kubectl.environment | {"HOME": str(tmp_path)}, check=True)
    restored = cluster.get(WIDGET, "a", "demo")
    assert (restored["spec"], restored.labels) == (original["spec"], original.labels)
    assert not restored.at("metadata.ownerReferences")


def test_a_stuck_finalizer_is_explained_and_the_operator_stays(stage, kubectl, cluster):
    settle(stage, "install-succeeds")
    widget(cluster, "demo", "a", finalizers=["example.com/tidy"])
    words = ("op-uninstall", "widget", "-n", "demo", "--yes", "--delete-operands", "--finalizers=run")
    done = kubectl(*words, "--timeout=14s")
    assert done.returncode == 3 and "Widget a is held by the finalizer example.com/tidy" in done.stdout
    assert "Subscription demo/widget" in alive(cluster)
    subprocess.run(done.stdout.splitlines()[-1], shell=True, env=kubectl.environment, check=True)
    assert kubectl(*words).returncode == 0


def test_it_names_the_dependency_that_is_now_unused(stage, kubectl, cluster):
    settle(stage, "install-with-dependency")
    done = kubectl("op-uninstall", "gadget", "-n", "demo", "--yes")
    assert "now unused: kubectl op-uninstall cog -n demo --context test" in done.stderr
    assert "Subscription demo/cog-stable-example-olm" in alive(cluster)
    assert kubectl("op-uninstall", "cog", "-n", "demo", "--yes").returncode == 0


def test_a_shared_plan_is_left_to_the_neighbour(stage, cluster):
    settle(stage, "stuck-manual-neighbour")
    change = kubectl_plugins.uninstall(cluster, "widget", namespace="demo")
    assert kubectl_plugins.wait(cluster, change, timeout=30).state == "Ready"
    assert cluster.get(INSTALL_PLAN, "install-mrb7v", "demo") and cluster.get(CSV, "gizmo.v1.0.0", "demo")
    with pytest.raises(kubectl_plugins.NotFound):
        kubectl_plugins.uninstall(cluster, "widget", namespace="demo")


def test_killed_at_any_write_it_is_finished_by_running_it_again(stage, kubectl, cluster, control_plane, tmp_path):
    objects = edited(final_state(load("install-succeeds")), "Subscription", "widget", {"metadata": {"name": "mine"}})
    words = ("op-uninstall", "mine", "-n", "demo", "--yes", *EVERYTHING)
    with FaultProxy(control_plane) as proxy:
        for survived in itertools.count():
            settle(stage, list(map(Obj, objects)), "demo/a")
            writes, reached = itertools.count(), threading.Event()
            proxy.fault = lambda r, n=survived, w=writes, e=reached: (
                (e.set() or HANG) if r.is_write and next(w) == n else None
            )
            process = Kubectl(proxy.kubeconfig(tmp_path)).start(*words)
            eventually(lambda process=process, reached=reached: reached.is_set() or process.poll() is not None)
            process.kill()
            process.communicate()
            assert kubectl(*words).returncode == 0
            assert alive(cluster) == {"OperatorGroup operators/global-operators"}
            stage.clear()
            if not reached.is_set():
                break
    assert survived == 6


def test_the_manifest_of_a_subscription_removes_its_operator_and_no_data(stage, kubectl, cluster, tmp_path):
    stage.prepare("life-of-a-healthy-one", "widget", also=[users_deletion]).start()
    kubectl("op-install", "widget", "-n=demo", "--wait", check=True)
    widget(cluster, "demo", "a")
    before = alive(cluster)
    (tmp_path / "export.yaml").write_text(kubectl("op-status", "widget", "-n=demo", "--export", check=True).stdout)
    done = kubectl("op-uninstall", "-f", "export.yaml", "--yes", "--timeout=60s")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stderr.count("  OperatorGroup group") == 1
    assert before - alive(cluster) == {"Subscription demo/widget", "ClusterServiceVersion demo/widget.v1.0.0"}
