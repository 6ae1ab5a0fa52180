"""What an upgrade would change, and what it would break."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.model.codes import LOSSES, RESOURCES_ABANDONED, Refused, as_warning
from kubectl_plugins.model.finding import Finding, Ref, Severity, State
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.masking import mask_fields


@dataclass(frozen=True)
class FieldChange:
    """Its values are masked already. None stands for one that is absent."""

    path: str
    old: Any
    new: Any

    @property
    def change(self) -> str:
        return "added" if self.old is None else "removed" if self.new is None else "changed"

    def __str__(self) -> str:
        old, new = (json.dumps(value, ensure_ascii=False, default=str) for value in (self.old, self.new))
        return f"{self.path}: {new if self.old is None else old if self.new is None else f'{old} → {new}'}"

    def to_dict(self) -> dict[str, Any]:
        return {"path": self.path, "change": self.change, "old": self.old, "new": self.new}


class Fate(Enum):
    RESTARTS = "its Pods are replaced"
    DELETED = "it is deleted"
    STAYS = "it is dropped from the release, and stays"


@dataclass(frozen=True)
class Difference:
    area: str  # such as image, crd or permission
    change: str  # added, removed or changed
    subject: str
    detail: str = ""
    dangerous: bool = False
    facts: Mapping[str, Any] = field(default_factory=dict)  # the subject's parts, for programs
    fields: Sequence[FieldChange] = ()  # of an object
    effect: Fate | None = None

    def __post_init__(self) -> None:
        mask_fields(self, "subject", "detail")

    def to_dict(self) -> dict[str, Any]:
        parts = [self.detail, *(f"{change} ({change.change})" for change in self.fields)]
        return {
            "area": self.area,
            "change": self.change,
            "subject": self.subject,
            "detail": "; ".join(filter(None, parts)),
            "dangerous": self.dangerous,
            **({"fields": [change.to_dict() for change in self.fields]} if self.area in ("object", "drift") else {}),
            **({"effect": self.effect.name.title()} if self.effect else {}),
            **self.facts,
        }


@dataclass(frozen=True)
class Affected:
    """A live resource that the finding of this `code` is about. It holds none of the resource's values."""

    code: str
    kind: Kind
    object: Ref
    fields: Mapping[str, str]  # what happens to each

    def to_dict(self) -> dict[str, Any]:
        fields = [{"path": path, "reason": reason} for path, reason in self.fields.items()]
        return {"code": self.code, "apiVersion": self.kind.api_version, **self.object.to_dict(), "fields": fields}


@dataclass(frozen=True)
class Diff(Report):
    """Ready means safe, Stuck that it would fail or lose data, and Unknown that we couldn't see enough."""

    differences: tuple[Difference, ...] = ()
    affected: tuple[Affected, ...] = ()
    is_pending: bool = True
    plan: Plan | None = field(default=None, compare=False, repr=False)  # for the gate, which adds what would be lost

    @property
    def failures(self) -> list[Finding]:
        stuck = (finding for finding in self.findings if finding.state is State.STUCK)
        return [finding for finding in stuck if finding.code not in (*LOSSES, RESOURCES_ABANDONED.code)]

    @property
    def verdict(self) -> str:
        if self.state is State.READY:
            return "Safe" if self.is_pending else "NoChange"
        if self.failures or self.state is not State.STUCK:
            return "WillFail" if self.failures else "Unknown"
        return "LosesData" if any(finding.code in LOSSES for finding in self.findings) else "AbandonsResources"

    def check(self, *, even_passing: bool = True) -> list[Finding]:
        """Refuses an upgrade that is sure to fail, and else gives the warnings to show before it.

        A passing failure ends by itself, as when the operator defers its upgrade.
        """
        if failures := [failure for failure in self.failures if even_passing or not failure.retried]:
            raise Refused(*failures)
        shown = (finding for finding in self.findings if not (finding.severity is Severity.INFO or finding.retried))
        # What a first install cannot compare is no loss.
        return [as_warning(finding) for finding in shown if self.version or finding.state is not State.UNKNOWN]

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_dict().items() if key != "components"} | {
            "kind": "UpgradeDiff",
            "verdict": self.verdict,
            "differences": [difference.to_dict() for difference in self.differences],
            "affected": [resource.to_dict() for resource in self.affected],
        }
