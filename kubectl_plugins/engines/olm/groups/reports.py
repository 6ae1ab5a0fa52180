"""What op-groups says. The JSON forms are a contract: add fields, never change them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, Targets
from kubectl_plugins.model.finding import Finding, Severity, State
from kubectl_plugins.model.report import API_VERSION, NotChecked, verdict_fields

THROUGH_LEFTOVERS = "leftover RBAC"


class CopyState(str, Enum):
    ORIGINAL = "original"
    PRESENT = "present"
    DISABLED = "disabled"
    NONE = "none"
    MISSING = "missing"
    BLOCKED = "blocked"
    OUTDATED = "outdated"
    STALE = "stale"
    UNKNOWN = "unknown"


class Permissions(str, Enum):
    """Whether an operator's accounts have all that its `permissions` ask for."""

    GRANTED = "granted"
    NOT_NEEDED = "unneeded"
    NONE = "none"
    MISSING = "missing"
    LEFTOVER = "leftover"
    UNKNOWN = "unknown"


_USUAL = {"original", "present", "disabled", "none", "granted", "unneeded"}


@dataclass(frozen=True)
class Cell:
    copy: CopyState
    access: Permissions

    @property
    def is_usual(self) -> bool:
        return {self.copy.value, self.access.value} <= _USUAL


def problems_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is not Severity.INFO]


def _targets(targets: Targets | None) -> list[str] | None:
    return None if targets is None else sorted(targets)


@dataclass(frozen=True)
class MemberReport:
    name: str
    phase: str
    reason: str
    supported_modes: tuple[str, ...]
    modes_lacking: tuple[str, ...]
    targets: Targets | None  # as OLM last told it
    accounts: tuple[str, ...]
    # Only in a description:
    namespaces: Mapping[str, Cell] = field(default_factory=dict)
    cluster_wide_access: Permissions | None = None

    def to_dict(self) -> dict[str, Any]:
        brief = {
            "name": self.name,
            "phase": self.phase or None,
            "reason": self.reason or None,
            "supportedInstallModes": list(self.supported_modes),
            "lackingInstallModes": list(self.modes_lacking),
            "targets": _targets(self.targets),
            "serviceAccounts": list(self.accounts),
        }
        if self.cluster_wide_access is None:
            return brief
        cells = {name: {"copy": cell.copy.value, "access": cell.access.value} for name, cell in self.namespaces.items()}
        return brief | {"clusterWideAccess": self.cluster_wide_access.value, "namespaces": cells}


@dataclass(frozen=True)
class Overlap:
    namespace: str
    name: str
    shared_apis: tuple[str, ...]


@dataclass(frozen=True)
class GroupReport:
    """One OperatorGroup. `name` is empty for a namespace that has none. Targets of `{""}` mean all namespaces."""

    context: str
    namespace: str
    name: str
    chosen_by: str  # list, selector or all
    selector: str
    mode: str
    targets: Targets
    status_targets: Targets
    service_account: str
    static_apis: bool
    provided_apis: tuple[str, ...]
    overlaps: tuple[Overlap, ...] | None  # None if unseen, and in a listing
    members: tuple[MemberReport, ...]
    findings: tuple[Finding, ...]
    not_checked: tuple[NotChecked, ...]

    @property
    def problems(self) -> list[Finding]:
        return problems_in(self.findings)

    def to_dict(self) -> dict[str, Any]:
        overlaps = self.overlaps and [
            {"namespace": overlap.namespace, "name": overlap.name, "sharedAPIs": list(overlap.shared_apis)}
            for overlap in self.overlaps
        ]
        return {
            "apiVersion": API_VERSION,
            "kind": "OperatorGroupReport",
            "context": self.context,
            "name": self.name or None,
            "namespace": self.namespace,
            "chosenBy": self.chosen_by or None,
            "selector": self.selector or None,
            "mode": self.mode or None,
            "allNamespaces": self.targets == GLOBAL,
            "targets": _targets(self.targets),
            "statusTargets": _targets(self.status_targets),
            "serviceAccount": self.service_account or None,
            "staticProvidedAPIs": self.static_apis,
            "providedAPIs": list(self.provided_apis),
            "overlaps": None if overlaps is None else list(overlaps),
            "members": [member.to_dict() for member in self.members],
            **verdict_fields(self.findings, self.not_checked),
        }


@dataclass(frozen=True)
class GroupCheckReport:
    """`groups` has a report for each group in scope, and for each namespace that has findings and no group."""

    context: str
    namespace: str | None
    groups: tuple[GroupReport, ...]
    not_checked: tuple[NotChecked, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(dict.fromkeys(finding for group in self.groups for finding in group.findings))

    @property
    def problems(self) -> list[Finding]:
        """The warnings and errors."""
        return problems_in(self.findings)

    @property
    def ok(self) -> bool:
        """Every check ran, and none found a problem."""
        return not (self.problems or self.not_checked)

    def state(self, *, allow_partial: bool = False) -> State:
        if self.problems:
            return State.STUCK
        return State.UNKNOWN if self.not_checked and not allow_partial else State.READY

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {"namespace": group.namespace, "name": group.name or None, "problems": len(group.problems)}
            for group in self.groups
        ]
        head = {"apiVersion": API_VERSION, "kind": "OperatorGroupCheck", "context": self.context}
        body = {"namespace": self.namespace, "ok": self.ok, "groups": groups}
        return head | body | verdict_fields(self.findings, self.not_checked)


@dataclass(frozen=True)
class Actor:
    """An operator that acts on some namespace, or can."""

    name: str
    namespace: str
    group: str
    through: str  # list, selector, all, old targets, leftover permissions or copy
    phase: str
    access: Permissions

    def to_dict(self) -> dict[str, Any]:
        return {key: value or None for key, value in vars(self).items()} | {"access": self.access.value}
