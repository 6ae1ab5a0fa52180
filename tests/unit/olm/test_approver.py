"""The four mistakes of home-made approvers, on what a real OLM did."""

import pytest

from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm.api.subscription import Install
from kubectl_plugins.engines.olm.install.approver import plan_approvals
from kubectl_plugins.engines.olm.install.change import SubscriptionChange
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.status.goal import Goal
from tests.support.olm import edited, world
from tests.support.recordings import final_state, load, states

STEP_BY_STEP, SHARED = load("upgrade-manual-step-by-step"), final_state(load("stuck-manual-neighbour"))


def approved(objects, version, package="gizmo", **options):
    snapshot, writer = world(objects), Writer(None, dry_run="client")
    asked = OlmOptions(package=package, namespace="demo", approve_up_to=version, **options)
    plan = plan_approvals(snapshot, asked)
    write = plan.change(plan.main.apply(writer)).due_write(snapshot, None)
    assert not writer.writes
    return write.apply(writer) if write else None


@pytest.mark.parametrize(("version", "expected"), [("0.9.0", []), ("1.0.0", ["1.0.0"]), ("1.1.0", ["1.0.0", "1.1.0"])])
def test_from_before_the_subscription_exists_it_approves_only_what_leads_to_its_version(version, expected):
    plans = filter(None, (approved(objects, version) for _, objects in states(STEP_BY_STEP)))
    assert sorted({each["spec"]["clusterServiceVersionNames"][0] for each in plans}) == [
        f"gizmo.v{v}" for v in expected
    ]


def test_of_two_plans_it_takes_the_subscriptions():
    assert len([each for each in SHARED if each.text("status.phase") == "RequiresApproval"]) == 2
    (subscription,) = (each for each in SHARED if (each.kind, each.name) == ("Subscription", "gizmo"))
    assert approved(SHARED, "1.1.0").name == subscription.text("status.installPlanRef.name")


@pytest.mark.parametrize("phase", [None, "Planning"])
def test_it_waits_for_the_phase(phase):
    plan = approved(SHARED, "1.1.0")
    assert approved(edited(SHARED, plan.kind, plan.name, {"status": {"phase": phase}}), "1.1.0") is None


def test_a_plan_that_moves_a_neighbour_takes_consent():
    assert approved(SHARED, "1.0.0", "widget") is None
    assert len(approved(SHARED, "1.0.0", "widget", approve_shared=True)["spec"]["clusterServiceVersionNames"]) == 2


@pytest.mark.parametrize(("pin", "is_approved"), [("1.0.0", False), ("1.1.0", True)])
def test_among_manifests_a_shared_plan_is_judged_against_every_pin(pin, is_approved):
    snapshot = world(SHARED)
    (widget,) = (each for each in SHARED if (each.kind, each.name) == ("Subscription", "widget"))
    goal = Goal(
        csv="widget.v1.0.0", may_approve=True, companions={"gizmo": Goal(version=pin, exact=True, may_approve=True)}
    )
    assert bool(goal.plan_to_approve(Install.read(snapshot, widget))) == is_approved


def test_no_plan_is_approved_before_it_has_every_new_subscription_of_its_namespace():
    (gizmo,) = (each for each in SHARED if (each.kind, each.name) == ("Subscription", "gizmo"))
    install = Install.read(world(SHARED), gizmo)
    assert Goal(version="1.1.0", may_approve=True).plan_to_approve(install)
    assert not Goal(version="1.1.0", may_approve=True, companions={"widget": Goal()}).plan_to_approve(install)


@pytest.mark.parametrize(("csv", "writes"), [("gizmo.v1.0.0", 1), ("gizmo.v1.1.0", 0)])
def test_between_two_versions_olm_is_asked_once_to_resolve_past_a_csv_that_is_gone(csv, writes):
    message = f"clusterserviceversion {csv} exists and is not referenced by a subscription, subscription gizmo exists"
    failure = {"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": message}
    objects = [each for each in final_state(STEP_BY_STEP) if each.text("status.phase") != "RequiresApproval"]
    objects = edited(objects, "Subscription", "gizmo", {"status": {"conditions": [failure]}})
    writer, goal = Writer(None, dry_run="client"), Goal(version="1.2.0", may_approve=True)
    change = SubscriptionChange(name="gizmo", namespace="demo", written=objects[-1], goal=goal)
    for _ in range(2):
        if write := change.due_write(world(objects), None):
            objects[-1] = write.apply(writer)
    assert len(writer.writes) == writes
