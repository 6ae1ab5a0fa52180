"""Each scenario runs against the real KUDO where there is one, and always against what the real one did.

The expected verdicts are model-labelled. docs/contributing/testing.md says how to record again.
"""

import json
import shlex
import shutil
import time

import pytest

from kubectl_plugins import install, wait
from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.kudo.api import INSTANCE
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support.errors import Unreachable
from kubectl_plugins.support.files import parse_documents
from tests.support.kudo import PACKAGES, RECORDINGS, is_users, recorded_webhook
from tests.support.replay import eventually
from tests.support.stages import codes, replayed, result_of, scenario_name


@pytest.fixture(scope="module")
def on_stage(control_plane, cluster, kudo_crds):
    """The stages of the running test, for the webhook to answer from."""
    stages, probe = [], Obj(spec={"planExecution": {"uid": "probe"}})

    def recorded_write():
        if stages == [None]:
            return None
        writes = stages[0].users_writes if stages else ()
        return next((event.object for event in writes if event.object.kind == INSTANCE.name), probe)

    def is_called():
        body = {"apiVersion": INSTANCE.api_version, "kind": INSTANCE.name, "metadata": {"name": "probe"}, "spec": {}}
        params = {"dryRun": "All", "fieldManager": "kubectl-op"}
        return cluster.request("POST", INSTANCE.path("default"), params=params, body=body).at("spec.planExecution")

    with recorded_webhook(control_plane, recorded_write):
        eventually(is_called, "the webhook")
        yield stages


@pytest.fixture
def stage(request, monkeypatch, tmp_path, control_plane, on_stage):
    monkeypatch.chdir(shutil.copytree(PACKAGES, tmp_path / "packages"))
    with replayed(control_plane, RECORDINGS / f"{scenario_name(request)}.jsonl", is_users, "kudo") as stage:
        on_stage[:] = [stage]
        yield stage


def steps(report):
    return {part["name"]: part["state"] for part in report["components"] if part["kind"] == "Step"}


def instance(stage):
    return stage.cluster.get(INSTANCE, "shop-instance", stage.namespace)


def test_life_of_an_instance(stage, repository):
    report = stage.install("shop", "--version=1.0.0", "-p", "REPLICAS=2")
    assert (report["state"], report["engine"], report["version"], report["changed"]) == ("Ready", "kudo", "1.0.0", True)
    assert steps(report) == {"deploy.main.settings": "Ready", "deploy.main.web": "Ready"}

    repository.requests.clear()
    report = stage.install("shop", "-p", "GREETING=1.10")
    assert (report["state"], report["version"], report["changed"]) == ("Ready", "1.0.0", True)
    assert instance(stage)["spec"]["parameters"] == {"DISK": "1Gi", "GREETING": "1.10", "REPLICAS": "2"}
    assert repository.requests == [], "an update keeps its version, and needs no repository"

    report = stage.install("./shop", "-p", "GREETING=1.10")
    assert (report["state"], report["changed"], codes(report)) == ("Ready", False, ["NoPlanStarted"])

    report = stage.install("shop", "--version=1.1.0")
    assert (report["version"], steps(report)) == ("1.1.0", {"upgrade.main.move": "Ready"})

    assert steps(stage.install("shop", "--plan=backup")) == {"backup.main.copy": "Ready"}

    tree = [line.split()[1:3] for line in stage.run("op-status", "shop").splitlines() if " Plan " in line]
    assert tree == [["Plan", "backup"], ["Plan", "upgrade"], ["Plan", "deploy"]]
    assert stage.run("op-status", "--no-headers").split()[1:] == ["shop-instance", "1.1.0", "Ready"]


def test_fatal_plans(stage):
    report = stage.install("./shop", "-p", "MOOD=broken", expect=3)
    assert (report["state"], codes(report)) == ("Failed", ["PlanFailed"])
    assert "the shop is in no mood" in report["findings"][0]["evidence"]

    # Neither doing nothing nor a backup that works makes a failed deploy a success.
    assert codes(stage.install("./shop", expect=3)) == ["PlanFailed", "NoPlanStarted"]
    report = stage.install("shop", "--plan=backup", expect=3)
    assert report["findings"][0]["message"].startswith("plan backup is complete, but before it plan deploy")

    assert stage.install("shop", "-p", "MOOD-")["state"] == "Ready"
    assert steps(stage.install("shop", "--plan=doom", expect=3)) == {
        "doom.main.fall": "Failed",
        "doom.main.land": "Progressing",
    }
    assert instance(stage).condition("Ready", "True"), "KUDO's own condition hides the failure"
    assert stage.report("op-status", "shop-instance", expect=3)["state"] == "Failed"


def test_concurrent_updates(stage):
    stage.install("./shop")
    first = stage.start("op-install", "shop", "-p", "IMAGE=registry.example.com/no-such-image:v1", "--wait", "-o=json")
    report = stage.sees("shop", "ImagePullFailed")
    assert (report["state"], report["findings"][0]["retried"]) == ("Stuck", True)
    assert stage.install("shop", "-p", "IMAGE=registry.example.com/shop:v2")["state"] == "Ready"
    assert codes(json.loads(result_of(first, expect=3))) == ["Superseded"]


def test_a_rerun_overwrites_the_result(stage):
    stage.install("./shop")
    with stage.step("break it", takes=3):
        broken = install(stage.cluster, "shop", namespace=stage.namespace, parameters={"MOOD": "broken"})
    with stage.step("repair it", takes=3):
        repaired = install(stage.cluster, "shop", namespace=stage.namespace, parameters={"MOOD": "calm"})
    assert wait(stage.cluster, repaired).state == "Ready"
    assert wait(stage.cluster, broken).cause.code == "PlanFailed"


def test_a_step_in_error_blocks_the_upgrade(stage):
    """kudo#1764, and kudo#1659: every wait has a time limit."""
    stage.install("./shop")
    stage.submit("shop", "--plan=stumble")
    assert "dummy error" in stage.sees("shop", "StepError")["findings"][0]["evidence"]
    assert codes(stage.report("op-status", "shop", "--wait", "--timeout=0", expect=3)) == ["StepError"]

    (refusal,) = stage.install("shop", "--version=1.1.0", expect=1)["findings"]
    assert refusal["code"] == "PlanInProgress"
    give_up = shlex.split(refusal["fix"].splitlines()[1])
    stage.run(*give_up[give_up.index("patch") :])
    assert stage.install("shop", "--version=1.1.0")["version"] == "1.1.0"


def test_deleted_while_waiting(stage):
    waiting = stage.start(
        "op-install", "./shop", "-p", "IMAGE=registry.example.com/no-such-image:v1", "--wait", "-ojson"
    )
    stage.sees("shop", "ImagePullFailed")
    stage.run("delete", INSTANCE.resource, "shop-instance")
    assert codes(json.loads(result_of(waiting, expect=3))) == ["Deleted"]


def test_a_failed_child(stage):
    report = stage.install("./mall", "-p", "IMAGE=none", expect=3)
    assert codes(report) == ["ChildInstanceFailed"]
    assert report["findings"][0]["object"]["name"] == "mall-instance-kiosk"
    assert report["components"][0]["message"] == "plan deploy is complete"

    report = stage.install("mall", "-p", "IMAGE=registry.example.com/kiosk:v2")
    assert [part["state"] for part in report["components"] if part["kind"] == "StatefulSet"] == ["Ready"]


def test_uninstall_and_restore(stage):
    stage.install("./shop", "-p", "GREETING=kept")
    words = ("op-uninstall", "shop", "--yes", "--wait", "--backup=saved.yaml")
    assert stage.report(*words, "--finalizers=run")["state"] == "Ready"
    assert not instance(stage)
    assert stage.cluster.fetch(Query(POD, stage.namespace)).absent

    stage.run("apply", "--server-side", "--field-manager=kubectl-op", "-f", "saved.yaml")
    assert stage.report("op-status", "shop", "--wait")["state"] == "Ready"
    assert instance(stage).text("spec.parameters.GREETING") == "kept"


def test_uninstall_with_a_child(stage):
    stage.install("./mall")
    assert codes(stage.report("op-uninstall", "kiosk", "--yes", expect=1)) == ["StillNeeded"]
    assert len(stage.cluster.fetch(Query(INSTANCE, stage.namespace))) == 2
    stage.run("op-uninstall", "mall", "--yes", "--wait")
    assert stage.cluster.fetch(Query(INSTANCE, stage.namespace)).absent


def test_a_failed_cleanup(stage):
    """kudo#1665."""
    stage.install("./shop", "-p", "MOOD=clingy")
    finding, *notices = stage.report("op-uninstall", "shop", "--yes", "--wait", "--finalizers=run", expect=3)[
        "findings"
    ]
    assert finding["code"] == "CleanupFailed"
    assert {notice["code"] for notice in notices} == {"CleanupPlanRuns", "FinalizersRun"}
    assert "the shop will not close" in finding["evidence"]
    assert codes(stage.report("op-status", "shop", expect=3)) == ["CleanupFailed"]
    assert codes(stage.install("./shop", expect=1)) == ["BeingDeleted"]

    stage.paste(finding["fix"])
    assert not instance(stage)


def test_a_lost_answer_starts_no_second_run(stage, monkeypatch):
    send, applied = stage.cluster.transport.send, []

    def lose_answers(method, path, *others, **options):
        answer = send(method, path, *others, **options)
        if (
            method != "GET"
            and "/instances" in path
            and "kubectl-op" in path
            and "dryRun" not in path
            and answer.status < 300
        ):
            applied.append(method)
            time.sleep(0.5)  # enough for a quick plan to come and go, though any timing must do
            raise Unreachable("the answer was lost")
        return answer

    monkeypatch.setattr(stage.cluster.transport, "send", lose_answers)
    for options, state in [
        ({}, "Ready"),
        ({"plan": "backup"}, "Ready"),
        ({"parameters": {"MOOD": "broken"}}, "Failed"),
    ]:
        with stage.step(f"install with {options}"):
            report = wait(stage.cluster, install(stage.cluster, "./shop", namespace=stage.namespace, **options))
        assert (report.state, report.changed) == (state, True)
    assert applied == ["POST", "PATCH", "PATCH"]


def test_a_webhook_that_is_down(on_stage, cluster):
    on_stage[:] = [None]
    with pytest.raises(Refused) as raised:
        install(cluster, str(PACKAGES / "shop"), namespace="default")
    assert codes(raised.value.report.to_dict()) == ["WebhookMissing"]
    assert not cluster.get(INSTANCE, "shop-instance", "default")


def test_an_instance_is_applied_exported_and_previewed(control_plane, kubectl, on_stage):
    shop = ("op-install", PACKAGES / "shop", "-n=demo", "-p", "REPLICAS=2")
    with replayed(control_plane, RECORDINGS / "life-of-an-instance.jsonl", is_users, "kudo") as stage:
        on_stage[:] = [stage]
        manifests = kubectl(*shop, "--dry-run", "-o=yaml", check=True).stdout
        (report,) = json.loads(stage.instead("op-install", "-f", "-", "--wait", "-o=json", stdin=manifests))["items"]
        assert (report["engine"], report["state"], report["version"]) == ("kudo", "Ready", "1.0.0")

        exported = kubectl("op-status", "-A", "--export", check=True)
        kinds = {each["kind"] for each in parse_documents(exported.stdout, "export")}
        assert kinds == {"Namespace", "Operator", "OperatorVersion", "Instance"}
        assert not exported.stderr and "planExecution" not in exported.stdout

        before = instance(stage)
        assert json.loads(kubectl(*shop, "--diff", "-o=json").stdout)["verdict"] == "NoChange"
        changed = kubectl(*shop, "-p", "GREETING=hunter2", "--diff", "-o=json", check=True).stdout
        differences = {(each["area"], each["subject"]) for each in json.loads(changed)["differences"]}
        assert ("parameter", "GREETING") in differences and "hunter2" not in changed
        assert instance(stage) == before
