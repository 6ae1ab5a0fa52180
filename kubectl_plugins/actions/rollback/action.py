"""op-install --rollback and --rollback-on-failure."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from kubectl_plugins.actions.apply.undoing import diff_undoing, undo_apply
from kubectl_plugins.actions.install.action import apply_install, diff
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.actions.verdicts.way_back import instead_of_a_rollback
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.helm.api import NAME as HELM
from kubectl_plugins.engines.manifests.api import NAME as MANIFESTS
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_ROLL_BACK, OBJECT_KEPT, VOLUMES_KEPT, WAY_BACK, Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.errors import Cancelled, Error, NotFound


def rollback(
    cluster: Cluster,
    name: str,
    *,
    namespace: str | None = None,
    engine: str | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
    backup: str | os.PathLike[str] | None = None,
    **consent: Any,
) -> Change:
    """Returns an operator to what ran before, and gives the change to `wait` for. It takes the flags of the gate."""
    agreed = Consent(**consent)
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout), backup=backup, consent=agreed) as executor:
        return apply_rollback(executor, name, namespace, engine)


def apply_rollback(executor: Executor, name: str, namespace: str | None, engine: str | None) -> Change:
    operator, engine = _find(executor.cluster, name, namespace, engine)
    if engine == MANIFESTS:
        with executor.reporting_refusals(operator.name, operator.namespace, engine):
            return undo_apply(executor, operator)
    options = {"rollback": True, "force": executor.consent.force}
    return apply_install(executor, operator.name, operator.namespace, engine, options)


def diff_rollback(cluster: Cluster, name: str, namespace: str | None, engine: str | None) -> Diff:
    operator, engine = _find(cluster, name, namespace, engine)
    if engine == MANIFESTS:
        return diff_undoing(cluster, operator)
    return diff(cluster, operator.name, namespace=operator.namespace, engine=engine, rollback=True)


def rolled_back(executor: Executor, change: Change, outcome: Outcome, policy: WaitPolicy) -> Outcome:
    """If the wait has ended in failure. What was agreed to for the upgrade doesn't hold for the way back."""
    report = outcome.report
    if outcome.exit_code != State.STUCK.exit_code:
        return outcome
    operator = Ref("Operator", report.name, report.namespace)
    executor.timeout, executor.consent = Timeout(executor.timeout.seconds), Consent()
    try:
        if operator not in change.replaced:
            _find(executor.cluster, report.name, report.namespace, report.engine)
            raise Refused(CANNOT_ROLL_BACK.at(operator, f"this command has replaced no earlier state of {report.name}"))
        executor.observer.rolling_back(report)
        back = apply_rollback(executor, report.name, report.namespace, report.engine)
        result, _, interrupted = executor.wait(back, policy)
    except Cancelled:
        raise
    except Error as error:
        why = error.findings if isinstance(error, Refused) else [CANNOT_ROLL_BACK.at(operator, error.message)]
        result, interrupted = _refusal(report, *why), False
    outdated = (WAY_BACK.code, OBJECT_KEPT.code, VOLUMES_KEPT.code)  # what the upgrade dropped may be in use again
    findings = tuple(finding for finding in report.findings if finding.code not in outdated)
    return Outcome(replace(report, findings=findings, rollback=result), interrupted=interrupted)


def _find(cluster: Cluster, name: str, namespace: str | None, engine: str | None) -> tuple[Ref, str]:
    """The operator and its engine, if that has a way back."""
    search = Search.of(cluster, name, namespace=namespace, engine=engine).briefly()

    def find(snapshot: Snapshot) -> tuple[Ref, str]:
        try:
            report = search.one(snapshot, cluster.now())
        except NotFound:
            if engine != HELM:
                raise
            return Ref("Operator", name, namespace or cluster.namespace), HELM  # as op-uninstall, it takes any release
        operator = Ref("Operator", report.name, report.namespace)
        if instead := instead_of_a_rollback(snapshot, operator, report.engine):
            refusal = Refused(instead)
            refusal.report = _refusal(report, *refusal.findings)
            raise refusal
        return operator, report.engine

    return gather(cluster, find)


def _refusal(of: Report, *findings: Finding) -> Report:
    return Report(of.context, of.name, of.namespace, of.engine, State.REFUSED, findings=findings, changed=False)
