"""The verdict on one OLM operator: catalog, group, Subscription, plan, CSV and dependencies, in that order."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.catalog_health import connection_state, is_ready
from kubectl_plugins.engines.olm.components import add_other_components
from kubectl_plugins.engines.olm.csv_health import Surroundings, assess_csv
from kubectl_plugins.engines.olm.csvs import copies, dependencies, originals, package_of, source_namespace
from kubectl_plugins.engines.olm.goal import Goal
from kubectl_plugins.engines.olm.group_faults import bad_unpack_annotation, group_faults, no_group, too_many_groups
from kubectl_plugins.engines.olm.kinds import (
    CATALOG_SOURCE,
    CSV,
    ENGINE_NAME,
    INSTALL_PLAN,
    OPERATOR_GROUP,
    SUBSCRIPTION,
)
from kubectl_plugins.engines.olm.packages import catalog_of, show_command, subscribed_channel
from kubectl_plugins.engines.olm.plan_health import assess_plan, plan_failed, upgrade_awaits_approval
from kubectl_plugins.engines.olm.resolution import resolution_fault
from kubectl_plugins.engines.olm.subscriptions import Install, awaits_approval, is_manual, new_dependencies, pin_of
from kubectl_plugins.engines.olm.targets import (
    Targets,
    annotated_targets,
    describe_targets,
    resolve_targets,
    status_targets,
)
from kubectl_plugins.plans.assessment import Assessment, Detail
from kubectl_plugins.plans.causes import DEPRECATED
from kubectl_plugins.plans.report import Finding, Ref, Report, State, worst
from kubectl_plugins.versions import is_same

# With no package server to name the channel's head, this long a calm is our only sign that no hop follows.
QUIET_SECONDS = 20.0


def judge_subscription(snapshot: Snapshot, subscription: Obj, goal: Goal, now: float, detail: Detail) -> Report:
    notes = Assessment(snapshot, now, detail)
    install = Install.read(notes.snapshot, subscription)
    goal = _aimed(notes, install, goal)
    arrived = _has_arrived(notes, install, goal)
    csv = install.csvs.named(install.installed if arrived else install.upcoming) or install.csvs.named(
        install.installed
    )

    _assess_catalog(notes, subscription)
    around = _assess_group(notes, install.namespace, csv, install.package)
    _assess_subscription(notes, install, goal, around.group, arrived)
    plan = _assess_plans(notes, install, goal, arrived)
    running = bool(plan) and plan.text("status.phase") not in ("Complete", "Failed") and not awaits_approval(plan)
    around = replace(around, plan_running=running)
    if csv:
        config = subscription.part("spec.config")
        assess_csv(notes, csv, replace(around, config=config, dropped_config=goal.dropped_config), 1)
        _assess_dependencies(notes, install, csv, plan, around)
    if install.installed and not install.csvs.named(install.installed) and not (install.upcoming and csv):
        _explain_absent_csv(notes, install, plan_running=running)
    elif not csv and plan.text("status.phase") == "Complete":
        notes.need(install.csvs, CSV.name, install.namespace)
    if arrived and not notes.has_cause:
        notes.found(*_remarks(notes, install, around.group))
    if detail is Detail.EVERYTHING:
        add_other_components(notes, install.package, install.namespace, csv)

    installed = goal.version_of(install, install.installed) if install.csvs.named(install.installed) else ""
    upcoming = install.upcoming and goal.version_of(install, install.upcoming)
    return notes.report(
        install.package or subscription.name,
        install.namespace,
        ENGINE_NAME,
        channel=subscription.text("spec.channel") or None,
        version=installed or None,
        target_version=goal.version or (installed if arrived else upcoming) or None,
        pending_upgrade=(install.installed and (upcoming or install.upcoming)) or None,
        approvals_due=_are_approvals_due(notes, install, goal, arrived),
    )


def judge_lone_csv(snapshot: Snapshot, csv: Obj, now: float, detail: Detail, wanted_version: str | None) -> Report:
    """An operator that was installed without a Subscription, or has lost it."""
    notes = Assessment(snapshot, now, detail)
    around = _assess_group(notes, csv.namespace, csv, package="")
    for each in (csv, *dependencies(csv, around.neighbours)):
        assess_csv(notes, each, around, 0 if each is csv else 1, "" if each is csv else " (a dependency)")
    notes.found(codes.NO_SUBSCRIPTION.at(csv, f"CSV {csv.name} has no Subscription, so it gets no upgrades"))
    if detail is Detail.EVERYTHING:
        add_other_components(notes, package_of(csv), csv.namespace, csv)
    version = csv.text("spec.version")
    if wanted_version and not is_same(version, wanted_version):
        notes.step(Ref(CSV.name, "", csv.namespace), State.PROGRESSING, f"none of version {wanted_version} yet")
    versions = {"version": version or None, "target_version": wanted_version or version or None}
    return notes.report(package_of(csv) or csv.name, csv.namespace, ENGINE_NAME, **versions)


def _aimed(notes: Assessment, install: Install, goal: Goal) -> Goal:
    if (
        goal.follow_channel
        and not goal.is_set
        and (channel := subscribed_channel(notes.snapshot, install.subscription))
    ):
        return replace(goal, csv=channel.head_csv, version=channel.head.text("version"), versions=channel.all_versions)
    return goal


def _has_arrived(notes: Assessment, install: Install, goal: Goal) -> bool:
    """Whether the installed CSV is the one to judge, with no other to come first."""
    if not install.installed:
        return False
    if goal.is_set:
        # An upgrade beyond the goal that is under way already has the installed CSV on its way out.
        leaving = bool(install.csvs.named(install.upcoming))
        return goal.is_met_by(install, install.installed) and not leaving
    if goal.follow_channel:
        last_move = max(goal.since, install.csvs.named(install.installed).time("status.lastTransitionTime") or 0)
        unsettled = install.subscription.condition("BundleUnpacking", "True") or install.upcoming
        return not unsettled and abs(notes.now - last_move) >= QUIET_SECONDS
    waits = awaits_approval(install.upcoming_plan) or (
        not install.plans.seen
        and install.subscription.condition("InstallPlanPending").get("reason") == "RequiresApproval"
    )
    return not install.upcoming or waits


def _are_approvals_due(notes: Assessment, install: Install, goal: Goal, arrived: bool) -> bool:
    """Whether we have yet to approve the last plan, and nothing says that it won't come."""
    if not goal.may_approve or arrived or notes.state is State.NEEDS_APPROVAL:
        return False
    if install.upcoming_plan.at("spec.approved") is True:
        return goal.is_set and not goal.is_met_by(install, install.upcoming) and is_manual(install.subscription)
    return notes.state is not State.FAILED and (goal.is_set or not install.installed)


def _assess_catalog(notes: Assessment, subscription: Obj) -> None:
    namespace, name = catalog_of(subscription)
    found = notes.snapshot.list(CATALOG_SOURCE, namespace, name=name)
    if found.absent:
        notes.step(Ref(CATALOG_SOURCE.name, name, namespace), State.STUCK, "absent", counts=False)
    elif catalog := found.first:
        ready = is_ready(catalog)
        notes.step(
            catalog,
            State.READY if ready else State.STUCK,
            "ready" if ready else connection_state(catalog),
            counts=False,
        )


def _assess_group(notes: Assessment, namespace: str, csv: Obj, package: str) -> Surroundings:
    groups = notes.snapshot.list(OPERATOR_GROUP, namespace)
    around = Surroundings(originals(notes.snapshot, namespace))
    told = annotated_targets(csv.annotations)
    if not notes.need(groups, OPERATOR_GROUP.name, namespace):
        return around
    if not groups:
        state = notes.found(no_group(notes.origin, namespace, package=package, last_targets=told))
        notes.step(Ref(OPERATOR_GROUP.name, "", namespace), state, "absent")
        return around
    if len(groups) > 1:
        state = notes.found(too_many_groups(notes.origin, groups.items))
        for group in groups:
            notes.step(group, state, f"one of {len(groups)}")
        return around
    group = groups.first
    resolved = resolve_targets(notes.snapshot, group)
    faults = group_faults(notes.snapshot, group, resolved)
    state = notes.found(*faults, None if faults else _lag(notes, group, resolved.targets))
    notes.step(group, state, f"targets {describe_targets(resolved.targets)}")
    return replace(around, group=group, targets=None if faults else resolved.targets)


def _lag(notes: Assessment, group: Obj, targets: Targets) -> Finding | None:
    """A new namespace that matches a selector doesn't wake OLM. Any edit of the group does, so that needs no word."""
    known = status_targets(group)
    if not known or known == targets or group.texts("spec.targetNamespaces") or "" in targets | known:
        return None
    return codes.TARGETS_OUT_OF_DATE.at(
        group,
        f"OLM has not noticed that OperatorGroup {group.name} now selects {describe_targets(targets)}",
        advice="It will within about five minutes. To wake it now:",
        fix=notes.origin.plugin("op-groups", "repair", group.name, namespace=group.namespace),
    )


def _assess_subscription(notes: Assessment, install: Install, goal: Goal, group: Obj, arrived: bool) -> None:
    subscription = install.subscription
    pin = f", pinned to {pinned}" if (pinned := pin_of(subscription)) else ""
    if subscription.deleting:
        notes.step(subscription, State.PROGRESSING, "being deleted")
    elif goal.exact and goal.is_past(install, install.installed):
        message = f"{install.installed} is installed, which is past {goal.version}, and OLM cannot go back"
        fix = notes.origin.plugin("op-status", install.package, namespace=install.namespace)
        finding = codes.VERSION_SKIPPED.at(subscription, message, advice="See how that version fares:", fix=fix)
        notes.step(subscription, notes.found(finding), f"at {install.installed}")
    elif arrived:
        notes.step(subscription, State.READY, f"resolved to {install.installed}{pin}")
    elif install.upcoming:
        notes.step(subscription, State.PROGRESSING, f"resolved to {install.upcoming}{pin}")
    else:
        fault = None
        if not notes.has_cause:
            fault = bad_unpack_annotation(notes.origin, group) or resolution_fault(notes, subscription)
        aim = goal.csv or goal.version or "the channel's head"
        message = f"at {install.installed}, on the way to {aim}" if install.installed else "not resolved yet"
        state = worst(State.PROGRESSING, notes.found(fault))
        unpacking = bool(subscription.condition("BundleUnpacking", "True"))
        notes.step(subscription, State.PROGRESSING if unpacking else state, "resolved" if unpacking else message)
        if unpacking:
            notes.step(Ref("Bundle", install.package, subscription.text("spec.sourceNamespace")), state, "unpacking", 1)
        elif goal.versions and install.installed and install.installed not in goal.versions and not fault:
            notes.found(_outside_the_channel(notes, install))
    if goal.follow_channel and not goal.is_set and install.installed:
        message = "the channel's head can't be seen, so we wait until OLM has been at rest for a while"
        notes.found(codes.PACKAGE_SERVER_DOWN.at(subscription, message))


def _outside_the_channel(notes: Assessment, install: Install) -> Finding:
    """With no edge from the installed version, OLM stays where it is and reports no fault."""
    return codes.OUTSIDE_THE_CHANNEL.at(
        install.subscription,
        f"its channel doesn't list {install.installed}, so OLM upgrades it only if a version there skips it",
        advice="If nothing happens, go by way of a channel that has both versions. To see them:",
        fix=show_command(notes.origin, install.subscription),
    )


def _assess_plans(notes: Assessment, install: Install, goal: Goal, arrived: bool) -> Obj:
    """Adds the plan that matters now, and returns it."""
    csv_name = install.installed if arrived else install.upcoming or install.installed
    plan = install.upcoming_plan if csv_name == install.upcoming else install.plan_that_delivered(csv_name)
    if plan:
        assess_plan(notes, install, goal, plan, csv_name)
    elif not install.plans.seen:
        if failure := install.subscription.condition("InstallPlanFailed", "True"):
            metadata = {"name": install.subscription.text("status.installPlanRef.name"), "namespace": install.namespace}
            notes.found(
                plan_failed(notes, install, Obj(kind=INSTALL_PLAN.name, metadata=metadata), failure.text("message"))
            )
        elif not arrived:
            notes.need(install.plans, INSTALL_PLAN.name, install.namespace)
    if arrived and awaits_approval(pending := install.upcoming_plan):
        notes.found(upgrade_awaits_approval(notes, install, pending))
    return plan


def _assess_dependencies(notes: Assessment, install: Install, csv: Obj, plan: Obj, around: Surroundings) -> None:
    needed = {each.name: each for each in dependencies(csv, install.csvs)}
    if plan and not install.others_in(plan, csv.name):
        # A bundle can ask for a dependency in ways that only its plan shows.
        still_there = filter(None, map(install.csvs.named, sorted(new_dependencies(plan) - {csv.name})))
        needed |= {
            each.name: each for each in still_there if each.text("status.phase") not in ("Replacing", "Deleting")
        }
    for dependency in needed.values():
        assess_csv(notes, dependency, around, 1, " (a dependency)")


def _explain_absent_csv(notes: Assessment, install: Install, *, plan_running: bool) -> None:
    name, namespace, origin = install.installed, install.namespace, notes.origin
    subject, finding = Ref(CSV.name, name, namespace), None
    if not notes.need(install.csvs, CSV.name, namespace):
        return
    unsubscribe = origin.kubectl("delete", SUBSCRIPTION.resource, install.subscription.name, namespace=namespace)
    if copy := copies(notes.snapshot, namespace).named(name):
        finding = codes.CSV_IS_A_COPY.at(
            subject,
            f"CSV {name} here is only a copy from namespace {source_namespace(copy)}, so nothing was installed",
            advice="That install serves this namespace already. Keep it, and drop this Subscription:",
            fix=unsubscribe,
        )
    elif not (plan_running or notes.has_cause):
        finding = codes.CSV_MISSING.at(
            subject,
            f"CSV {name} is gone, and OLM does not install it again",
            advice="Save the Subscription's settings if you need them, then subscribe afresh:",
            fix=f"{unsubscribe} && {_subscribe_again(notes, install)}",
        )
    notes.step(subject, worst(State.PROGRESSING, notes.found(finding)), "only a copy" if copy else "absent", 1)


def _subscribe_again(notes: Assessment, install: Install) -> str:
    subscription = install.subscription
    flags = {
        "--catalog": "/".join(catalog_of(subscription)),
        "--channel": subscription.text("spec.channel"),
        "--version": is_manual(subscription) and (install.version_of(install.installed) or install.installed),
    }
    words = (word for flag, value in flags.items() if value for word in (flag, value))
    return notes.origin.plugin("op-install", install.package, *words, "--wait", namespace=install.namespace)


def _remarks(notes: Assessment, install: Install, group: Obj) -> list[Finding]:
    """What a running operator's owner should know. A neighbour's trouble never fails it."""
    subscription, remarks = install.subscription, []
    if blocker := bad_unpack_annotation(notes.origin, group) or resolution_fault(notes, subscription):
        message = f"it gets no upgrades for now: {blocker.message}"
        remarks.append(
            codes.UPGRADES_BLOCKED.at(
                blocker.object, message, evidence=blocker.evidence, advice=blocker.advice, fix=blocker.fix
            )
        )
    for part in ("Package", "Channel", "Bundle"):
        if notice := subscription.condition(f"{part}Deprecated", "True"):
            remarks.append(
                DEPRECATED.at(subscription, f"its {part.lower()} is deprecated", evidence=notice.text("message"))
            )
    return remarks
