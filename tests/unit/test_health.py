"""The checks that every engine shares: a healthy recorded operator, with one thing changed."""

import time
from datetime import datetime

import pytest
import trustme

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.kinds import API_SERVICE, LEASE, SERVICE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import ReadLog
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.engines.olm.api.subscription import PIN
from kubectl_plugins.health.operators.endpoints import trouble_in_ca_bundle
from kubectl_plugins.health.operators.parts import TAKEN_OVER
from tests.support.greeter import encoded
from tests.support.olm import edited, world
from tests.support.recordings import final_state, load

NOW = Obj(at="2026-12-25T12:00:00Z").time("at")
HEALTHY = final_state(load("install-succeeds"))
POD = next(item for item in HEALTHY if item.kind == "Pod").name
CSV_NAME = "widget.v1.0.0"


def ago(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(NOW - seconds))


def container(objects=HEALTHY, up=3600, **status):
    status = {"name": "manager", "ready": True, "state": {"running": {"startedAt": ago(up)}}, **status}
    objects = edited(objects, "Deployment", "widget", {"status": {"conditions": []}})
    return edited(objects, "Pod", POD, {"status": {"containerStatuses": [status]}})


def thing(kind, name, annotations=None, **body):
    metadata = {"name": name, "annotations": annotations} | ({"namespace": "demo"} if kind.namespaced else {})
    return Obj(apiVersion=kind.api_version, kind=kind.name, metadata=metadata, **body)


def judge(objects, hidden=None, log=(), allowed=False, **options):
    def answer(probe):
        if isinstance(probe, ReadLog):
            return Listing(tuple(Obj(time=ago(age), text=text) for age, text in log))
        return Listing(gap=Gap.FORBIDDEN) if allowed is None else Listing((Obj(allowed=allowed),))

    cluster = world(objects, hidden)
    cluster.probes = answer
    return cluster.gather(lambda seen: Search(name="widget", namespace="demo", engine="olm", **options).one(seen, NOW))


def verdict(*arguments, **options):
    report = judge(*arguments, **options)
    return str(report.state), *(finding.code for finding in report.findings)


@pytest.mark.parametrize("exit_code", [0, 1, 137])
@pytest.mark.parametrize(("up", "state"), [(100, "Stuck"), (200, "Ready")])
def test_a_container_has_to_outlive_its_previous_run(exit_code, up, state):
    last = {"terminated": {"exitCode": exit_code, "startedAt": ago(up + 130), "finishedAt": ago(up + 10)}}
    assert verdict(container(up=up, restartCount=5, lastState=last)) == (state, "CrashLoop")


@pytest.mark.parametrize(("gap", "state"), [(Gap.FORBIDDEN, "Ready"), (Gap.UNAVAILABLE, "Unknown")])
@pytest.mark.parametrize("kind", ["Pod", "Lease", "ValidatingWebhookConfiguration", "APIService", "PodLog"])
def test_a_forbidden_check_changes_nothing_and_a_failed_one_is_unknown(kind, gap, state):
    report = judge(container(), {kind: gap})
    assert (report.state, [each.kind for each in report.not_checked]) == (state, [kind])


@pytest.mark.parametrize(
    ("annotations", "why"), [({}, "is scaled to zero"), ({TAKEN_OVER: '{"host": "laptop"}'}, "op-dev on laptop")]
)
def test_an_operator_with_no_pod_is_never_ready(annotations, why):
    declared = [{"name": "widget", "spec": {"replicas": 0}}]
    patch = {"metadata": {"annotations": annotations}, "spec": {"install": {"spec": {"deployments": declared}}}}
    idle = {"spec": {"replicas": 0}, "status": dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"))}
    objects = edited(edited(HEALTHY, "ClusterServiceVersion", CSV_NAME, patch), "Deployment", "widget", idle)
    cause = judge(edited(objects, "Pod", POD, None)).cause
    assert (cause.code, why in cause.message) == ("ScaledToZero", True)


DENIED = 'secrets is forbidden: User "system:serviceaccount:demo:widget" cannot list resource "secrets" in API group "" at the cluster scope'


@pytest.mark.parametrize(
    ("ages", "allowed", "hidden", "expected"),
    [
        ((40, 20), False, {}, ("Stuck", "MissingPermission")),
        ((40, 20), None, {}, ("Stuck", "MissingPermission")),
        ((40, 20), None, {"ClusterRoleBinding": Gap.FORBIDDEN}, ("Ready", "MissingPermission")),
        ((40, 20), True, {}, ("Ready",)),
        ((900, 800), False, {}, ("Ready",)),
        ((60,), False, {}, ("Ready",)),
        ((2,), False, {}, ("Progressing",)),
    ],
    ids=["by a review", "by RBAC", "unconfirmed", "granted since", "long ago", "once", "perhaps recurring"],
)
def test_a_denial_in_the_log_has_to_recur_and_be_confirmed(ages, allowed, hidden, expected):
    assert verdict(container(), hidden, log=[(age, DENIED) for age in ages], allowed=allowed) == expected


@pytest.mark.parametrize(
    ("lines", "quoted", "fix"),
    [
        (["INFO starting", "fatal: MODE is not set"], ["fatal: MODE is not set"], "--env MODE=VALUE"),
        (["exec /manager: exec format error"], ["exec /manager: exec format error"], ""),
        (["panic: boom", "", "goroutine 1 [running]:", "main.main()", "\t/main.go:5"], ["panic: boom"], ""),
        (["error: cannot reach pg://app:hunter2@db"], ["error: cannot reach pg://app:***@db"], ""),
    ],
)
def test_only_the_lines_that_name_the_cause_are_quoted(lines, quoted, fix):
    crashed = container(state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState={"terminated": {"exitCode": 2}})
    cause = judge(crashed, log=[(5, line) for line in lines]).cause
    assert (cause.evidence.splitlines()[1:], "logs" in cause.fix) == (quoted, False)
    assert fix in cause.fix if fix else not cause.fix


@pytest.mark.parametrize(
    ("up", "holder", "renewed", "expected"),
    [
        (3600, f"{POD}_1", 2, ("Ready",)),
        (3600, f"{POD}_1", 300, ("Stuck", "NoLeader")),
        (20, "widget-5d4f8b7c9-bcdfg_1", 25, ("Progressing",)),
        (3600, "widget-5d4f8b7c9-bcdfg_1", 2, ("Stuck", "NoLeader")),
        (3600, "another-operator-5d4f8b7c9-bcdfg_1", 300, ("Ready",)),
    ],
)
def test_a_current_pod_has_to_lead(up, holder, renewed, expected):
    lease = thing(LEASE, "lock", spec={"holderIdentity": holder, "renewTime": ago(renewed), "leaseDurationSeconds": 15})
    assert verdict([*container(up=up), lease]) == expected


def test_an_expired_authority_fails_a_webhook_with_no_probe(monkeypatch):
    monkeypatch.setattr(trustme, "DEFAULT_EXPIRY", datetime(2020, 1, 1))
    bundle = encoded(trustme.CA().cert_pem)
    assert trouble_in_ca_bundle(Obj(), bundle, NOW).why == "its CA expired on 2020-01-01"
    assert trouble_in_ca_bundle(Obj(), bundle, 1e9) is None


@pytest.mark.parametrize(
    ("available", "expected"), [("True", ("Ready",)), ("False", ("Stuck", "APIServiceUnavailable"))]
)
def test_its_api_service_has_to_be_available(available, expected):
    owned = {"spec": {"apiservicedefinitions": {"owned": [{"group": "example.com", "version": "v2"}]}}}
    service = thing(API_SERVICE, "v2.example.com", status={"conditions": [{"type": "Available", "status": available}]})
    assert verdict([*edited(container(), "ClusterServiceVersion", CSV_NAME, owned), service]) == expected


def test_nobody_is_told_to_make_the_service_cas_secret():
    service = thing(SERVICE, "w", {"service.beta.openshift.io/serving-cert-secret-name": "pair"})
    waiting = {"waiting": {"reason": "CreateContainerConfigError", "message": 'secret "pair" not found'}}
    cause = judge([*container(state=waiting), service]).cause
    assert "OpenShift's service CA" in cause.message and "create" not in cause.fix


@pytest.mark.parametrize(
    ("error", "why", "fix"),
    [
        ("api-server resource not found installing X x: GroupVersionKind policy/v1beta1, Kind=X not found", "this Kubernetes doesn't serve", "op-uninstall"),
        ("api-server resource not found installing Cog c: GroupVersionKind example.com/v1, Kind=Cog not found", "lacks the CRD cogs.example.com", "op-install cog"),
        ("""error validating existing CRs against new CRD's schema for "w.example.com": conversion webhook for W failed""", "conversion webhook of CRD w.example.com", "patch"),
        ('risk of data loss updating "widgets.example.com": new CRD removes version v1 that is', "drops v1 of CRD", ""),
        ('services "w" is forbidden: exceeded quota: small', "ResourceQuota small", "patch"),
    ],
)  # fmt: skip
def test_why_a_plan_failed(error, why, fix):
    plan = next(item.name for item in HEALTHY if item.kind == "InstallPlan")
    cause = judge(edited(HEALTHY, "InstallPlan", plan, {"status": {"phase": "Failed", "message": error}})).cause
    assert (why in cause.message, fix in cause.fix, bool(cause.fix)) == (True, True, bool(fix))


def test_a_csv_that_is_being_replaced_is_no_orphan():
    message = f"clusterserviceversion {CSV_NAME} exists and is not referenced by a subscription"
    failure = {"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": message}
    objects = edited(HEALTHY, "Subscription", "widget", {"status": {"conditions": [failure], "lastUpdated": ago(1)}})
    assert verdict(container(objects)) == ("Ready",)


def test_a_breached_pin_warns_and_fails_a_wait():
    patch = {"metadata": {"annotations": {PIN: "0.9.0"}}, "spec": {"installPlanApproval": "Manual"}}
    objects = container(edited(HEALTHY, "Subscription", "widget", patch))
    assert (verdict(objects), verdict(objects, waiting=True)) == (("Ready", "PinBreached"), ("Failed", "PinBreached"))


@pytest.mark.parametrize(("up", "state"), [(40, "Progressing"), (400, "Stuck")])
def test_a_released_lease_gets_a_slow_candidates_time(up, state):
    lease = thing(LEASE, "lock", spec={"holderIdentity": "", "renewTime": ago(up), "leaseDurationSeconds": 1})
    assert (
        judge([*container(up=up), lease], log=[(up, "attempting to acquire leader lease demo/lock...")]).state == state
    )
