"""What an InstallPlan waits for, or why it failed."""

from __future__ import annotations

import json

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.installplan import awaits_approval
from kubectl_plugins.engines.olm.api.kinds import INSTALL_PLAN
from kubectl_plugins.engines.olm.api.subscription import Install, is_manual
from kubectl_plugins.engines.olm.effects import plan_effects
from kubectl_plugins.engines.olm.status.goal import Goal, is_outdated
from kubectl_plugins.engines.olm.status.steps import StepFailure, explain_step
from kubectl_plugins.engines.olm.status.unpack import unpack_failed, unpack_stalled
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.effects import FixEffects
from kubectl_plugins.model.finding import Finding, State, worst
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.support.quoting import ShellCommand

_APPLIED = ("Present", "Created", "NotCreated")


def assess_plan(assessment: Assessment, install: Install, goal: Goal, plan: Obj, csv_name: str) -> None:
    """Adds the plan that brings `csv_name` as a step."""
    phase, steps = plan.text("status.phase"), plan.parts("status.plan")
    if phase == "Complete":
        assessment.step(plan, State.READY, f"applied, {counted(len(steps), 'object')}", 1)
    elif phase == "Failed":
        own_steps = [step for step in steps if step.text("resolving") == csv_name]
        finding = plan_failed(assessment, install, plan, _message(plan))
        if (
            own_steps
            and all(step.text("status") in _APPLIED for step in own_steps)
            and install.others_in(plan, csv_name)
        ):
            finding = as_warning(finding)  # a neighbour's part failed, after all of ours was applied
        assessment.step(plan, State.FAILED, "failed", 1, counts=assessment.found(finding) is not State.READY)
    elif awaits_approval(plan):
        approving = bool(goal.plan_to_approve(install))
        is_moot = (goal.exact and goal.is_past(install, install.installed)) or goal.awaits_companions(install)
        why = None if approving or is_moot else _why_unapproved(assessment, install, goal, plan)
        state = worst(State.PROGRESSING, assessment.found(why))
        assessment.step(plan, state, f"{'approving' if approving else 'awaits approval for'} {csv_name}", 1)
    else:
        state = worst(
            State.PROGRESSING,
            assessment.found(None if assessment.has_cause else _interim_fault(assessment, install, plan)),
        )
        unpacking = any(lookup.parts("conditions") for lookup in plan.parts("status.bundleLookups"))
        if phase == "RequiresApproval":
            doing = "approved"
        elif unpacking:
            doing = "unpacking its bundles"
        elif phase == "Installing":
            doing = "applying"
        else:
            doing = phase or "created"
        assessment.step(plan, state, doing, 1)


def _message(plan: Obj) -> str:
    return plan.condition("Installed", "False").text("message") or plan.text("status.message")


def _lookup_message(plan: Obj, type_: str) -> str:
    for lookup in plan.parts("status.bundleLookups"):
        for condition in lookup.parts("conditions"):
            if (condition.get("type"), condition.get("status")) == (type_, "True"):
                return condition.text("message")
    return ""


def _interim_fault(assessment: Assessment, install: Install, plan: Obj) -> Finding | None:
    if evidence := _message(plan):
        if known := explain_step(assessment, install, evidence):
            message = f"a step of InstallPlan {plan.name} fails: {known.why}"
            advice = f"{known.advice}{':' if known.fix else '.'}"
            return codes.PLAN_RETRYING.at(plan, message, evidence=evidence, advice=advice, fix=known.fix)
        if "forbidden" in evidence.lower() and (account := plan.text("status.attenuatedServiceAccountRef.name")):
            user = f"--as=system:serviceaccount:{plan.namespace}:{account}"
            return codes.PLAN_FORBIDDEN.at(
                plan,
                f"InstallPlan {plan.name} runs as the group's ServiceAccount {account}, which lacks a permission",
                evidence=evidence,
                advice="Grant it that permission, and all that the operator itself asks for. To see what it has:",
                fix=assessment.origin.kubectl("auth", "can-i", "--list", user, namespace=plan.namespace),
            )
        fix = assessment.origin.kubectl("describe", INSTALL_PLAN.resource, plan.name, namespace=plan.namespace)
        message = f"a step of InstallPlan {plan.name} fails, and OLM is trying it again"
        return codes.PLAN_RETRYING.at(plan, message, evidence=evidence, advice="See which step:", fix=fix)
    pending = _lookup_message(plan, "BundleLookupPending")
    return unpack_stalled(assessment, install.subscription, pending) if pending else None


def plan_failed(assessment: Assessment, install: Install, plan: Obj, evidence: str) -> Finding:
    origin, namespace, failed = assessment.origin, install.namespace, f"InstallPlan {plan.name} failed"
    if lookup := _lookup_message(plan, "BundleLookupFailed"):
        job = unpack_failed(assessment, install.subscription, lookup)
        fix = job.fix.then(origin.kubectl("delete", INSTALL_PLAN.resource, plan.name, namespace=namespace))
        return codes.PLAN_FAILED.at(plan, f"{failed}: {job.message}", evidence=lookup, advice=job.advice, fix=fix)
    known = explain_step(assessment, install, evidence) or StepFailure("", "Remove the cause")
    advice, fix, effects = f"{known.advice}{':' if known.fix else '.'}", known.fix, None
    if known.is_curable:
        # Unlike a reinstall, this leaves the running version and the Subscription's settings alone.
        again = json.dumps({"status": {"phase": "Installing", "startTime": None, "conditions": None, "message": None}})
        patch = ("patch", INSTALL_PLAN.resource, plan.name, "--subresource=status", "--type=merge", "-p", again)
        advice = f"{known.advice}, then have OLM run the plan again:"
        fix = known.fix.then(origin.kubectl(*patch, namespace=namespace))
        instead = f"{known.advice}. Before OLM runs the plan again, save what is at stake, since {{loss}}."
        effects = FixEffects(effects=list(plan_effects(assessment.aside, install, plan)), instead=instead)
    message = f"{failed}: {known.why}" if known.why else failed
    return codes.PLAN_FAILED.at(plan, message, evidence=evidence, advice=advice, fix=fix, facts=effects)


def _why_unapproved(assessment: Assessment, install: Install, goal: Goal, plan: Obj) -> Finding:
    origin, namespace, upcoming = assessment.origin, install.namespace, install.upcoming
    if is_outdated(install, goal):
        return codes.PLAN_OUTDATED.at(
            plan,
            f"InstallPlan {plan.name} for {upcoming} is from before the Subscription changed, and OLM keeps to it",
            advice="It was never approved, so nothing is lost by deleting it. OLM then makes a new one:",
            fix=origin.kubectl("delete", INSTALL_PLAN.resource, plan.name, namespace=namespace),
        )
    if goal.exact and goal.is_past(install, upcoming):
        version, start = goal.version_of(install, upcoming), install.installed or "nothing"
        flag = "--approve-up-to" if goal.up_to else "--version"
        return codes.VERSION_SKIPPED.at(
            plan,
            f"the upgrade graph jumps from {start} to {upcoming}, past {goal.version}; the plan is left unapproved",
            advice=f"To go to {version} instead:",
            fix=origin.plugin("op-install", install.package, flag, version, "--wait", namespace=namespace),
        )
    if goal.up_to:
        flags = ["--approve-up-to", goal.version]
    elif goal.exact and goal.may_approve:
        flags = []
    else:
        flags = ["--approve"]
    message, advice, fix = _approval_words(assessment, install, plan, *flags)
    cause = codes.SHARED_PLAN if install.others_in(plan, upcoming) else codes.APPROVAL_REQUIRED
    diff = origin.plugin("op-install", install.package, "--diff", namespace=namespace)
    return cause.at(plan, message, advice=f"To see what it changes: {diff}\n{advice}", fix=fix)


def upgrade_awaits_approval(assessment: Assessment, install: Install, plan: Obj) -> Finding:
    message, advice, fix = _approval_words(assessment, install, plan, "--approve")
    diff = assessment.origin.plugin("op-install", install.package, "--diff", namespace=install.namespace)
    advice = f"To see what it changes: {diff}\n{advice}"
    return codes.UPGRADE_AWAITS_APPROVAL.at(plan, f"an upgrade is on offer: {message}", advice=advice, fix=fix)


def _approval_words(assessment: Assessment, install: Install, plan: Obj, *flags: str) -> tuple[str, str, ShellCommand]:
    message = f"InstallPlan {plan.name} for {install.upcoming} awaits approval"
    if not is_manual(install.subscription):
        manual = [other.name for other in install.neighbours if is_manual(other)]
        message += f", because Subscription {listed(manual)} is manual" if manual else ", from when it was manual"
    if others := install.others_in(plan, install.upcoming):
        message += f"; it would also install {listed(others)}"
        flags += ("--approve-shared",)
    fix = assessment.origin.plugin("op-install", install.package, *flags, "--wait", namespace=install.namespace)
    return message, "To approve all of that:" if others else "To approve it:", fix
