"""Does this operator work? Every engine hands its parts to this one check."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import DAEMON_SET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import CRASH_LOOP, MISSING_PERMISSION, SCALED_TO_ZERO
from kubectl_plugins.health.operators.apiservices import assess_api_service, own_api_services
from kubectl_plugins.health.operators.crds import assess_crd
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.operators.reconciling import assess_work, read_work
from kubectl_plugins.health.operators.watch_namespace import unwatched_targets
from kubectl_plugins.health.operators.webhooks import WebhookCheck, admission_webhooks, conversion_webhook
from kubectl_plugins.health.operators.workloads import assess_workload
from kubectl_plugins.model.finding import Finding, State


def assess_operator(assessment: Assessment, parts: Parts, depth: int) -> None:
    """Workloads, then CRDs, then what its Pods serve and do. That is judged once they run, and is a symptom before."""
    webhooks, api_services = admission_webhooks(assessment), own_api_services(assessment, parts)
    rollouts = [
        assess_workload(
            assessment,
            workload,
            depth,
            may_be_idle=workload.name in parts.may_be_idle,
            remedies=parts.remedies(workload),
        )
        for workload in parts.workloads
    ]
    if parts.lost_access:
        if parts.lost_access.fix:  # the others follow from it
            assessment.withdraw(lambda finding: finding.code in (MISSING_PERMISSION.code, CRASH_LOOP.code))
        assessment.findings.insert(0, parts.lost_access)
    if rollouts and all(rollout.is_idle for rollout in rollouts) and not parts.runs_otherwise:
        assessment.found(_nothing_runs(parts.workloads[0], parts))
    whole = assessment.detail > Detail.BRIEF
    crds = [
        assess_crd(assessment, name, depth, whole=whole or name in parts.converted, tie=parts.ties.get(name, ""))
        for name in parts.crds
    ]
    check = WebhookCheck(assessment, parts, crds, [*webhooks, *filter(None, map(conversion_webhook, crds))])
    runs = not assessment.has_cause and all(rollout.is_complete for rollout in rollouts) and parts.is_installed
    if runs:
        age = assessment.now - max((rollout.last_change for rollout in rollouts), default=0.0)
        check.assess(age, depth)
        for api_service in api_services:
            assess_api_service(assessment, api_service, age, depth)
        for workload in parts.workloads:
            assessment.found(unwatched_targets(workload, parts.targets, parts.remedies(workload)))
    if whole and runs and assessment.state is State.READY:
        work = read_work(assessment, parts, rollouts, crds)
        assessment.troubles |= assess_work(assessment, work) if work.pods else {}


def _nothing_runs(workload: Obj, parts: Parts) -> Finding:
    title = f"{workload.kind} {workload.name}"
    if workload.kind == DAEMON_SET.name:
        return SCALED_TO_ZERO.at(workload, f"no node matches {title}", advice="Label a node, or change its selector.")
    if parts.taken_over_by:
        advice = "It is restored when that op-dev exits. If that was killed, run it there once more."
        return SCALED_TO_ZERO.at(workload, f"op-dev on {parts.taken_over_by} has scaled {title} to zero", advice=advice)
    fix = parts.remedies(workload).set_field("/replicas", 1)
    return SCALED_TO_ZERO.at(
        workload, f"{title} is scaled to zero", advice=f"Scale it up{':' if fix else '.'}", fix=fix
    )
