"""The one verdict on an operator: its engine's, with what Flux or Argo CD means for it, and only safe fixes. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, Operator, StatusOptions, manifests_of
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.gitops import first_owned
from kubectl_plugins.safety.fixes import with_fixes_gated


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
        for each in engines():
            report = replace(report, findings=tuple(each.gated(view, finding, chain) for finding in report.findings))
    return with_fixes_gated(snapshot, report)
