"""Plans what would repair a group's scope. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import TARGETS_ANNOTATION
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.engines.olm.groups.check import choose_group, no_such_group
from kubectl_plugins.engines.olm.groups.drift import LEFTOVER_CLUSTER_ACCESS, Drift
from kubectl_plugins.engines.olm.groups.judge import drift_of
from kubectl_plugins.engines.olm.groups.members import members_of
from kubectl_plugins.engines.olm.groups.scope import OWNER, GroupScope
from kubectl_plugins.model.finding import Finding, Severity
from kubectl_plugins.model.report import NotChecked

_DELETION_ORDER = (CLUSTER_ROLE_BINDING, ROLE_BINDING, CLUSTER_ROLE, ROLE, CSV)  # so that a role's proof goes last
DELETED_KINDS = {kind.name: kind for kind in _DELETION_ORDER}


@dataclass(frozen=True)
class RepairPlan:
    namespace: str
    group: Obj
    drift: tuple[Drift, ...]
    not_checked: tuple[NotChecked, ...]
    narrowed: tuple[str, ...]  # the members that would lose cluster-wide permissions
    ignoring_targets: tuple[str, ...]  # those of them whose pods are never told the targets

    @property
    def deletions(self) -> list[Obj]:
        order = list(DELETED_KINDS)
        found = _once(item for drift in self.drift for item in drift.delete)
        return sorted(found, key=lambda item: order.index(item.kind))

    @property
    def reconciles(self) -> list[Obj]:
        return _once(item for drift in self.drift for item in drift.reconcile)

    @property
    def repaired(self) -> list[Drift]:
        return [drift for drift in self.drift if drift.reconcile or drift.delete]

    @property
    def left(self) -> list[Finding]:
        """The problems that the plan does nothing about."""
        untouched = (drift.finding for drift in self.drift if not (drift.reconcile or drift.delete))
        return [finding for finding in untouched if finding.severity is not Severity.INFO]


def _once(items: Iterable[Obj]) -> list[Obj]:
    return list({(item.kind, item.namespace, item.name): item for item in items}.values())


def plan_repair(snapshot: Snapshot, name: str | None, namespace: str) -> RepairPlan:
    group = choose_group(snapshot, name, namespace, or_none=True)
    scope = GroupScope(snapshot, namespace)
    members = members_of(scope)
    drift = tuple(drift_of(scope, members))
    if not (group or drift or scope.not_checked):
        raise no_such_group(snapshot, name, namespace)
    losing = {
        drifted.delete[0].labels.get(OWNER)
        for drifted in drift
        if drifted.delete and drifted.finding.code == LEFTOVER_CLUSTER_ACCESS.code
    }
    narrowed = [member for member in members if member.name in losing]
    ignoring_targets = [member for member in narrowed if not any(map(_reads_targets, member.deployments))]
    return RepairPlan(
        namespace,
        scope.group,
        drift,
        scope.not_checked,
        tuple(member.name for member in narrowed),
        tuple(member.name for member in ignoring_targets),
    )


def _reads_targets(deployment: Obj) -> bool:
    """Through the downward API: that one annotation in a variable, or all of them in a volume."""
    pod = str(deployment.part("spec.template.spec"))
    return TARGETS_ANNOTATION in pod or bool(re.search(r"metadata\.annotations(?!\[)", pod))
