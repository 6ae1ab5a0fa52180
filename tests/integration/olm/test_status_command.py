"""`kubectl op-status`, from a real API server and from dumps."""

import json

import pytest
import yaml

import kubectl_plugins
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.api.kinds import OPERATOR, SUBSCRIPTION
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.olm import EXPECTED, assert_verdict, edited, subscribes
from tests.support.programs import Kubectl
from tests.support.recordings import before_step, final_state, load

EXIT_CODES = {"Ready": 0, "Stuck": 3, "Failed": 3, "NeedsApproval": 5}
WITH_STATUS = [name for name, entry in EXPECTED.items() if "status" in entry]


def as_list(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


@pytest.fixture
def offline(control_plane_programs):
    return Kubectl()


@pytest.mark.parametrize("name", WITH_STATUS)
def test_the_verdict_is_the_same_from_a_server_and_from_dumps(stage, kubectl, offline, tmp_path, name):
    expected, objects = EXPECTED[name]["status"], final_state(load(name))
    stage.settle(objects)
    words = ("op-status", expected["name"], "-n", expected["namespace"], "-o", "json")
    live = kubectl(*words, "--dump", tmp_path / "dump.yaml")
    for done in (live, offline(*words, "-f", "-", stdin=as_list(objects))):
        assert_verdict(json.loads(done.stdout), expected)
        assert done.returncode == EXIT_CODES[expected["state"]]
    dumped = json.loads(offline(*words, "-f", tmp_path / "dump.yaml").stdout)
    dumped["notChecked"] = [gap for gap in dumped["notChecked"] if gap["kind"] != "PodLog"]  # logs stay out of dumps
    assert dumped == json.loads(live.stdout)


def test_the_listing(stage, kubectl):
    stage.settle(final_state(load("stuck-manual-neighbour")))
    done = kubectl("op-status", "-A")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[:5] == [
        "NAMESPACE   NAME     VERSION   CHANNEL   STATE           UPGRADE   CAUSE",
        "demo        gizmo    1.0.0     stable    Ready           1.1.0     upgrade awaits approval",
        "demo        widget   <none>    stable    NeedsApproval   <none>    shared plan awaits approval",
        "",
        "1 problem:",
    ]
    assert kubectl("op-status", "-n=demo", "-o=name").stdout == "gizmo.demo\nwidget.demo\n"
    listing = json.loads(kubectl("op-status", "-n", "demo", "-o", "json").stdout)
    assert (listing["kind"], [item["name"] for item in listing["items"]]) == ("List", ["gizmo", "widget"])
    empty = kubectl("op-status")
    assert (empty.returncode, empty.stdout, empty.stderr) == (0, "", "No operators found in namespace default.\n")


def test_a_csv_without_subscription_is_listed_but_no_copy_or_leftover(stage, cluster):
    objects = edited(final_state(load("group-global-new-namespace")), "Subscription", "widget", None)
    stage.settle(objects)
    cluster.request(
        "POST",
        OPERATOR.path(),
        body={"apiVersion": OPERATOR.api_version, "kind": "Operator", "metadata": {"name": "gone.demo"}},
    )
    (report,) = kubectl_plugins.list_operators(cluster, all_namespaces=True)
    assert (report.name, report.namespace, report.state) == ("widget", "demo", "Ready")
    assert [finding.code for finding in report.findings] == ["NoSubscription"]


def test_every_kind_of_name_finds_it(stage, cluster, kubectl):
    stage.settle(final_state(load("install-with-dependency")))
    for name in ("cog", "cog-stable-example-olm", "cog.v1.0.0", "cog.demo"):
        assert kubectl_plugins.status(cluster, name, namespace="demo").name == "cog"
    assert kubectl_plugins.status(cluster, "cog.demo").namespace == "demo"
    missing = kubectl("op-status", "gadjet", "-n", "demo")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert "Did you mean gadget?" in missing.stderr
    assert kubectl("op-status", "", "-n", "demo").returncode == 2


def test_the_tree(stage, kubectl):
    stage.settle(final_state(load("stuck-image-pull")))
    lines = kubectl("op-status", "badimage", "-n", "demo").stdout.splitlines()
    assert lines[0] == "badimage is stuck: its image registry.example.com/no-such-image:v1 cannot be pulled"
    steps = [line.split()[:2] for line in lines if line.strip()[:1] in ("✔", "◎", "✗")]
    assert ["".join(step) for step in steps] == [
        *("✔CatalogSource", "✔OperatorGroup", "✔Subscription", "✔InstallPlan"),
        *("◎CSV", "✗Deployment", "✗Pod", "✔CRD"),
    ]
    assert any("Available=False (MinimumReplicasUnavailable)" in line for line in lines)


@pytest.mark.parametrize("with_operator_api", [True, False])
def test_all_components_of_an_operator_whose_label_was_cut(stage, cluster, with_operator_api):
    objects = final_state(load("install-truncated-operator-name"))
    stage.settle([item for item in objects if with_operator_api or item.kind != "Operator"])
    namespace = EXPECTED["install-truncated-operator-name"]["status"]["namespace"]
    report = kubectl_plugins.status(cluster, "doohickey", namespace=namespace, all_components=True)
    kinds = {component.object.kind for component in report.components}
    assert {"Role", "RoleBinding", "ServiceAccount"} <= kinds
    assert ("OperatorCondition" in kinds) == with_operator_api


@pytest.mark.parametrize("name", [["gizmo"], []])
def test_wait_attaches_early_and_is_not_content_with_a_version_on_the_way(stage, kubectl, name):
    replay = stage.replay("upgrade-automatic-two-hops", speed=8).run(until=subscribes("gizmo"))
    stage.offer("demo", "gizmo")
    process = kubectl.start("op-status", *name, "-n", "demo", "--wait", "-o", "json")
    next(line for line in process.stderr if "NotCreatedYet" in line)
    replay.start()
    document = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, document.get("items", [document])[0]["version"]) == (0, "1.2.0")


def test_wait_is_never_ready_for_nothing_or_for_another_version(stage, kubectl):
    assert kubectl("op-status", "--wait", "--timeout=0").returncode == 4
    stage.settle(final_state(load("upgrade-manual-step-by-step")))
    codes = {
        version: kubectl("op-status", "gizmo", "-n", "demo", "--wait", "--grace=0", "--version", version).returncode
        for version in ("1.0.0", "1.1.0", "1.2.0")
    }
    assert codes == {"1.0.0": 3, "1.1.0": 0, "1.2.0": 5}


def test_watch_prints_a_row_for_each_change_until_the_pipe_closes(stage, kubectl, cluster):
    replay = stage.replay("install-succeeds").run(until=lambda event: event.object.kind == "InstallPlan")
    process = kubectl.start("op-status", "-n", "demo", "--watch", "--no-headers")
    assert "Progressing" in process.stdout.readline()
    replay.run()
    assert next(line for line in process.stdout if " Ready " in line).split()[:3] == ["demo", "widget", "1.0.0"]
    process.stdout.close()
    cluster.request("PATCH", SUBSCRIPTION.path("demo", "widget"), body={"spec": {"channel": "other"}})
    assert (process.wait(30), process.stderr.read()) == (141, "")


def test_a_dump_masks_env_values_wherever_they_are(stage, kubectl, offline, tmp_path):
    objects = json.loads(
        json.dumps(final_state(before_step(load("config-changes"), "--config"))).replace('"debug"', '"hunter2-private"')
    )
    stage.settle(map(Obj, objects))
    path = tmp_path / "dump.json"
    assert kubectl("op-status", "-n", "demo", "--dump", path).returncode == 0
    assert "hunter2" not in path.read_text() and '"LOG"' in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    assert offline("op-status", "widget", "-f", path).returncode == 0


def test_a_dump_says_which_kinds_it_lacks_and_is_never_ready_without_workloads(offline):
    objects = [item for item in final_state(load("install-succeeds")) if "operators.coreos.com" in item["apiVersion"]]
    done = offline("op-status", "widget", "-f", "-", "-o", "yaml", stdin="---\n".join(map(to_yaml, objects)))
    report = yaml.safe_load(done.stdout)
    assert (done.returncode, report["state"]) == (1, "Unknown")
    assert {"kind": "Deployment", "namespace": None, "reason": "NotInDump"} in report["notChecked"]


def test_a_must_gather_folder(offline, tmp_path):
    for item in final_state(load("stuck-image-pull")):
        path = tmp_path / "namespaces" / item.namespace / item.kind.lower() / f"{item.name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        if item.kind == "Pod":  # as a typed list, whose items lack their kind
            bare = {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}
            item = {"apiVersion": "v1", "kind": "PodList", "items": [bare]}
        path.write_text(to_yaml(item))
    (tmp_path / "timestamp").write_text("not yaml: [")
    (tmp_path / "etcd.json").write_text("Error: no endpoints {")
    done = offline("op-status", "-f", tmp_path, "--no-headers")
    assert done.stdout.split()[:5] == ["demo", "badimage", "1.0.0", "stable", "Stuck"]
    assert "image cannot be pulled" in done.stdout


def test_control_characters_from_the_cluster_are_made_visible(offline):
    objects = json.dumps(final_state(load("stuck-image-pull"))).replace("Back-off", r"\u001b[2J\u202eBack-off")
    done = offline("op-status", "badimage", "-f", "-", stdin=objects)
    assert r"\x1b[2J\u202eBack-off" in done.stdout and "\x1b" not in done.stdout
