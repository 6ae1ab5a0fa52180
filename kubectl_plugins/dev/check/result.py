"""What a run of the checks has found. Its JSON form is a contract."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.dev.check.cases import Check, Symptom
from kubectl_plugins.model.report import API_VERSION

_LEAST_COVERAGE = 0.1  # of the fields, for "no bug" to mean something


@dataclass
class Coverage:
    """Of one kind of resource. Fields are named like spec.replicas."""

    kind: str
    samples: list[str] = field(default_factory=list)
    planned: set[str] = field(default_factory=set)
    covered: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)  # by the server, for some value that we tried
    effective: set[str] = field(default_factory=set)  # a change to it reached a child
    stopped_early: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "samples": self.samples,
            "covered": sorted(self.covered),
            "reachedChildren": sorted(self.effective),
            "refused": sorted(self.refused - self.covered),
            "notCovered": sorted(self.planned - self.covered - self.refused),
            "stoppedEarly": self.stopped_early,
        }


@dataclass
class CheckReport:
    """`accepted` has the reason for each id that the project has accepted. `commands` replay the findings, by id."""

    seed: int
    checks: tuple[Check, ...]
    accepted: Mapping[str, str] = field(default_factory=dict)
    findings: list[Symptom] = field(default_factory=list)
    commands: dict[str, str] = field(default_factory=dict)
    unconfirmed: list[Symptom] = field(default_factory=list)  # for lack of time
    cases: Counter[Check] = field(default_factory=Counter)
    coverage: dict[str, Coverage] = field(default_factory=dict)
    seconds: float = 0.0
    is_interrupted: bool = False

    def of_kind(self, kind: str) -> Coverage:
        return self.coverage.setdefault(kind, Coverage(kind))

    def severity(self, finding: Symptom) -> str:
        return "accepted" if finding.id in self.accepted else "warning" if finding.is_warning else "bug"

    def with_severity(self, severity: str) -> list[Symptom]:
        return [finding for finding in self.findings if self.severity(finding) == severity]

    @property
    def fields_covered(self) -> tuple[int, int]:
        """And of how many."""
        kinds = self.coverage.values()
        return sum(len(kind.covered) for kind in kinds), sum(len(kind.planned) for kind in kinds)

    @property
    def doubt(self) -> str:
        """Why finding no bug proves nothing."""
        covered, fields = self.fields_covered
        if not self.cases:
            return "time ran out before any case had run"
        if any(not suspect.is_warning for suspect in self.unconfirmed):
            return "time ran out before its suspects were confirmed"
        if covered < _LEAST_COVERAGE * fields:
            return "it covered less than a tenth of the fields"
        return ""

    @property
    def exit_code(self) -> int:
        return 130 if self.is_interrupted else 3 if self.with_severity("bug") else 4 if self.doubt else 0

    def to_dict(self) -> dict[str, Any]:
        return {
            "apiVersion": API_VERSION,
            "kind": "CheckReport",
            "seed": self.seed,
            "seconds": round(self.seconds),
            "podsRan": False,
            "inconclusive": self.doubt or None,
            "checks": [{"check": check.name.lower(), "cases": self.cases[check]} for check in self.checks],
            "findings": [self._finding(finding) for finding in self.findings],
            "unconfirmed": [
                {"id": suspect.id, "message": suspect.message, "replay": self.commands.get(suspect.id)}
                for suspect in self.unconfirmed
            ],
            "coverage": [coverage.to_dict() for coverage in self.coverage.values()],
        }

    def _finding(self, finding: Symptom) -> dict[str, Any]:
        case = finding.case and finding.case.shared
        return {
            "id": finding.id,
            "check": finding.check.name.lower(),
            "severity": self.severity(finding),
            "message": finding.message,
            "details": list(finding.details),
            "resource": case and case.resource,
            "edit": case and case.edit,
            "replay": self.commands.get(finding.id),
        }
