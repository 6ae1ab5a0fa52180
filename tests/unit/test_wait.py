"""The wait loop, on a clock of its own: when it ends, and with what."""

import pytest

from kubectl_plugins import Error
from kubectl_plugins.actions.install.migrate import Migration
from kubectl_plugins.actions.runtime.wait_loop import Outcome, Until
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.writing import Write
from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from kubectl_plugins.engines.olm.install.change import SubscriptionChange
from kubectl_plugins.engines.olm.status.goal import Goal
from kubectl_plugins.terminal.install import InstallConsole
from tests.support.olm import edited
from tests.support.recordings import final_state, load
from tests.support.timeline import Timeline

HEALTHY = final_state(load("install-succeeds"))
POD = next(item for item in HEALTHY if item.kind == "Pod")
STARTING = edited(HEALTHY, "Deployment", "widget", {"status": {"availableReplicas": 0}})
NO_GROUP = edited(HEALTHY, "OperatorGroup", "group", None)
(CONTAINER,) = POD.parts("status.containerStatuses")
RESTARTED = edited(HEALTHY, "Pod", POD.name, {"status": {"containerStatuses": [CONTAINER | {"restartCount": 1}]}})


def operator(name="widget"):
    return Search(name=name, namespace="demo", engine="olm", waiting=True)


def ending(steps, name="widget", timeout=300, **options):
    cluster = Timeline(steps)
    report = cluster.waiting_for(operator(name), **options).run(timeout)
    return cluster.time, report.state, report.cause and report.cause.code


@pytest.mark.parametrize(
    ("steps", "options", "expected"),
    [
        ([(0, STARTING), (41.5, HEALTHY)], {}, (41.5, "Ready", None)),
        ([(0, STARTING)], {}, (300, "Progressing", None)),
        ([(0, STARTING), (5, HEALTHY)], {"timeout": 0}, (0, "Progressing", None)),
        ([(0, STARTING), (7, NO_GROUP)], {}, (37, "Stuck", "NoOperatorGroup")),
        ([(0, NO_GROUP), (29, STARTING), (50, NO_GROUP)], {}, (80, "Stuck", "NoOperatorGroup")),
        ([(0, NO_GROUP), (29, HEALTHY)], {}, (29, "Ready", None)),
        ([(0, HEALTHY)], {"stable_for": 60}, (60, "Ready", None)),
        ([(0, HEALTHY), (50, RESTARTED)], {"stable_for": 60}, (110, "Ready", None)),
        ([(0, HEALTHY)], {"stable_for": 60, "timeout": 20}, (20, "Progressing", "NotStableYet")),
        ([(0, HEALTHY), (50, None), (55, HEALTHY)], {"stable_for": 60}, (115, "Ready", None)),
        ([(0, NO_GROUP), (20, None), (90, NO_GROUP)], {}, (120, "Stuck", "NoOperatorGroup")),
        ([(0, STARTING), (3, None)], {}, (300, "Unknown", "ConnectionLost")),
    ],
    ids=[
        "ready ends it at once",
        "silence lasts until the timeout",
        "a timeout of 0 checks once",
        "a lasting cause has its grace",
        "the grace starts again with the cause",
        "a cause that clears is forgotten",
        "stable-for holds it",
        "a restart starts stable-for again",
        "not stable at the timeout",
        "an outage starts stable-for again",
        "an outage starts the grace again",
        "an outage at the timeout is unknown",
    ],
)
def test_when_a_wait_ends(steps, options, expected):
    assert ending(steps, **options) == expected


def test_a_failure_ends_it_at_once_and_a_retried_cause_never():
    assert ending([(0, final_state(load("stuck-plan-failed-removed-api")))], "relic") == (
        0,
        "Failed",
        "InstallPlanFailed",
    )
    assert ending([(0, final_state(load("stuck-image-pull")))], "badimage") == (300, "Stuck", "ImagePullFailed")


def test_a_stalled_watch_cannot_end_it():
    cluster = Timeline([(0, HEALTHY), (5, STARTING)])
    cluster.watches_stall_at = 1
    assert cluster.waiting_for(operator(), stable_for=10).run(60).state == "Progressing"


@pytest.mark.parametrize(
    ("objects", "until", "code"),
    [
        (STARTING, Until.HANDED_OVER, 0),
        (STARTING, Until.FINAL, 4),
        (NO_GROUP, Until.HANDED_OVER, 3),
        (HEALTHY, Until.FINAL, 0),
    ],
)
def test_not_waiting_excuses_only_what_is_under_way(objects, until, code):
    wait = Timeline([(0, objects)]).waiting_for(operator(), until=until)
    assert wait.outcome(wait.run(5)).exit_code == code


def test_there_is_no_waiting_for_a_dry_run():
    with pytest.raises(Error, match="a dry run changed nothing"):
        Timeline([(0, HEALTHY)]).waiting_for(Migration(name="x", namespace="", engine="", crds=(), dry_run=True))


def test_failing_fast_ends_it_on_a_retried_cause():
    steps = [(0, final_state(load("stuck-image-pull")))]
    assert ending(steps, "badimage", fail_fast=True) == (30, "Stuck", "ImagePullFailed")


def test_what_someone_deleted_is_not_called_left(capsys):
    subscription = next(item for item in HEALTHY if item.kind == "Subscription")
    write = Write("created", SUBSCRIPTION, subscription)
    change = SubscriptionChange(name="widget", namespace="demo", written=subscription, goal=Goal(), writes=(write,))
    cluster = Timeline([(0, edited(HEALTHY, "Subscription", "widget", None))])
    InstallConsole(cluster, None).print_outcome(change, Outcome(cluster.waiting_for(change).run(5)), waited=True)
    assert "Left in the cluster: nothing new" in capsys.readouterr().err
