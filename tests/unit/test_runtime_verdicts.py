"""Verdicts and advice that were once wrong. The dumps were written from sources, and not recorded."""

import pytest

from kubectl_plugins import explain, list_operators, load_dump, status
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import DryRunCreate
from kubectl_plugins.cluster.queries import Gap, Listing, Reply
from kubectl_plugins.engines.olm.status.head import ReadRequirements
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.denials import DENIED, denials
from kubectl_plugins.health.operators.jobs import job_fault
from kubectl_plugins.health.operators.lock_for_life import assess_lock_for_life
from kubectl_plugins.health.operators.logs import Log
from kubectl_plugins.health.operators.pods import assess_pod
from kubectl_plugins.health.operators.webhooks import Webhook
from kubectl_plugins.health.resources.advice import advice_on
from tests.support.objects import (
    account,
    controls,
    definition,
    granted,
    make,
    rule,
    workload,
)
from tests.support.programs import ROOT
from tests.support.recordings import World

OLD, NOW = {"creationTimestamp": "2020-01-01T00:00:00Z"}, 1.6e9
HERD = kinds.Kind("walrus.example.com/v1", "Herd", "herds")


def dump(name):
    return load_dump(*(ROOT / f"tests/data/dumps/{file}.json" for file in (name, "widgets")), namespace="ops")


def test_the_written_dumps():
    assert "TLS handshake" in status(dump("webhook-without-certificate"), "widget-operator").cause.message
    assert status(dump("host-network-leader"), "widget-operator").state == "Ready"
    assert explain(dump("available-but-not-reconciled"), "widget/edited").state == "Stuck"
    assert status(dump("helm-after-failed-upgrades"), "widget").cause.fix.runs("helm", "rollback", "widget", "1")
    cause = status(load_dump(ROOT / "tests/data/dumps/helm-rollback-drops-crd.json", namespace="ops"), "widget").cause
    assert not cause.fix and "would be deleted with CRD widgets.widgets.example.test" in cause.advice
    fix = explain(dump("policy-for-other-namespaces"), "widget/held").cause.fix
    assert "patch" in fix and "company-policy" not in fix


def test_a_rule_for_all_resources_and_subresources():
    entry = Obj(rules=[{"operations": ["*"], "apiGroups": ["*"], "resources": ["*/*"]}])
    assert Webhook(Obj(), entry).intercepts("UPDATE", HERD)


def notes_on(*objects, probes=None):
    world = World(objects)
    world.probes = probes or world.probes
    return Assessment(world, NOW)


@pytest.mark.parametrize(
    ("spec", "status", "words"),
    [
        ({"schedulingGates": [{"name": "example.com/quota"}]}, {}, "the scheduling gate example.com/quota"),
        ({"schedulerName": "batch"}, {}, "scheduler batch has not placed"),
        ({"nodeName": "gone"}, {}, "node gone has not taken up"),
        (
            {},
            {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulerError"}]},
            "scheduler fails",
        ),
        ({}, {"phase": "Failed", "reason": "OutOfcpu"}, "OutOfcpu"),
    ],
)
def test_why_a_pod_never_runs(spec, status, words):
    verdict = assess_pod(notes_on(), make(kinds.POD, "a", "ops", metadata=OLD, spec=spec, status=status))
    assert (verdict.state, words in verdict.finding.message) == ("Stuck", True)


@pytest.mark.parametrize(
    ("spec", "status", "words"),
    [
        ({"suspend": True}, {}, "is suspended"),
        ({"managedBy": "example.com/queue"}, {}, "example.com/queue has not started it"),
        ({}, {"conditions": [{"type": "Failed", "status": "True", "reason": "DeadlineExceeded"}]}, "DeadlineExceeded"),
    ],
)
def test_why_a_job_has_no_pod(spec, status, words):
    assert words in job_fault(notes_on(), make(kinds.JOB, "a", "ops", metadata=OLD, spec=spec, status=status)).message


def test_the_other_runs_log_is_read_when_one_cannot_be():
    container = {"name": "manager", "restartCount": 2, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    pod = make(kinds.POD, "a", "ops", status={"containerStatuses": [container]})

    def logs(probe):
        said = b"unable to retrieve container logs" if probe.previous else b"2020-01-01T00:00:00Z fatal: no licence"
        return probe.answer(Reply(200, said))

    assert "no licence" in assess_pod(notes_on(probes=logs), pod).finding.evidence


@pytest.mark.parametrize("said", ["Not the leader. Waiting.", "another pod is the leader and holds a-lock; waiting"])
def test_a_lock_that_an_evicted_pod_never_gave_up(said):
    running = {"containerStatuses": [{"state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}}]}
    old, new = make(kinds.POD, "a-1", "ops", status={"phase": "Failed"}), make(kinds.POD, "a-2", "ops", status=running)
    log = Log(new, Obj(), Listing((Obj(text=said),)))
    assessment = notes_on(old, new, make(kinds.CONFIG_MAP, "a-lock", "ops", owners=[old]))
    assert assess_lock_for_life(assessment, [new], {"a-2": [log]}).finding.fix.endswith("delete configmap a-lock")
    assessment = notes_on(old, new, make(kinds.CONFIG_MAP, "a-result", "ops", owners=[old], data={"rows": "7"}))
    verdict = assess_lock_for_life(assessment, [new], {"a-2": [log]})
    assert not (verdict and verdict.finding)


def test_a_role_that_the_cluster_would_refuse_is_not_advised():
    def probes(probe):
        refusal = Obj(error="roles is forbidden: ValidatingAdmissionPolicy 'hands-off' denied request")
        return Listing((refusal,)) if isinstance(probe, DryRunCreate) else Listing(gap=Gap.SKIPPED)

    line = (
        'User "system:serviceaccount:ops:default" cannot get resource "leases" '
        'in API group "coordination.k8s.io" in the namespace "kube-system"'
    )
    ((finding, _),) = denials(notes_on(probes=probes), make(kinds.POD, "a", "ops"), [DENIED.search(line)])
    assert (finding.fix, "in its own namespace" in finding.advice) == ("", True)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("spec.size: Invalid value", "Correct spec.size:"),
        ("cannot pull example.com/reloader:v9", "That points at the operator's own setting --reloader"),
        ("no Pod is ready", ""),
    ],
)
def test_advice_goes_by_where_the_error_points(error, advice):
    operator = workload("keeper", "ops")
    operator["spec"]["template"]["spec"]["containers"] = [{"args": ["--reloader=example.com/reloader:v9"]}]
    assert advice_on(World([]).origin, Obj(), error, [operator])[0].partition(". ")[0] == advice


def written_by(manager):
    return make(HERD, "a", "db", metadata={"managedFields": [{"manager": manager, "fieldsV1": {"f:status": {}}}]})


@pytest.mark.parametrize(
    ("name", "beside", "is_found"),
    [
        ("keeper", [make(kinds.CLUSTER_ROLE, "keeper", rules=[controls(HERD)])], True),
        ("walrus-operator", [], True),
        ("herd-operator", [written_by("HerdOperator")], True),
        ("herd-operator", [written_by("manager")], False),
        ("walrus-shop", [], False),
    ],
)
def test_an_operator_without_permissions_does_not_vanish(name, beside, is_found):
    found = list_operators(World([definition(HERD), workload(name, "ops"), *beside]), all_namespaces=True)
    assert [(report.state, report.cause.code) for report in found] == (
        [("Stuck", "MissingPermission")] if is_found else []
    )


def test_a_controller_of_other_things_is_not_taken_for_one_that_lost_its_permissions():
    ingress = workload("walrus-ingress-controller", "ops")
    objects = [definition(HERD), ingress, *granted(account(ingress), [rule("networking.k8s.io", ["ingresses"])])]
    assert not list_operators(World(objects), all_namespaces=True)


def test_the_packages_that_a_bundle_requires():
    needed = b'{"packageName":"cog","versionRange":">=1.0.0"}'
    answer = b"\0\0\0\0\x60b\x44\n\x14olm.package.required\x12" + bytes([len(needed)]) + needed
    probe = ReadRequirements(pod="a", port=1, package="p", channel="c", csv="v" * 130)
    assert probe.request()[1].startswith(b"\n\x01p\x12\x01c\x1a\x82\x01v")
    assert list(probe.answer(Reply(200, answer))) == [{"packageName": "cog", "versionRange": ">=1.0.0"}]


def test_a_new_pod_is_not_stuck_on_an_error_that_the_scheduler_retries():
    failed = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulerError"}]}
    pod = make(kinds.POD, "a", "ops", metadata=OLD, status=failed)
    assert assess_pod(Assessment(World([]), pod.time("metadata.creationTimestamp") + 5), pod).state == "Progressing"


UNBOUND = "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims. not found"
ABSENT = '0/1 nodes are available: persistentvolumeclaim "a-data" not found. not found'


@pytest.mark.parametrize("volume", [{"persistentVolumeClaim": {"claimName": "a-data"}}, {"ephemeral": {}}])
@pytest.mark.parametrize(
    ("said", "phase", "age", "expected"),
    [
        (UNBOUND, "Pending", 1, "Progressing"),
        (UNBOUND, "Bound", 90, "Progressing"),
        (UNBOUND, "Pending", 90, "ClaimUnbound"),
        (ABSENT, None, 1, "Progressing"),
        (ABSENT, None, 90, "ClaimUnbound"),
        ("0/1 nodes are available: 1 Insufficient cpu.", "Bound", 1, "Unschedulable"),
    ],
)
def test_a_pod_that_waits_for_a_claim_is_judged_by_that(volume, said, phase, age, expected):
    unplaced = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": said}]}
    pod = make(kinds.POD, "a", "ops", metadata=OLD, spec={"volumes": [{"name": "data", **volume}]}, status=unplaced)
    claim = make(
        kinds.VOLUME_CLAIM, "a-data", "ops", metadata=OLD, spec={"storageClassName": ""}, status={"phase": phase}
    )
    now = pod.time("metadata.creationTimestamp") + age
    verdict = assess_pod(Assessment(World([claim] if phase else []), now), pod)
    assert (verdict.finding.code if verdict.finding else verdict.state) == expected
