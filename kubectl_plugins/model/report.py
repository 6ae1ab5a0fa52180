"""The one report that every engine gives. Its JSON form is a contract: add fields, never change them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.crds import group_of
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import (
    Finding,
    Ref,
    State,
)
from kubectl_plugins.model.operand import AfterChange, Resources
from kubectl_plugins.support.masking import mask_fields

API_VERSION = "kubectl-op/v1"
EXISTS = "exists"  # all that can be said of an owned object that has no state


@dataclass(frozen=True)
class Condition:
    type: str
    status: str
    reason: str = ""
    message: str = ""

    def __post_init__(self) -> None:
        mask_fields(self, "message")


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    count: int = 1

    def __post_init__(self) -> None:
        mask_fields(self, "message")


@dataclass(frozen=True)
class Component:
    """A link of the chain, and a step of the live view. It hangs under the last one of a smaller `depth`."""

    object: Ref
    state: State
    message: str
    depth: int = 0
    conditions: tuple[Condition, ...] = ()
    events: tuple[Event, ...] = ()
    is_owned: bool = False  # it is in the tree below a resource

    def __post_init__(self) -> None:
        mask_fields(self, "message")

    def to_dict(self) -> dict[str, Any]:
        return self.object.to_dict() | {
            "state": str(self.state),
            "message": self.message,
            "depth": self.depth,
            "conditions": [vars(condition).copy() for condition in self.conditions],
            "events": [vars(event).copy() for event in self.events],
        }


@dataclass(frozen=True, order=True)
class NotChecked:
    kind: str
    namespace: str
    reason: str

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "namespace": self.namespace or None, "reason": self.reason}


def not_checked(snapshot: Snapshot) -> tuple[NotChecked, ...]:
    """What was read from this snapshot and couldn't be seen."""
    gaps = {
        NotChecked(query.kind.name, "" if gap is Gap.NOT_IN_DUMP else query.namespace or "", gap.value)
        for query, listing in snapshot.asked.items()
        if (gap := listing.gap)
    }
    return tuple(sorted(gaps))


@dataclass(frozen=True)
class ManagedBy:
    """A link in the chain of owners that Flux or Argo CD has above an operator."""

    object: Ref
    tool: str
    is_confirmed: bool
    repository: str = ""
    path: str = ""  # or the name of a chart
    revision: str = ""

    @property
    def where(self) -> str:
        parts = (self.repository, self.path and f"path {self.path}", self.revision and f"at {self.revision}")
        return ", ".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        source = {name: getattr(self, name) or None for name in ("repository", "path", "revision")}
        return self.object.to_dict() | {"tool": self.tool, "confirmed": self.is_confirmed, **source}


@dataclass(frozen=True)
class Report:
    """One operator's verdict. `to_dict()` is what `-o json` prints."""

    context: str
    name: str
    namespace: str
    engine: str
    state: State
    channel: str | None = None
    version: str | None = None
    target_version: str | None = None
    pending_upgrade: str | None = None
    findings: tuple[Finding, ...] = ()
    components: tuple[Component, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    changed: bool | None = None  # only after an install
    backup: str | None = None  # the file that has what a write saved first
    resources: Resources | None = None  # where they were looked at
    after_change: tuple[AfterChange, ...] = ()  # its resources, after a wait for a change
    rollback: Report | None = None  # that followed its failure
    # What its logs, or its silence, say of the resources that their status alone misjudges.
    troubles: Mapping[Ref, Finding] = field(default_factory=dict, compare=False, repr=False)
    app_version: str | None = None  # where `version` is a chart's
    owners: tuple[ManagedBy, ...] = ()  # the nearest first
    crds: frozenset[str] = frozenset()  # only in a fleet, where they tell which operator it is
    certificate_expiry: float | None = None  # only for metrics: the first of its webhooks', since the epoch

    @property
    def api_groups(self) -> frozenset[str]:
        return api_groups_of(self.crds)

    @property
    def cause(self) -> Finding | None:
        """The finding behind a verdict that isn't Ready."""
        return next((finding for finding in self.findings if finding.state is not State.READY), None)

    @property
    def outstanding(self) -> Component | None:
        """The deepest step that isn't done."""
        waiting = (component for component in self.components if component.state is not State.READY)
        return max(waiting, key=lambda component: component.depth, default=None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "apiVersion": API_VERSION,
            "kind": "OperatorReport",
            "context": self.context,
            "name": self.name,
            "namespace": self.namespace,
            "engine": self.engine,
            "channel": self.channel,
            "version": self.version,
            **({"appVersion": self.app_version} if self.app_version else {}),
            "targetVersion": self.target_version,
            "pendingUpgrade": self.pending_upgrade,
            "state": str(self.state),
            **({} if self.changed is None else {"changed": self.changed, "backup": self.backup}),
            **({"resources": {str(state): count for state, count in self.resources.counts}} if self.resources else {}),
            **({"afterChange": [each.to_dict() for each in self.after_change]} if self.after_change else {}),
            **({"rollback": self.rollback.to_dict()} if self.rollback else {}),
            **({"apiGroups": sorted(self.api_groups)} if self.crds else {}),
            **({"owners": [owner.to_dict() for owner in self.owners]} if self.owners else {}),
            "findings": [finding.to_dict() for finding in self.findings],
            "components": [component.to_dict() for component in self.components],
            "notChecked": [gap.to_dict() for gap in self.not_checked],
        }


@dataclass(frozen=True)
class Summary(Report):
    """The verdict on several operators, which is that of the worst among its `members`."""

    members: tuple[Report, ...] = ()
    parts: tuple[Report, ...] = ()  # a wait goes on until each of these has its own final verdict


@dataclass(frozen=True)
class NodeReport(Report):
    """Ready means that it can be drained."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"kind": "NodeReport"}


@dataclass(frozen=True)
class NodesReport(Summary):
    own_findings: tuple[Finding, ...] = ()  # those that are about no node

    def to_dict(self) -> dict[str, Any]:
        head = {"apiVersion": "v1", "kind": "List", "context": self.context, "state": str(self.state)}
        return (
            head
            | {"items": [node.to_dict() for node in self.members]}
            | verdict_fields(self.findings, self.not_checked)
        )


@dataclass(frozen=True)
class RemovalReport(Report):
    """Ready means gone."""

    kept: tuple[tuple[str, str], ...] = ()  # what stays, and why

    def to_dict(self) -> dict[str, Any]:
        kept = [{"what": what, "why": why} for what, why in self.kept]
        return super().to_dict() | {"kind": "RemovalReport", "backup": self.backup, "kept": kept}


@dataclass(frozen=True)
class ResourceReport(Report):
    """The verdict on TYPE/NAME."""

    operator: Report | None = None
    is_gone: bool = False

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"kind": "ResourceReport", "operator": self.operator and self.operator.to_dict()}


def api_groups_of(crds: Iterable[str]) -> frozenset[str]:
    return frozenset(map(group_of, crds))


def members_in(report: Report) -> tuple[Report, ...]:
    return report.members if isinstance(report, Summary) else ()


def awaited_parts(report: Report) -> tuple[Report, ...]:
    return report.parts if isinstance(report, Summary) else ()


def verdict_fields(findings: Iterable[Finding], gaps: Iterable[NotChecked]) -> dict[str, Any]:
    return {"findings": [finding.to_dict() for finding in findings], "notChecked": [gap.to_dict() for gap in gaps]}
