"""`kubectl op-install`, through the real kubectl, against a real API server with OLM's recordings replayed."""

import json
import signal

import pytest
import yaml

import kubectl_plugins
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.olm.api.kinds import INSTALL_PLAN, OPERATOR_GROUP, SUBSCRIPTION
from tests.support.olm import EXPECTED, approves, assert_verdict, edits_subscription
from tests.support.recordings import before_step, load
from tests.support.replay import eventually, put


def everything(cluster):
    kinds = (NAMESPACE, OPERATOR_GROUP, SUBSCRIPTION, INSTALL_PLAN)
    return [(item.uid, item.resource_version) for kind in kinds for item in cluster.fetch(Query(kind))]


def bare_cluster(stage, *namespaces):
    stage.replay("install-succeeds").run(until=lambda event: event.type != "EXISTING")
    stage.offer("default")
    for name in namespaces:
        put(stage.cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        stage.offer(name)


@pytest.mark.parametrize(
    ("name", "exit_code"),
    [
        ("install-succeeds", 0),
        ("install-with-dependency", 0),
        ("install-truncated-operator-name", 0),
        ("upgrade-automatic-two-hops", 0),
        ("stuck-manual-neighbour", 5),
        ("stuck-missing-dependency", 3),
        ("stuck-min-kube-version", 3),
        ("stuck-plan-failed-removed-api", 3),
    ],
)
def test_wait_ends_in_the_recorded_verdict(stage, kubectl, name, exit_code):
    expected = EXPECTED[name]["status"]
    stage.prepare(name, expected["name"], namespace=expected["namespace"]).start()
    done = kubectl("op-install", expected["name"], "-n", expected["namespace"], "--wait", "--grace=4s", "-o=json")
    report = json.loads(done.stdout)
    assert_verdict(report, expected)
    assert (done.returncode, report["changed"], report["context"]) == (exit_code, True, "test")
    assert "\x1b" not in done.stderr


def test_a_retried_cause_lasts_until_the_timeout_and_is_explained(stage, kubectl):
    stage.prepare("stuck-image-pull", "badimage").start()
    done = kubectl("op-install", "badimage", "-n", "demo", "--wait", "--grace=0", "--timeout=15s")
    assert done.returncode == 3
    assert done.stdout.startswith("badimage is stuck: its image registry.example.com/no-such-image:v1 cannot be pulled")
    assert "Back-off pulling image" in done.stdout
    assert "kubectl --context test -n demo describe pod badimage-" in done.stdout
    assert "Left in the cluster: Subscription badimage" in done.stderr
    assert "kubectl op-install badimage --wait -n demo --context test" in done.stderr


def test_silence_from_olm_is_progressing_at_the_timeout(stage, kubectl):
    stage.prepare("install-succeeds", "widget")
    done = kubectl("op-install", "widget", "-n", "demo", "--wait", "--timeout=8s")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        4,
        "widget is still progressing: Subscription widget: not resolved yet",
    )
    assert kubectl("op-install", "widget", "-n", "demo", "--wait", "--timeout=0").returncode == 4
    assert kubectl("op-install", "widget", "-n", "demo").returncode == 0


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_wait_says_where_things_stand(stage, kubectl, interruption):
    stage.prepare("stuck-image-pull", "badimage").start()
    process = kubectl.start("op-install", "badimage", "-n", "demo", "--wait", "-o", "json")
    next(line for line in process.stderr if "ImagePullFailed" in line)
    process.send_signal(interruption)
    out, err = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["findings"][0]["code"]) == (130, "ImagePullFailed")
    assert "wait again:\n  kubectl op-install badimage --wait" in err and "Traceback" not in err


def test_deleting_the_subscription_fails_the_wait(stage, kubectl, cluster):
    stage.prepare("install-succeeds", "widget")
    process = kubectl.start("op-install", "widget", "-n", "demo", "--wait", "-o", "json")
    next(line for line in process.stderr if "not resolved yet" in line)
    cluster.request("DELETE", SUBSCRIPTION.path("demo", "widget"))
    out, _ = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["findings"][0]["code"]) == (3, "Deleted")


def test_running_it_again_changes_nothing(stage, kubectl, cluster):
    stage.replay("install-succeeds").run()
    stage.offer("demo", "widget")
    before = everything(cluster)
    done = kubectl("op-install", "widget", "-n", "demo", "--channel", "stable", "--wait", "-o", "yaml")
    report = yaml.safe_load(done.stdout)
    assert (done.returncode, report["state"], report.pop("changed"), report.pop("backup")) == (0, "Ready", False, None)
    assert everything(cluster) == before
    assert json.loads(kubectl("op-status", "widget", "-n", "demo", "-o", "json").stdout) == report


def test_a_config_change_is_not_satisfied_by_the_success_before_it(stage, kubectl):
    stage.replay("install-succeeds").run()
    stage.offer("demo", "widget")
    done = kubectl("op-install", "widget", "-n", "demo", "--env", "LOG=debug", "--wait", "--timeout=8s")
    assert done.returncode == 4
    assert "waiting for OLM to give it the new env" in done.stdout


def test_config_changes_as_recorded(stage, kubectl):
    events = before_step(load("config-changes"), "--config")
    stage.prepare(events, "widget", also=[edits_subscription]).start()
    for flags in ([], ["--env=LOG=debug", "--env=TRACE=1"], ["--env=TRACE-"]):
        assert kubectl("op-install", "widget", "-n", "demo", *flags, "--wait").returncode == 0
        pods = json.loads(kubectl("get", "deployment", "widget", "-n", "demo", "-o", "json").stdout)
        names = {entry["name"] for entry in pods["spec"]["template"]["spec"]["containers"][0]["env"]}
        assert ("LOG" in names, "TRACE" in names) == (bool(flags), len(flags) == 2)


def test_a_pin_approves_each_hop_even_without_wait(stage, kubectl, cluster):
    replay = stage.prepare("pinned-two-hops", "gizmo", also=[approves, edits_subscription]).start()
    assert kubectl("op-install", "gizmo", "-n", "demo", "--version", "1.0.0", "--wait").returncode == 0
    done = kubectl("op-install", "gizmo", "-n", "demo", "--version", "v1.2.0")
    assert done.returncode == 0
    assert [line.split()[-1] for line in done.stderr.splitlines() if "approved for" in line] == [
        "gizmo.v1.1.0",
        "gizmo.v1.2.0",
    ]
    replay.finish()
    assert kubectl("op-install", "gizmo", "-n", "demo", "--wait").stdout.startswith("gizmo 1.2.0 is ready")


def test_a_pin_leaves_the_plan_beyond_it_alone(stage, kubectl, cluster):
    stage.replay("upgrade-manual-step-by-step").run()
    stage.offer("demo", "gizmo")
    done = kubectl("op-install", "gizmo", "-n", "demo", "--version", "1.1.0", "--wait", "-o", "json")
    assert_verdict(json.loads(done.stdout), EXPECTED["upgrade-manual-step-by-step"]["status"])
    assert cluster.get(INSTALL_PLAN, "install-qpwcb", "demo").at("spec.approved") is False


def test_approve_touches_only_the_plan(stage, kubectl, cluster):
    stage.replay("upgrade-manual-step-by-step").run()
    stage.offer("demo", "gizmo")
    before = everything(cluster)
    dry_run = kubectl("op-install", "gizmo", "-n", "demo", "--approve", "--dry-run")
    assert "InstallPlan install-qpwcb configured" in dry_run.stdout and everything(cluster) == before
    subscription = cluster.get(SUBSCRIPTION, "gizmo", "demo")
    done = kubectl("op-install", "gizmo", "-n", "demo", "--approve", "-o", "json")
    assert (done.returncode, json.loads(done.stdout)["changed"]) == (0, True)
    assert cluster.get(INSTALL_PLAN, "install-qpwcb", "demo").at("spec.approved") is True
    assert cluster.get(SUBSCRIPTION, "gizmo", "demo") == subscription


def test_a_shared_plan_needs_its_own_flag(stage, kubectl, cluster):
    stage.replay("stuck-manual-neighbour").run()
    stage.offer("demo", "widget")
    done = kubectl("op-install", "widget", "-n", "demo", "--approve")
    assert done.returncode == 5 and "gizmo.v1.1.0" in done.stdout
    assert cluster.get(INSTALL_PLAN, "install-mrb7v", "demo").at("spec.approved") is False
    assert kubectl("op-install", "widget", "-n", "demo", "--approve", "--approve-shared").returncode == 0
    assert cluster.get(INSTALL_PLAN, "install-mrb7v", "demo").at("spec.approved") is True


def test_unpacking_is_a_step(stage, kubectl):
    events = before_step(load("bundle-is-unpacked"), "--version=1.1.0")
    replay = stage.prepare(events, "parcel", also=[approves])
    replay.start(until=lambda event: event.before.condition("BundleUnpacking", "True"))
    process = kubectl.start("op-install", "parcel", "-n", "demo", "--version=1.0.0", "--wait")
    assert next(line for line in process.stderr if "Bundle" in line).startswith("◎ Bundle parcel: unpacking")
    replay.finish()
    replay.start()
    assert process.communicate(timeout=60)[0].startswith("parcel 1.0.0 is ready")


def test_it_creates_the_namespace_and_a_group_that_fits(stage, kubectl, cluster):
    bare_cluster(stage)
    done = kubectl("op-install", "widget", "-n", "fresh", "--create-namespace")
    assert done.returncode == 0
    assert done.stderr.startswith("Installing widget into fresh, context test\n")
    assert "OperatorGroup fresh created: the namespace had none; it targets all namespaces" in done.stderr
    assert not cluster.get(OPERATOR_GROUP, "fresh", "fresh").at("spec.targetNamespaces")
    assert cluster.get(SUBSCRIPTION, "widget", "fresh")["spec"] == {
        "name": "widget",
        "channel": "stable",
        "source": "example",
        "sourceNamespace": "olm",
        "installPlanApproval": "Automatic",
    }


@pytest.mark.parametrize("mode", ["--dry-run", "--dry-run=server"])
def test_a_dry_run_prints_what_it_would_write(stage, kubectl, cluster, mode):
    bare_cluster(stage, "there")
    before = everything(cluster)
    for namespace, kinds in (("there", []), ("fresh", ["Namespace"])):
        done = kubectl("op-install", mode, "gizmo", "-n", namespace, "--create-namespace", "--version=1.1.0", "-o=yaml")
        items = yaml.safe_load(done.stdout)["items"]
        assert [item["kind"] for item in items] == [*kinds, "OperatorGroup", "Subscription"]
        assert items[-1]["spec"]["startingCSV"] == "gizmo.v1.1.0"
    assert everything(cluster) == before


def test_a_refusal_writes_nothing(stage, kubectl, cluster):
    bare_cluster(stage, "there")
    before = everything(cluster)
    for words, code, hint in [
        ("wigdet -n there", "PackageNotFound", "did you mean widget"),
        ("widget -n there --channel beta", "ChannelNotFound", "it has stable"),
        ("gizmo -n there --version 3.0.0", "VersionNotFound", "1.2.0, 1.1.0, 1.0.0"),
        ("widget -n nowhere", "NamespaceNotFound", "--create-namespace"),
        ("widget", "NoOperatorGroup", "-n default"),
        ("widget -n new --create-namespace --target-namespaces a,there", "TargetNamespaceMissing", "namespace a "),
    ]:
        done = kubectl("op-install", *words.split(), "-o", "json")
        report = json.loads(done.stdout)
        assert (done.returncode, report["state"], report["changed"]) == (1, "Refused", False)
        assert report["findings"][0]["code"] == code and hint in done.stderr
    assert everything(cluster) == before


@pytest.mark.parametrize(
    "flags",
    [
        "--version 1.0.0 --approval automatic",
        "--target-namespaces a --watch-all-namespaces",
        "--target-namespaces=",
        "--target-namespaces a,,b",
        "--version=",
        "--timeout 5",
        "--env NOVALUE",
        "-n Not_A_Name",
    ],
)
def test_wrong_usage_exits_2(stage, kubectl, flags):
    done = kubectl("op-install", "widget", *flags.split())
    assert (done.returncode, done.stdout) == (2, "")


def test_the_library_does_the_same_and_prints_nothing(stage, control_plane, capfd):
    stage.prepare("install-succeeds", "widget").start()
    cluster, seen = kubectl_plugins.connect(kubeconfig=control_plane.kubeconfig), []
    with pytest.raises(kubectl_plugins.Error) as refusal:
        kubectl_plugins.install(cluster, "widget", namespace="demo", channel="beta")
    assert refusal.value.report.state == "Refused"
    change = kubectl_plugins.install(cluster, "widget", namespace="demo")
    report = kubectl_plugins.wait(cluster, change, timeout=60, on_progress=seen.append)
    assert (report.state, report.version, seen[-1]) == ("Ready", "1.0.0", report)
    assert kubectl_plugins.wait(cluster, change, timeout=1, stable_for=60).state == "Progressing"
    assert kubectl_plugins.wait(cluster, change, timeout=30, stable_for=1).state == "Ready"
    assert eventually(lambda: kubectl_plugins.status(cluster, "widget", namespace="demo").state == "Ready")
    assert capfd.readouterr() == ("", "")
