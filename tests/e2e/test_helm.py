"""Each way in which Helm alone ends badly, with each helm that is named, on a real node."""

import json

import pytest

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.support.files import read_documents
from tests.support.charts import HelmUser, controller, crd
from tests.support.programs import HELM_VERSIONS
from tests.support.stages import codes


@pytest.fixture(params=HELM_VERSIONS, ids="helm{}".format)
def user(kubeconfig, namespace, tmp_path, request):
    someone = HelmUser(kubeconfig, namespace, tmp_path, request.param)
    yield someone
    someone.kubectl("delete", "crd", someone.crd_name, "--ignore-not-found", "--wait=false")


FAST = ("--wait", "--fail-fast", "--grace=1s", "--timeout=120s")


def test_the_two_line_cure_waits_for_a_late_webhook(user, greeter):
    greeter.start_after(20)
    user.helm("install", "keeper", user.chart(greeter.objects.values()), "--wait")
    assert "failed calling webhook" in greeter.greet().stderr
    assert user.report("op-status", "keeper", "--wait")["engine"] == "helm"
    assert greeter.greet().returncode == 0


def test_no_ready_pod_and_no_replica_are_not_ready(user):
    objects = controller(user.group, strategy={"rollingUpdate": {"maxUnavailable": 1}})
    objects[-1]["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example.com/no-such-image:1"
    assert codes(user.report("op-install", user.chart(objects, [crd(user.group)]), *FAST, expect=3)) == [
        "ImagePullFailed"
    ]
    idle = user.chart(controller(user.group, replicas=0), [crd(user.group)])
    assert codes(user.report("op-install", idle, *FAST, expect=3)) == ["ScaledToZero", "NoPodWanted"]


def test_crds_follow_an_upgrade_whoever_makes_it(user):
    user.run("apply", "-f", "-", stdin=json.dumps(crd(user.group, fields=())))
    user.run("op-install", user.chart(controller(user.group), [crd(user.group)]), "--wait")
    user.make("a", spec={"size": 1})
    user.run(
        "op-install", user.chart(controller(user.group), [crd(user.group, fields=("size", "age"))], "2.0.0"), "--wait"
    )
    user.make("b", spec={"age": 1})
    user.helm(
        "upgrade", "keeper", user.chart(controller(user.group), [crd(user.group, fields=("size", "age", "x"))], "3.0.0")
    )
    report = user.report("op-status", "keeper", expect=3)
    assert (codes(report), report["version"]) == (["CRDOutdated"], "3.0.0")
    user.shell(report["findings"][0]["fix"])
    user.make("c", spec={"x": 1})


def test_a_failed_hook_and_a_deleted_deployment_are_named(user):
    objects = controller(user.group)
    user.run("op-install", user.chart(objects, [crd(user.group)]), "--wait")
    user.run("delete", "deployment", "keeper")
    assert codes(user.report("op-install", "keeper", "--engine=helm", expect=3)) == ["ReleaseObjectMissing"]
    pod = {
        "restartPolicy": "Never",
        "containers": [
            {"name": "m", "image": "busybox:1", "command": ["sh", "-c", "echo 'fatal: no database'; exit 1"]}
        ],
    }
    metadata = {"name": "migrate", "annotations": {"helm.sh/hook": "pre-upgrade"}}
    hook = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {"backoffLimit": 0, "template": {"spec": pod}},
    }
    finding = user.report("op-install", user.chart([*objects, hook], [crd(user.group)], "2.0.0"), *FAST, expect=3)[
        "findings"
    ][0]
    assert (finding["code"], "fatal: no database" in finding["evidence"]) == ("HookFailed", True)
    user.shell(finding["fix"])
    assert user.report("op-status", "keeper", "--wait")["version"] == "1.0.0"


def test_an_uninstall_deletes_data_only_when_asked_and_while_the_operator_runs(user):
    user.run("op-install", user.chart([crd(user.group), *controller(user.group)]), "--wait")
    user.make("a", finalizers=["example.com/tidy"])
    user.run("annotate", "crd", user.crd_name, "helm.sh/resource-policy=keep")  # which Helm ignores
    assert f"Will stay:\n  CRD {user.crd_name}" in user.run("op-uninstall", "keeper", "--dry-run").stderr
    words = ("op-uninstall", "keeper", "--yes", "--delete-operands")
    assert codes(user.report(*words, expect=1)) == ["FinalizersWouldRun"]
    held = user.report(*words, "--finalizers=run", "--timeout=18s", expect=3)
    assert codes(held) == ["FinalizerStuck"] and user.report("op-status", "keeper")["state"] == "Ready"
    user.shell(held["findings"][0]["fix"])
    user.run("op-uninstall", "keeper", "--yes", "--wait")
    assert user.run("get", "all,secrets", "-o=name").stdout == ""
    assert {each["kind"] for each in read_documents(held["backup"])} == {"Thing", CRD.name}
