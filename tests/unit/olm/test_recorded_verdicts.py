"""The pure judge, on what the real OLM did."""

import pytest

from kubectl_plugins import Refused, State
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.engines.olm.install.change import SubscriptionChange
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.install.plan import plan_install
from kubectl_plugins.engines.olm.status.goal import Goal
from tests.support.olm import EXPECTED, assert_verdict, subscribes, world
from tests.support.recordings import final_state, load, states

WITH_STATUS = [name for name, entry in EXPECTED.items() if "status" in entry]
WAITS = [
    name
    for name in WITH_STATUS
    if name.startswith(("install-", "upgrade-", "healthy-", "stuck-", "false-success-", "conflict-"))
]
GRACE, LONG_AFTER = 30.0, 4e9


def timeline(name):
    """The report that a wait would give after each event, from the Subscription's creation on."""
    expected, events = EXPECTED[name]["status"], load(name)
    subscription = next(filter(subscribes(expected["name"], expected["namespace"]), events)).object
    version = EXPECTED[name].get("request", {}).get("version")
    goal = Goal(version=version, exact=True) if version else Goal(follow_channel=True)
    change = SubscriptionChange(name=expected["name"], namespace=expected["namespace"], written=subscription, goal=goal)
    for event, objects in states(events):
        if any(item.uid == subscription.uid for item in objects):
            yield event.t, change.report(world(objects), LONG_AFTER), objects


@pytest.mark.parametrize("name", WITH_STATUS)
def test_final_state(name):
    expected = EXPECTED[name]["status"]
    search = Search(name=expected["name"], namespace=expected["namespace"], engine="olm")
    cluster = world(final_state(load(name)))
    assert_verdict(cluster.gather(lambda snapshot: search.one(snapshot, LONG_AFTER)).to_dict(), expected)
    assert len(cluster.rounds) <= 6 and sum(map(len, cluster.rounds)) <= 26


@pytest.mark.parametrize("name", WAITS)
def test_a_wait_ends_in_the_right_verdict_and_never_in_another(name):
    expected, policy = EXPECTED[name]["status"], WaitPolicy(GRACE, 0)
    last = None
    for clock, report, objects in timeline(name):
        if policy.ends_at <= clock:  # the wait would have ended on the report before this one
            assert str(last.state) == expected["state"], (clock, last.findings)
        last = policy.observe(report, clock)
        if report.state is State.READY:
            assert (expected["state"], report.version) == ("Ready", expected.get("version")), clock
            assert all(item.at("status.phase") == "Running" for item in objects if item.kind == "Pod"), clock
        if report.state is State.FAILED:
            assert expected["state"] == "Failed", clock
    assert_verdict(last.to_dict(), expected)
    retried = {"stuck-image-pull", "stuck-unrelated-catalog-down"}
    assert (policy.ends_at == float("inf")) == (name in retried)


@pytest.mark.parametrize("name", [name for name in WAITS if name.startswith(("install-", "upgrade-automatic"))])
def test_a_healthy_install_never_even_looks_stuck_for_long(name):
    policy = WaitPolicy(grace=2.0, stable_for=0)
    for clock, report, _ in timeline(name):
        policy.observe(report, clock)
        assert report.state is State.READY or policy.ends_at > clock, (clock, report.findings)


def test_ready_waits_for_the_dependency():
    first_ready = next(objects for _, report, objects in timeline("install-with-dependency") if report.state == "Ready")
    phases = {item.name: item.at("status.phase") for item in first_ready if item.kind == "ClusterServiceVersion"}
    assert phases == {"gadget.v1.0.0": "Succeeded", "cog.v1.0.0": "Succeeded"}


def test_a_failing_step_is_named_long_before_the_plan_fails():
    clock, report, _ = next(each for each in timeline("stuck-plan-failed-removed-api") if each[1].state == "Stuck")
    assert clock < 5
    assert (report.cause.code, report.cause.retried) == ("InstallPlanRetrying", True)
    assert "apiextensions.k8s.io/v1beta1" in report.cause.evidence


@pytest.mark.parametrize("name", [name for name in WITH_STATUS if EXPECTED[name]["status"]["state"] != "Ready"])
def test_the_cause_comes_once_with_a_command_and_without_its_symptoms(name):
    expected = EXPECTED[name]["status"]
    search = Search(name=expected["name"], namespace=expected["namespace"], engine="olm")
    (finding,) = search.one(world(final_state(load(name))), LONG_AFTER).findings
    assert "--context test" in finding.fix


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stuck-two-operator-groups", {}),
        ("stuck-unsupported-install-mode", {}),
        ("stuck-wrong-channel", {"channel": "alpha"}),
        ("false-success-installed-csv-is-a-copy", {}),
        ("conflict-overlapping-groups", {}),
        ("drift-target-does-not-exist", {}),
    ],
)
def test_what_can_be_foreseen_is_refused(name, options):
    expected, events = EXPECTED[name]["status"], load(name)
    moment = next(
        index for index, event in enumerate(events) if subscribes(expected["name"], expected["namespace"])(event)
    )
    request = OlmOptions(package=expected["name"], namespace=expected["namespace"], **options)
    with pytest.raises(Refused) as refusal:
        plan_install(world(final_state(events[:moment])), request, LONG_AFTER)
    assert [refusal.value.findings[0].code] == expected["findings"]


@pytest.mark.parametrize("name", [name for name, entry in EXPECTED.items() if "stages" in entry])
def test_each_stage_of_a_repair(name):
    """expected.json has the state's cause, or else the state, at each step whose note starts with `observed`."""
    seen = []
    for event, objects in states(load(name)):
        if event.note.startswith("observed: "):
            report = Search(name=event.note.split()[1], namespace="demo", engine="olm").one(world(objects), LONG_AFTER)
            seen.append(report.cause.code if report.cause else str(report.state))
    assert seen == EXPECTED[name]["stages"]
