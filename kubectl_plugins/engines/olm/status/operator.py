"""The verdict on one OLM operator: catalog, group, Subscription, plan, CSV and dependencies, in that order."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.catalogsource import connection_state, is_ready
from kubectl_plugins.engines.olm.api.csv import copies, dependencies, package_of, source_namespace
from kubectl_plugins.engines.olm.api.installplan import awaits_approval, new_dependencies
from kubectl_plugins.engines.olm.api.kinds import (
    CATALOG_SOURCE,
    CSV,
    INSTALL_PLAN,
    NAME,
    SUBSCRIPTION,
)
from kubectl_plugins.engines.olm.api.packagemanifest import catalog_of, show_command
from kubectl_plugins.engines.olm.api.subscription import Install, is_manual, pin_of
from kubectl_plugins.engines.olm.groups.faults import bad_unpack_annotation
from kubectl_plugins.engines.olm.groups.status import assess_group
from kubectl_plugins.engines.olm.status.catalogsource import is_starting
from kubectl_plugins.engines.olm.status.components import add_other_components
from kubectl_plugins.engines.olm.status.csv import CsvContext, assess_csv
from kubectl_plugins.engines.olm.status.goal import Goal, aimed, has_arrived
from kubectl_plugins.engines.olm.status.head import unreachable_head
from kubectl_plugins.engines.olm.status.installplan import assess_plan, plan_failed, upgrade_awaits_approval
from kubectl_plugins.engines.olm.status.resolution import resolution_fault
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.codes import DEPRECATED, as_warning
from kubectl_plugins.model.finding import Finding, Ref, Severity, State, worst
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.versions import is_same


def judge_operator(snapshot: Snapshot, operator: Obj, now: float, options: StatusOptions) -> Report:
    if operator.kind != SUBSCRIPTION.name:
        return _judge_lone_csv(snapshot, operator, now, options.detail, options.version)
    if options.version:
        goal = Goal(version=options.version.removeprefix("v"), exact=True)
    elif not options.waiting:
        goal = Goal()
    elif is_manual(operator):
        install, pin = Install.read(snapshot, operator), pin_of(operator)
        pinned = Goal(version=pin, exact=True)
        goal = pinned if pinned.position_of(install, install.installed) else Goal()
    else:
        goal = Goal(follow_channel=True)
    return judge_subscription(snapshot, operator, goal, now, options.detail)


def judge_subscription(snapshot: Snapshot, subscription: Obj, goal: Goal, now: float, detail: Detail) -> Report:
    assessment = Assessment(snapshot, now, detail)
    install = Install.read(assessment.snapshot, subscription)
    goal = aimed(assessment.snapshot, install, goal)
    arrived = has_arrived(install, goal, now)
    csv = install.csvs.named(install.installed if arrived else install.upcoming) or install.csvs.named(
        install.installed
    )

    _assess_catalog(assessment, subscription)
    around = assess_group(assessment, install.namespace, csv, install.package)
    _assess_subscription(assessment, install, goal, around.group, arrived)
    plan = _assess_plans(assessment, install, goal, arrived)
    running = bool(plan) and plan.text("status.phase") not in ("Complete", "Failed") and not awaits_approval(plan)
    around = replace(around, plan_running=running)
    if csv:
        assess_csv(assessment, csv, replace(around, subscription=subscription, dropped_config=goal.dropped_config), 1)
        _assess_dependencies(assessment, install, csv, plan, around)
    if install.installed and not install.csvs.named(install.installed) and not (install.upcoming and csv):
        _explain_absent_csv(assessment, install, plan_running=running)
    elif not csv and plan.text("status.phase") == "Complete":
        assessment.need(install.csvs, CSV.name, install.namespace)
    if arrived and not assessment.has_cause:
        assessment.found(*_remarks(assessment, install, around.group))
    if detail is Detail.EVERYTHING:
        add_other_components(assessment, install.package, install.namespace, csv)

    installed = goal.version_of(install, install.installed) if install.csvs.named(install.installed) else ""
    upcoming = install.upcoming and goal.version_of(install, install.upcoming)
    return assessment.report(
        install.package or subscription.name,
        install.namespace,
        NAME,
        channel=subscription.text("spec.channel") or None,
        version=installed or None,
        target_version=goal.version or (installed if arrived else upcoming) or None,
        pending_upgrade=(install.installed and (upcoming or install.upcoming)) or None,
    )


def _judge_lone_csv(snapshot: Snapshot, csv: Obj, now: float, detail: Detail, wanted_version: str | None) -> Report:
    """An operator that was installed without a Subscription, or has lost it."""
    assessment = Assessment(snapshot, now, detail)
    around = assess_group(assessment, csv.namespace, csv, package="")
    for assessed in (csv, *dependencies(csv, around.neighbours)):
        assess_csv(
            assessment, assessed, around, 0 if assessed is csv else 1, "" if assessed is csv else " (a dependency)"
        )
    assessment.found(codes.NO_SUBSCRIPTION.at(csv, f"CSV {csv.name} has no Subscription, so it gets no upgrades"))
    if detail is Detail.EVERYTHING:
        add_other_components(assessment, package_of(csv), csv.namespace, csv)
    version = csv.text("spec.version")
    if wanted_version and not is_same(version, wanted_version):
        assessment.step(Ref(CSV.name, "", csv.namespace), State.PROGRESSING, f"none of version {wanted_version} yet")
    versions = {"version": version or None, "target_version": wanted_version or version or None}
    return assessment.report(package_of(csv) or csv.name, csv.namespace, NAME, **versions)


def _assess_catalog(assessment: Assessment, subscription: Obj) -> None:
    namespace, name = catalog_of(subscription)
    found = assessment.snapshot.list(CATALOG_SOURCE, namespace, name=name)
    if found.absent:
        assessment.step(Ref(CATALOG_SOURCE.name, name, namespace), State.STUCK, "absent", counts=False)
    elif catalog := found.first:
        state, message = (State.READY, "ready") if is_ready(catalog) else (State.STUCK, connection_state(catalog))
        if is_starting(assessment, catalog):
            state, message = State.PROGRESSING, "starting"
        assessment.step(catalog, state, message, counts=False)


def _assess_subscription(assessment: Assessment, install: Install, goal: Goal, group: Obj, arrived: bool) -> None:
    subscription = install.subscription
    pin = f", pinned to {pinned}" if (pinned := pin_of(subscription)) else ""
    if subscription.deleting:
        assessment.step(subscription, State.PROGRESSING, "being deleted")
    elif goal.exact and goal.is_past(install, install.installed):
        message = f"{install.installed} is installed, which is past {goal.version}, and OLM cannot go back"
        fix = assessment.origin.plugin("op-status", install.package, namespace=install.namespace)
        finding = codes.VERSION_SKIPPED.at(subscription, message, advice="See how that version fares:", fix=fix)
        breach = is_same(goal.version, pinned) and _pin_breached(assessment, install)
        assessment.step(subscription, assessment.found(breach or finding), f"at {install.installed}")
    elif arrived:
        assessment.step(subscription, State.READY, f"resolved to {install.installed}{pin}")
    elif install.upcoming:
        assessment.step(subscription, State.PROGRESSING, f"resolved to {install.upcoming}{pin}")
    else:
        fault = None
        if not assessment.has_cause:
            fault = bad_unpack_annotation(assessment.origin, group) or resolution_fault(assessment, subscription)
        if install.installed and not (fault or assessment.has_cause):
            fault = unreachable_head(assessment, install, goal)
        aim = goal.csv or goal.version or "the channel's head"
        message = f"at {install.installed}, on the way to {aim}" if install.installed else "not resolved yet"
        state = worst(State.PROGRESSING, assessment.found(fault))
        unpacking = bool(subscription.condition("BundleUnpacking", "True"))
        assessment.step(subscription, State.PROGRESSING if unpacking else state, "resolved" if unpacking else message)
        if unpacking:
            assessment.step(
                Ref("Bundle", install.package, subscription.text("spec.sourceNamespace")), state, "unpacking", 1
            )
        elif goal.versions and install.installed and install.installed not in goal.versions and not fault:
            assessment.found(_outside_the_channel(assessment, install))
    if goal.follow_channel and not goal.is_set and install.installed:
        message = "the channel's head can't be seen, so we wait until OLM has been at rest for a while"
        assessment.found(codes.PACKAGE_SERVER_DOWN.at(subscription, message))


def _pin_breached(assessment: Assessment, install: Install) -> Finding | None:
    pin, version = pin_of(install.subscription), install.version_of(install.installed)
    if not Goal(version=pin).is_past(install, install.installed):
        return None
    return codes.PIN_BREACHED.at(
        install.subscription,
        f"it is pinned to {pin}, but someone approved a plan that took it to {version}",
        advice="OLM cannot go back. To accept that version, and pin it there:",
        fix=assessment.origin.plugin(
            "op-install", install.package, "--version", version, "--wait", namespace=install.namespace
        ),
    )


def _outside_the_channel(assessment: Assessment, install: Install) -> Finding:
    """With no edge from the installed version, OLM stays where it is and reports no fault."""
    return codes.OUTSIDE_THE_CHANNEL.at(
        install.subscription,
        f"its channel doesn't list {install.installed}, so OLM upgrades it only if a version there skips it",
        advice="If nothing happens, go by way of a channel that has both versions. To see them:",
        fix=show_command(assessment.origin, install.subscription),
    )


def _assess_plans(assessment: Assessment, install: Install, goal: Goal, arrived: bool) -> Obj:
    """Adds the plan that matters now, and returns it."""
    csv_name = install.installed if arrived else install.upcoming or install.installed
    if install.plan_that_delivered(install.installed).text("status.phase") == "Failed" and awaits_approval(
        install.upcoming_plan
    ):
        csv_name = install.installed  # no upgrade helps an install that never finished
    plan = install.upcoming_plan if csv_name == install.upcoming else install.plan_that_delivered(csv_name)
    if plan:
        assess_plan(assessment, install, goal, plan, csv_name)
    elif not install.plans.seen:
        if failure := install.subscription.condition("InstallPlanFailed", "True"):
            metadata = {"name": install.subscription.text("status.installPlanRef.name"), "namespace": install.namespace}
            assessment.found(
                plan_failed(
                    assessment, install, Obj(kind=INSTALL_PLAN.name, metadata=metadata), failure.text("message")
                )
            )
        elif not arrived:
            assessment.need(install.plans, INSTALL_PLAN.name, install.namespace)
    has_failed = plan.text("status.phase") == "Failed" and assessment.has_cause
    if arrived and not has_failed and awaits_approval(pending := install.upcoming_plan):
        assessment.found(upgrade_awaits_approval(assessment, install, pending))
    return plan


def _assess_dependencies(assessment: Assessment, install: Install, csv: Obj, plan: Obj, around: CsvContext) -> None:
    needed = {dependency.name: dependency for dependency in dependencies(csv, install.csvs)}
    if plan and not install.others_in(plan, csv.name):
        # A bundle can ask for a dependency in ways that only its plan shows.
        still_there = filter(None, map(install.csvs.named, sorted(new_dependencies(plan) - {csv.name})))
        needed |= {
            dependency.name: dependency
            for dependency in still_there
            if dependency.text("status.phase") not in ("Replacing", "Deleting")
        }
    for dependency in needed.values():
        assess_csv(assessment, dependency, around, 1, " (a dependency)")


def _explain_absent_csv(assessment: Assessment, install: Install, *, plan_running: bool) -> None:
    name, namespace, origin = install.installed, install.namespace, assessment.origin
    subject, finding = Ref(CSV.name, name, namespace), None
    if not assessment.need(install.csvs, CSV.name, namespace):
        return
    unsubscribe = origin.kubectl("delete", SUBSCRIPTION.resource, install.subscription.name, namespace=namespace)
    if copy := copies(assessment.snapshot, namespace).named(name):
        finding = codes.CSV_IS_A_COPY.at(
            subject,
            f"CSV {name} here is only a copy from namespace {source_namespace(copy)}, so nothing was installed",
            advice="That install serves this namespace already. Keep it, and drop this Subscription:",
            fix=unsubscribe,
        )
    elif not (plan_running or assessment.has_cause):
        finding = codes.CSV_MISSING.at(
            subject,
            f"CSV {name} is gone, and OLM does not install it again",
            advice="Subscribe afresh:",
            fix=unsubscribe.then(_subscribe_again(assessment, install)),
        )
    assessment.step(
        subject, worst(State.PROGRESSING, assessment.found(finding)), "only a copy" if copy else "absent", 1
    )


def _subscribe_again(assessment: Assessment, install: Install) -> ShellCommand:
    subscription = install.subscription
    flags = {
        "--catalog": "/".join(catalog_of(subscription)),
        "--channel": subscription.text("spec.channel"),
        "--version": is_manual(subscription) and (install.version_of(install.installed) or install.installed),
    }
    words = (word for flag, value in flags.items() if value for word in (flag, value))
    return assessment.origin.plugin("op-install", install.package, *words, "--wait", namespace=install.namespace)


def _remarks(assessment: Assessment, install: Install, group: Obj) -> list[Finding]:
    """What a running operator's owner should know. A neighbour's trouble never fails it."""
    subscription, remarks = install.subscription, []
    if breach := _pin_breached(assessment, install):
        remarks.append(as_warning(breach))
    blocker = bad_unpack_annotation(assessment.origin, group) or resolution_fault(assessment, subscription)
    if blocker and blocker.severity is not Severity.INFO:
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
