"""The one verdict on an operator: its engine's, with what Flux or Argo CD means for it, and only safe fixes. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, Operator, StatusOptions, manifests_of
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.operators.deleted_claims import with_volumes_kept
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.gitops import first_owned
from kubectl_plugins.safety.fixes import gated


def verdict_on(
    snapshot: Snapshot, engine: Engine[Operator], operator: Operator, now: float, options: StatusOptions
) -> Report:
    key = (engine.name, operator.kind, operator.namespace, operator.name, options)
    return snapshot.once(key, lambda view: _verdict(view, engine, operator, now, options))


def _verdict(
    snapshot: Snapshot, engine: Engine[Operator], operator: Operator, now: float, options: StatusOptions
) -> Report:
    report, view = engine.judge(snapshot, operator, now, options), snapshot.branch()
    item, chain = first_owned(view, manifests_of(operator))
    if chain:
        from kubectl_plugins.health.gitops.verdict import with_owners

        report = with_owners(view, report, item, chain)
    return with_fixes_gated(snapshot, report)


def with_fixes_gated(snapshot: Snapshot, report: Report) -> Report:
    return replace(report, findings=safe_to_paste(snapshot, report.findings))


def safe_to_paste(snapshot: Snapshot, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The findings of every verdict pass here, whatever it is on."""

    checked = (snapshot.once((_gated, each), partial(_gated, finding=each)) if each.fix else each for each in findings)
    return tuple(with_volumes_kept(finding, findings) for finding in checked)


def _gated(snapshot: Snapshot, finding: Finding) -> Finding:
    for engine in engines():
        finding = engine.gated(snapshot, finding)
    return gated(snapshot, finding)
