"""How an operator's resources are, and what a change has done to them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.model.finding import (
    WORST_FIRST,
    Finding,
    Ref,
    State,
    Word,
)
from kubectl_plugins.support.masking import mask_fields


@dataclass(frozen=True)
class Operand:
    """An operator's custom resource, with its verdict."""

    object: Ref
    api_version: str
    state: State
    message: str
    is_watched: bool
    operator: str = ""
    findings: tuple[Finding, ...] = ()

    def __post_init__(self) -> None:
        mask_fields(self, "message")

    def to_dict(self) -> dict[str, Any]:
        about = {
            "apiVersion": self.api_version,
            "state": str(self.state),
            "message": self.message,
            "watched": self.is_watched,
            "operator": self.operator,
            "findings": [finding.to_dict() for finding in self.findings],
        }
        return self.object.to_dict() | about

    @property
    def urgency(self) -> int:
        """To sort by. One that is on its way is no more urgent than one that we cannot judge."""
        return WORST_FIRST.index(State.UNKNOWN if self.state is State.PROGRESSING else self.state)


@dataclass(frozen=True)
class Resources:
    """How an operator's resources are."""

    items: tuple[Operand, ...]

    @property
    def counts(self) -> list[tuple[State, int]]:
        """The worst first."""
        states = Counter(operand.state for operand in self.items)
        return [(state, states[state]) for state in WORST_FIRST if states[state]]

    def __str__(self) -> str:
        return ", ".join(f"{count} {state}" for state, count in self.counts)


class Impact(Word):
    """Of a change of an operator on one of its resources."""

    BROKEN = "Broken"
    RESTARTING = "Restarting"
    RESTARTED = "Restarted"
    UPDATED = "Updated"  # its workloads have changed, and its Pods have not
    GONE = "Gone"
    BROKEN_BEFORE = "BrokenBefore"
    UNTOUCHED = "Untouched"


@dataclass(frozen=True)
class AfterChange:
    object: Ref
    api_version: str
    impact: Impact
    pods: int = 0  # that it had before
    restarted_pods: int = 0

    @property
    def title(self) -> str:
        return f"{self.object.kind} {'/'.join(filter(None, [self.object.namespace, self.object.name]))}"

    def to_dict(self) -> dict[str, Any]:
        pods = {"pods": self.pods, "restartedPods": self.restarted_pods}
        return self.object.to_dict() | {"apiVersion": self.api_version, "impact": str(self.impact)} | pods
