"""Completes an operator's report with its owners: who they are, how they fare, and fixes that they won't undo."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.gitops import codes
from kubectl_plugins.health.gitops.advice import Adviser
from kubectl_plugins.health.gitops.places import chain_described
from kubectl_plugins.health.gitops.state import findings_on
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import State, in_order
from kubectl_plugins.model.report import Report, not_checked
from kubectl_plugins.ownership.gitops import Owner


def with_owners(view: Snapshot, report: Report, item: Obj, chain: Sequence[Owner]) -> Report:
    """What its owners fail at is a warning, since the operator itself may work. `view` has read only them."""
    adviser = Adviser(view, item, chain, {component.object.name for component in report.components})
    troubles = (finding for owner in chain if owner.is_confirmed for finding in findings_on(view, owner))
    warnings = [finding if finding.code == codes.OWNER_WAITS.code else as_warning(finding) for finding in troubles]
    findings = [*map(adviser.lasting, report.findings), *(replace(finding, state=State.READY) for finding in warnings)]
    owners = chain_described(view, chain)
    gaps = tuple(sorted({*report.not_checked, *not_checked(view)}))
    return replace(report, findings=in_order(dict.fromkeys(findings)), owners=owners, not_checked=gaps)
