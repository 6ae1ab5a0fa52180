"""Ready means that it works: a real controller, broken in one way at a time."""

import pytest
import trustme

from kubectl_plugins.actions.status.action import wait_for
from kubectl_plugins.cluster.kinds import LEASE
from tests.support.greeter import encoded

pytestmark = pytest.mark.usefixtures("labelled_engine")


@pytest.fixture
def wait(cluster, namespace):
    options = {"namespace": namespace, "engine": "labelled", "timeout": 120, "grace": 1, "fail_fast": True}
    return lambda **more: wait_for(cluster, "go-greeter", **options | more)


def assert_works(greeter, report, name="world"):
    assert (report.state, report.findings) == ("Ready", ())
    assert greeter.greet(name).returncode == 0


def leader(report):
    return next(component.message for component in report.components if component.object.kind == "Lease")


def test_it_stays_ready_through_an_upgrade_and_a_change_of_leader(greeter, wait, kubectl):
    greeter.objects["Deployment"]["spec"]["replicas"] = 2
    greeter.apply()
    assert_works(greeter, first := wait(), "first")
    kubectl("delete", "pod", leader(first).split()[-1], "-n", greeter.namespace, check=True)
    assert_works(greeter, second := wait(), "second")
    greeter.container["env"][0]["value"] = "?"
    greeter.apply()
    assert_works(greeter, third := wait(), "third")
    assert len({leader(first), leader(second), leader(third)}) == 3


def test_a_webhook_that_starts_late_is_waited_for(greeter, wait):
    greeter.start_after(20)
    greeter.apply()
    assert_works(greeter, wait(fail_fast=False))


@pytest.mark.parametrize(
    ("resource", "lacking"), [("greetings", "list greetings.go.example.com"), ("leases", "get leases")]
)
def test_a_missing_rule_is_named_and_the_fix_cures_it(greeter, wait, paste, resource, lacking):
    greeter.withhold(resource)
    greeter.apply()
    cause = wait().cause
    assert (cause.code, lacking in cause.message) == ("MissingPermission", True)
    paste(cause.fix)
    assert_works(greeter, wait())


def wrong_port(greeter):
    greeter.objects["Service"]["spec"]["ports"][0]["targetPort"] = 9444


def wrong_authority(greeter):
    greeter.webhooks[0]["clientConfig"]["caBundle"] = encoded(trustme.CA().cert_pem)


def no_service(greeter):
    del greeter.objects["Service"]


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (wrong_port, "its port is closed"),
        (wrong_authority, "not trusted"),
        (no_service, "Service go-greeter does not exist"),
    ],
)
def test_a_dead_webhook_is_the_cause(greeter, wait, damage, why):
    damage(greeter)
    greeter.apply()
    report = wait()
    assert (report.state, report.cause.code, why in report.cause.message) == ("Stuck", "WebhookUnavailable", True)
    assert "failed calling webhook" in greeter.greet().stderr


def test_a_service_that_selects_no_pod_is_named_and_the_fix_cures_it(greeter, wait, paste, kubectl):
    greeter.objects["Service"]["spec"]["selector"] = {"app": "another"}
    greeter.apply()
    cause = wait().cause
    assert (cause.code, "selects app=another" in cause.advice) == ("WebhookUnavailable", True)
    explained = kubectl("op-status", f"validatingwebhookconfiguration/{greeter.namespace}").stdout
    assert f"its operator, go-greeter in {greeter.namespace}, doesn't work" in explained
    paste(cause.fix)
    assert_works(greeter, wait(fail_fast=False, grace=30))


def test_an_ignored_webhook_is_a_warning_and_only_a_probe_sees_it(greeter, wait):
    wrong_port(greeter)
    for webhook in greeter.webhooks:
        webhook["failurePolicy"] = "Ignore"
    greeter.apply()
    report = wait()
    assert (report.state, [each.code for each in report.findings]) == ("Ready", ["WebhookUnavailable"])
    unprobed = wait(probe=False)
    assert (unprobed.findings, {gap.reason for gap in unprobed.not_checked}) == ((), {"Skipped"})


def test_a_crash_is_explained_by_its_log(greeter, wait):
    greeter.container["command"] = ["sh", "-c", "echo starting; echo 'fatal: MODE is not set'; exit 2"]
    greeter.apply()
    cause = wait().cause
    assert (cause.code, cause.evidence.splitlines()[1:]) == ("CrashLoop", ["fatal: MODE is not set"])


def test_a_liveness_kill_counts_although_it_exits_0(greeter, wait):
    greeter.container["livenessProbe"] = {"httpGet": {"port": 8080}, "periodSeconds": 1}
    greeter.apply()
    cause = wait().cause
    assert (cause.code, "liveness probe fails" in cause.message) == ("CrashLoop", True)


def test_a_pod_that_does_not_lead_is_not_ready(greeter, wait):
    spec = {"holderIdentity": "laptop_1", "leaseDurationSeconds": 3600, "renewTime": "2100-01-01T00:00:00.000000Z"}
    lease = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": "greeter.go.example.com"}}
    greeter.objects["Lease"] = lease | {"spec": spec}
    greeter.apply()
    report = wait(timeout=25)
    assert (report.state, leader(report)) == ("Progressing", "waiting for a current Pod to take it")
