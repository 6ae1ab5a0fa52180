"""All that is broken, by root cause."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.operand import Operand
from kubectl_plugins.model.report import Report

_BROKEN = (State.FAILED, State.STUCK, State.NEEDS_APPROVAL)


class Problem(NamedTuple):
    cause: Finding
    holds_up: list[Ref]  # operators and resources, other than the cause's own object

    def to_dict(self) -> dict[str, Any]:
        return {"cause": self.cause.to_dict(), "holdsUp": [ref.to_dict() for ref in self.holds_up]}


def problems_of(operators: Iterable[Report], resources: Iterable[Operand]) -> list[Problem]:
    """The widest first."""
    broken = [(Ref("Operator", report.name, report.namespace), report.findings) for report in operators]
    broken += ((resource.object, resource.findings) for resource in resources)
    problems: dict[tuple[str, Ref], Problem] = {}
    for subject, findings in broken:
        if findings and findings[0].state in _BROKEN:
            root = findings[0].root or findings[0]
            problem = problems.setdefault((root.code, root.object), Problem(root, []))
            if subject != root.object:
                problem.holds_up.append(subject)
    return sorted(problems.values(), key=lambda problem: -len(problem.holds_up))
