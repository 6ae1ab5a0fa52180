"""op-status for many contexts: two real API servers, and others that cannot be used."""

import json
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

import kubectl_plugins
from kubectl_plugins.actions.status.fleet import survey as surveying
from kubectl_plugins.cluster.kinds import DEPLOYMENT
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane, free_ports
from kubectl_plugins.terminal.output import as_list
from tests.support.charts import controller
from tests.support.fleets import MONITORING, Exporter, Metrics, context_of, hanging_port, write_kubeconfig
from tests.support.olm import WIDGET, Stage, widget
from tests.support.programs import Kubectl, program
from tests.support.proxy import HANG, FaultProxy, Relay
from tests.support.recordings import final_state, load
from tests.support.replay import put, stand_in_crd


@pytest.fixture(scope="module")
def healthy(control_plane):
    """It has widget 1.0.0 from OLM."""
    stage = Stage(control_plane)
    stage.settle(final_state(load("group-expands-then-contracts")))
    yield control_plane
    stage.clear()


@pytest.fixture(scope="module")
def troubled(control_plane_programs):
    """It has the same operator from manifests: older, under another name, and scaled to zero."""
    with ControlPlane(control_plane_programs) as plane:
        put(plane.connect(), stand_in_crd(WIDGET))
        rules = [{"apiGroups": [WIDGET.group], "resources": ["widgets", "widgets/status"], "verbs": ["*"]}]
        objects = controller(WIDGET.group, "widget-manager", rules, replicas=0)
        objects[-1]["metadata"] = {"name": "widget-manager", "labels": {"app.kubernetes.io/version": "v0.9.0"}}
        Kubectl(plane.kubeconfig)("create", "-f", "-", stdin=json.dumps(as_list(objects)), check=True)
        plane.connect().request(
            "PATCH",
            DEPLOYMENT.path("default", "widget-manager") + "/status",
            body={"status": {"observedGeneration": 1}},
        )
        widget(plane.connect(), "default", "lonely")
        yield plane


@pytest.fixture
def kubeconfig(healthy, troubled, tmp_path):
    contexts = {name: context_of(healthy) for name in ("prod-a", "prod-b")}
    contexts |= {"staging": context_of(troubled), "gone": context_of(healthy, port=free_ports(1)[0])}
    return write_kubeconfig(tmp_path / "config", contexts | {"expired": context_of(healthy, token="old")})


@pytest.fixture
def status(kubeconfig):
    def run(*words, expect=0):
        done = Kubectl(kubeconfig)("op-status", *words)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    return run


def rows(done):
    table = done.stdout.partition("\n\n")[0].splitlines()[1:]
    return [[cell.strip() for cell in line.split("   ") if cell.strip()] for line in table]


def verdicts(done):
    return [(item["context"], item["name"], item["state"]) for item in json.loads(done.stdout)["items"]]


def test_the_table_has_trouble_first_folds_like_rows_and_shows_drift(status):
    done = status("--all-contexts", "-A", expect=1)
    assert rows(done) == [
        ["widget", "staging", "default", "Stuck", "0.9.0", "behind 1.0.0", "scaled to zero"],
        ["(cluster)", "2 clusters: expired, gone", "<none>", "Unknown", "<none>", "<none>", "cannot be reached"],
        ["widget", "2 clusters", "demo", "Ready", "1.0.0", "<none>", "<none>"],
    ]
    assert "contexts prod-a, prod-b lead to the same cluster" in done.stderr
    assert "does not accept your credentials" in done.stderr and "Connection refused" in done.stderr
    assert len(rows(status("--contexts", "prod-*, staging", "-A", "-o", "wide"))) == 3


def test_a_name_stands_for_its_api_and_each_fix_has_its_context(status):
    done = status("widget", "--contexts=prod-a,staging", "-A", "-o=json", expect=3)
    assert verdicts(done) == [("prod-a", "widget", "Ready"), ("staging", "widget-manager", "Stuck")]
    document = json.loads(done.stdout)
    assert "--context staging" in document["items"][1]["findings"][0]["fix"]
    versions = {"1.0.0": ["prod-a"], "0.9.0": ["staging"]}
    assert document["operators"] == [{"name": "widget", "apiGroups": ["example.com"], "versions": versions}]
    absent = status("widget", "--contexts=prod-a,staging", "-n=demo", "-o=json", expect=1)
    assert verdicts(absent)[1] == ("staging", "widget", "Unknown")


def test_resources_and_operands_are_asked_for_in_each_cluster(status):
    done = status("--contexts=prod-a,staging,gone", "-A", "--operands", expect=1)
    assert [(row[0], row[3]) for row in rows(done)] == [("gone", "<none>"), ("staging", "lonely")]
    done = status("widget/lonely", "--contexts=prod-a,staging", "-o=json", expect=3)
    assert [state for _, _, state in verdicts(done)] == ["Unknown", "Stuck"]


@pytest.mark.parametrize(
    ("words", "expect", "said"),
    [
        (["--contexts=prod-*,typo-*"], 1, 'matches "typo-*"'),
        (["--contexts="], 2, "is empty"),
        (["--contexts=prod-a,"], 2, "is empty"),
        (["--all-contexts", "--context=staging"], 2, "--context is about one cluster"),
        (["--all-contexts", "--token=secret"], 2, "--token is about one cluster"),
        (["--all-contexts", "--export"], 2, "don't go together"),
        (["--all-contexts", "--version=1.0.0"], 2, "needs a NAME"),
        (["--context=prod-*"], 1, "does not exist"),
        (["--context=staging", "--serve-metrics=nowhere"], 2, "is not like 9797"),
    ],
)
def test_a_wrong_choice_of_contexts_is_an_error(status, words, expect, said):
    assert said in status(*words, expect=expect).stderr


def test_expected_operators_are_compared_in_one_cluster_or_in_many(status, tmp_path):
    expected = tmp_path / "expected.yaml"
    expected.write_text("operators:\n- {name: widget, version: 1.x}\n- {apiGroup: absent.io, contexts: [stag*]}\n")
    status("--context=prod-a", "--expect", expected)
    document = json.loads(status("--contexts=prod-a,staging", "--expect", expected, "-o=json", expect=3).stdout)
    assert [(item["name"], [finding["code"] for finding in item["findings"]]) for item in document["items"]] == [
        ("widget", []),
        ("absent.io", ["ExpectedOperatorMissing"]),
        ("widget-manager", ["ScaledToZero", "UnexpectedVersion"]),
    ]
    expected.write_text("- {name: widget, version: 1.10}")
    done = status("--context=prod-a", "--expect", expected, expect=3)
    assert "version 1.10 is expected, and 1.0.0 is installed" in done.stderr
    blind = status("--context=prod-a", "--as=nobody", "--expect", expected, expect=1)
    assert "cannot tell whether operator widget" in blind.stderr


def test_a_wait_ends_with_every_clusters_verdict(status):
    status("--contexts=prod-*", "-A", "--wait")
    done = status("widget", "--contexts=prod-a,staging,gone", "-A", "--wait", "--grace=1s", expect=3)
    assert [row[1:4:2] for row in rows(done)] == [["staging", "Stuck"], ["gone", "Unknown"], ["prod-a", "Ready"]]
    assert "--context staging" in done.stdout
    status("absent", "--contexts=prod-*", "--wait", "--timeout=3s", expect=4)


@pytest.mark.parametrize("most_watched", [16, 1], ids=["watches", "rounds"])
def test_a_wait_holds_until_each_cluster_has_been_stable(kubeconfig, monkeypatch, most_watched):
    monkeypatch.setattr(surveying, "_MOST_WATCHED", most_watched)
    fleet, states = kubectl_plugins.connect_fleet("prod-*", kubeconfig=kubeconfig), []
    report = kubectl_plugins.wait_for_fleet(
        fleet, "widget", namespace="demo", stable_for=3, on_progress=lambda report: states.append(report.state)
    )
    assert (report.exit_code, states[0], states[-1]) == (0, "Progressing", "Ready")


def test_clusters_that_hang_are_unknown_and_the_others_are_judged(healthy, tmp_path):
    with hanging_port() as port, FaultProxy(healthy) as proxy:
        proxy.fault = lambda request: None if request.path.endswith("kube-system") else HANG
        contexts = {f"hangs-{number}": context_of(healthy, port=port) for number in range(20)}
        contexts |= {"later": ({"server": f"http://127.0.0.1:{proxy.port}"}, {}), "works": context_of(healthy)}
        fleet = kubectl_plugins.connect_fleet("*", kubeconfig=write_kubeconfig(tmp_path / "config", contexts))
        report = kubectl_plugins.survey(fleet, all_namespaces=True, timeout=8)
    assert [cluster.context for cluster in report.clusters if cluster.is_checked] == ["works"]
    assert (report.exit_code, len(report.reports)) == (1, 22)
    assert not [request for request in proxy.requests if request.is_write]


def test_credential_plugins_that_may_prompt_take_turns(healthy, tmp_path):
    script = f"""
import json, os, time
os.mkdir({str(tmp_path / "terminal")!r})
time.sleep(0.3)
os.rmdir({str(tmp_path / "terminal")!r})
print(json.dumps(json.loads(os.environ["KUBERNETES_EXEC_INFO"]) | {{"status": {{"token": {healthy.token!r}}}}}))
"""
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "interactiveMode": "IfAvailable",
    }
    contexts = {f"c{number}": context_of(healthy, exec=plugin | {"args": ["-c", script]}) for number in range(4)}
    contexts["asleep"] = context_of(healthy, exec=plugin | {"args": ["-c", "import time; time.sleep(600)"]})
    fleet = kubectl_plugins.connect_fleet("*", kubeconfig=write_kubeconfig(tmp_path / "config", contexts))
    asleep, *others = kubectl_plugins.survey(fleet, timeout=6).clusters
    assert "gave no answer in time" in asleep.findings[0].message
    assert [cluster.is_checked for cluster in others] == [True] * 4


def test_a_watch_adds_a_row_when_a_cluster_is_lost_and_when_it_is_back(healthy, tmp_path):
    with Relay(healthy.port) as relay:
        contexts = {"near": context_of(healthy), "far": context_of(healthy, port=relay.port)}
        kubectl = Kubectl(write_kubeconfig(tmp_path / "config", contexts))
        process = kubectl.start("op-status", "--all-contexts", "-A", "--watch", "--no-headers", "--timeout=2m")
        about_far = (line.split()[3] for line in process.stdout if " far " in line)
        assert next(about_far) == "Ready"
        time.sleep(1)
        relay.is_cut = True
        assert next(about_far) == "Unknown"
        relay.is_cut = False
        assert "Ready" in about_far
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130


def results(done):
    cases = ElementTree.fromstring(done.stdout).iter("testcase")
    return [(case.get("classname"), case.get("name"), case[0].tag, case[0].get("type")) for case in cases]


def test_junit_has_a_case_for_whatever_decides_the_exit_code(status, kubeconfig):
    assert results(status("--contexts=prod-a,staging,gone", "-A", "-o=junit", expect=1)) == [
        ("gone", "cluster", "error", "ClusterUnreachable"),
        ("prod-a.demo", "widget", "system-out", None),
        ("staging.default", "widget-manager", "failure", "ScaledToZero"),
    ]
    one = [("staging.default", "widget-manager", "failure", "ScaledToZero")]
    for words, expect in (([], 0), (["widget-manager"], 3), (["--wait", "--grace=0s"], 3)):
        assert results(status("--context=staging", "-o=junit", *words, expect=expect)) == one
    assert results(status("--context=staging", "-o=junit", "--operands"))[0][1] == "Widget lonely"
    assert results(status("--context=staging", "-o=junit", "absent", expect=1))[0][2] == "error"
    install = ("op-install", "--context=prod-a", "-o=junit")
    refused = Kubectl(kubeconfig)(*install, "widget", "-n=absent")
    assert (refused.returncode, results(refused)[0][2]) == (1, "failure")
    manifests = json.dumps(as_list(controller(WIDGET.group, "new")))
    applied = Kubectl(kubeconfig)(*install, "-f=-", "--context=staging", "--diff", stdin=manifests)
    assert (applied.returncode, results(applied)[0][2]) == (0, "system-out")


def test_metrics_are_printed_once_and_promtool_accepts_them(status):
    text = status("--contexts=prod-a,staging,gone", "-A", "-o=prometheus", expect=1).stdout
    metrics = Metrics(text)
    assert metrics.states() == {"widget": "Ready", "widget-manager": "Stuck"}
    assert metrics.value("operator_finding", name="widget-manager", code="ScaledToZero") == 1
    assert sum(sample.value for sample in metrics.matching("operator_resources", context="staging")) == 1
    assert [metrics.value("cluster_up", context=name) for name in ("prod-a", "gone")] == [1, 0]
    assert metrics.value("last_successful_check_timestamp_seconds", context="gone") == 0
    labels = {label for sample in metrics.samples for label in sample.labels}
    assert labels == {"context", "namespace", "name", "engine", "state", "code"}
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_the_alert_rules_pass_their_own_tests():
    for words in (["test", "rules", "alerts_test.yaml"], ["check", "config", "prometheus.yaml"]):
        subprocess.run([program("promtool"), *words], cwd=MONITORING, check=True)


def test_the_exporter_starts_blind_takes_a_new_token_and_drops_what_has_gone(troubled, tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "config", {"only": context_of(troubled, token="old")})
    admin, objects = (
        Kubectl(troubled.kubeconfig),
        json.dumps(
            as_list(
                controller(
                    WIDGET.group,
                    "visitor",
                    [{"apiGroups": [WIDGET.group], "resources": ["widgets", "widgets/status"], "verbs": ["*"]}],
                )
            )
        ),
    )
    with Exporter(Kubectl(kubeconfig), tmp_path / "log", "--context=only", "-A") as exporter:
        assert exporter.url.startswith("http://127.0.0.1:")
        blind = exporter.until(lambda metrics: metrics.value("cluster_finding", code="ClusterUnreachable"), "a failure")
        assert (blind.value("cluster_up"), blind.states()) == (0, {})
        write_kubeconfig(kubeconfig, {"only": context_of(troubled)})
        seen = exporter.until(lambda metrics: metrics.states() == {"widget-manager": "Stuck"}, "the operator")
        admin("create", "-f", "-", stdin=objects, check=True)
        exporter.until(lambda metrics: "visitor" in metrics.states(), "the new operator")
        admin("delete", "-f", "-", stdin=objects, check=True)
        exporter.until(lambda metrics: not metrics.matching("operator_state", name="visitor"), "its series to go")
        checked = "last_successful_check_timestamp_seconds"
        exporter.until(lambda metrics: metrics.value(checked) > seen.value(checked) + 5, "a later check")
    assert "is scaled to zero" in exporter.log.read_text()
