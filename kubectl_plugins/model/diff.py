"""What an upgrade would change, and what it would break."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.model.codes import FIELDS_DROPPED, Refused
from kubectl_plugins.model.report import Finding, Ref, Report, State


@dataclass(frozen=True)
class Difference:
    area: str  # such as image, crd or permission
    change: str  # added, removed or changed
    subject: str
    detail: str = ""
    dangerous: bool = False
    facts: Mapping[str, Any] = field(default_factory=dict)  # the subject's parts, for programs

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "facts"} | dict(self.facts)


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

    @property
    def failures(self) -> list[Finding]:
        return [
            finding for finding in self.findings if finding.state is State.STUCK and finding.code != FIELDS_DROPPED.code
        ]

    @property
    def verdict(self) -> str:
        if self.state is State.READY:
            return "Safe" if self.is_pending else "NoChange"
        return "WillFail" if self.failures else "LosesData" if self.state is State.STUCK else "Unknown"

    def refuse_failures(self, *, even_passing: bool = True) -> None:
        """A passing one ends by itself, as when the operator defers its upgrade."""
        if failures := [failure for failure in self.failures if even_passing or not failure.retried]:
            raise Refused(*failures)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_dict().items() if key != "components"} | {
            "kind": "UpgradeDiff",
            "verdict": self.verdict,
            "differences": [difference.to_dict() for difference in self.differences],
            "affected": [resource.to_dict() for resource in self.affected],
        }
