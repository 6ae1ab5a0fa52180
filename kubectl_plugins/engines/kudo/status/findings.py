"""What to say about a run that went wrong, and how to get out of it."""

from __future__ import annotations

import json

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.kudo import codes
from kubectl_plugins.engines.kudo.api import CLEANUP_FINALIZER, INSTANCE, NAME, OPERATOR_LABEL, version_of
from kubectl_plugins.engines.kudo.runs import FATAL, Run, last_runs, trouble
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


def wait_command(origin: Origin, name: str, namespace: str) -> ShellCommand:
    return origin.plugin("op-status", name, "--engine", NAME, "--wait", namespace=namespace)


def rerun_command(origin: Origin, instance: Obj, plan: str) -> ShellCommand:
    words = (instance.labels.get(OPERATOR_LABEL, "PACKAGE"), "--instance", instance.name, "--plan", plan, "--wait")
    return origin.plugin("op-install", *words, namespace=instance.namespace)


def give_up_command(origin: Origin, instance: Obj) -> ShellCommand:
    """The webhook refuses to cancel a plan, but clears one that is marked as ended."""
    return _patch_command(origin, instance, {"spec": {"planExecution": {"status": FATAL}}})


def _patch_command(origin: Origin, instance: Obj, patch: object, patch_type: str = "merge") -> ShellCommand:
    words = ("patch", INSTANCE.resource, instance.name, f"--type={patch_type}", "-p", json.dumps(patch))
    return origin.kubectl(*words, namespace=instance.namespace)


def plan_failed(origin: Origin, instance: Obj, run: Run, entry: Obj) -> Finding:
    where, evidence = trouble(entry, FATAL)
    message = f"plan {run.plan} of Instance {instance.name} failed" + (f" in {where}" if where else "")
    advice = "KUDO does not retry it. Correct the parameters or the package, or remove the cause and run it again:"
    fix = rerun_command(origin, instance, run.plan)
    return codes.PLAN_FAILED.at(instance, message, evidence=evidence, advice=advice, fix=fix)


def version_missing(instance: Obj) -> Finding:
    message = f"Instance {instance.name} uses OperatorVersion {instance.text('spec.operatorVersion.name')}"
    advice = "KUDO can do nothing without it. Install that version of the package again, with --skip-instance."
    return codes.OPERATOR_VERSION_MISSING.at(instance, f"{message}, which does not exist", advice=advice)


def why_it_stays(snapshot: Snapshot, instance: Obj) -> Finding | None:
    """What keeps an Instance that is being deleted from going, if it is more than time."""
    if not instance.deleting:
        return None
    if CLEANUP_FINALIZER in instance.texts("metadata.finalizers") and version_of(snapshot, instance).absent:
        return version_missing(instance)
    for run, entry in last_runs(instance).items():
        if run.plan == "cleanup" and entry.text("status") == FATAL:
            return _cleanup_failed(snapshot, instance, entry)
        if run.plan == "cleanup":
            return step_error(snapshot.origin, instance, run, entry)
    return None


def _cleanup_failed(snapshot: Snapshot, instance: Obj, entry: Obj) -> Finding:
    from kubectl_plugins.safety.gate import unless_it_takes_data_along

    where, evidence = trouble(entry, FATAL)
    message = f"Instance {instance.name} cannot go: its cleanup plan failed" + (f" in {where}" if where else "")
    finalizers = instance.texts("metadata.finalizers")
    others = [name for name in finalizers if name != CLEANUP_FINALIZER]
    patch = [
        {"op": "test", "path": "/metadata/finalizers", "value": finalizers},
        {"op": "replace", "path": "/metadata/finalizers", "value": others},
    ]
    advice = "KUDO does not retry it. Do by hand what the plan was to do, then let the Instance go:"
    fix = _patch_command(snapshot.origin, instance, patch, "json")
    finding = codes.CLEANUP_FAILED.at(instance, message, evidence=evidence, advice=advice, fix=fix)
    return unless_it_takes_data_along(snapshot, finding, INSTANCE, instance)


def step_error(origin: Origin, instance: Obj, run: Run, entry: Obj) -> Finding | None:
    where, evidence = trouble(entry, "ERROR")
    if not where:
        return None
    message = f"plan {run.plan} of Instance {instance.name} keeps failing in {where}"
    advice, fix = "KUDO retries without end. Remove the cause.", NO_COMMAND
    if not instance.deleting:
        advice = (
            "KUDO retries without end, and allows no upgrade or other plan meanwhile. "
            "Remove the cause, or give the plan up:"
        )
        fix = give_up_command(origin, instance)
    return codes.STEP_ERROR.at(instance, message, evidence=evidence, advice=advice, fix=fix)


def webhook_missing(origin: Origin, instance: Obj, consequence: str, evidence: str = "") -> Finding:
    message = f"KUDO's admission webhook is missing or down, so {consequence}"
    advice = "Only that webhook starts plans. Check that instance-admission.kudo.dev is there, and its manager runs:"
    fix = origin.kubectl("get", "mutatingwebhookconfigurations")
    return codes.WEBHOOK_MISSING.at(instance, message, evidence=evidence, advice=advice, fix=fix)


def outcome_unknown(origin: Origin, instance: Obj, plan: str) -> Finding:
    message = f"plan {plan} of Instance {instance.name} is no longer scheduled, and KUDO recorded no result"
    advice = "It was given up, or another write got in the way of its result. To be sure, run it again:"
    return codes.OUTCOME_UNKNOWN.at(instance, message, advice=advice, fix=rerun_command(origin, instance, plan))
