"""A finding, the object that it is about, and the state that it implies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Protocol

from kubectl_plugins.support.masking import mask_fields
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


class Word(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class State(Word):
    READY = "Ready"
    PROGRESSING = "Progressing"
    NEEDS_APPROVAL = "NeedsApproval"
    STUCK = "Stuck"
    FAILED = "Failed"
    UNKNOWN = "Unknown"
    REFUSED = "Refused"

    @property
    def exit_code(self) -> int:
        codes = {State.READY: 0, State.STUCK: 3, State.FAILED: 3, State.PROGRESSING: 4, State.NEEDS_APPROVAL: 5}
        return codes.get(self, 1)


# Of several states, the first here is the verdict: a known cause outranks what we couldn't see.
WORST_FIRST = (
    State.REFUSED,
    State.FAILED,
    State.STUCK,
    State.NEEDS_APPROVAL,
    State.UNKNOWN,
    State.PROGRESSING,
    State.READY,
)


def worst(*states: State) -> State:
    return min(states, key=WORST_FIRST.index, default=State.READY)


class Severity(Word):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class Named(Protocol):
    """An object, a reference to one, or an operator that no single object stands for."""

    @property
    def kind(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def namespace(self) -> str: ...


@dataclass(frozen=True)
class Ref:
    kind: str
    name: str
    namespace: str = ""

    @classmethod
    def to(cls, subject: Named) -> Ref:
        return subject if isinstance(subject, Ref) else cls(subject.kind, subject.name, subject.namespace)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "namespace": self.namespace or None, "name": self.name}


@dataclass(frozen=True)
class Facts:
    """What a finding is about, as data. A kind of finding that other code acts on has a subclass."""


@dataclass(frozen=True)
class SaidBy(Facts):
    """The evidence is this program's words, and not the cluster's."""

    program: str


@dataclass(frozen=True)
class Finding:
    """`evidence` is the cluster's own words. `advice` says what to do, and `fix` is the command for it."""

    code: str
    severity: Severity
    object: Ref
    message: str
    evidence: str = ""
    advice: str = ""
    fix: ShellCommand = NO_COMMAND
    retried: bool = False
    summary: str = ""  # the cause in a few words, for a table
    state: State = State.READY  # the best that the verdict can be while this stands
    facts: Facts | None = None  # for our own code, which never reads the sentences
    root: Finding | None = None  # the cause as it is said of its own object, if this says what that holds up

    def __post_init__(self) -> None:
        mask_fields(self, "message", "evidence", "advice")

    def behind(self, words: str) -> Finding:
        """The same cause, for something that depends on its object. `words` say how."""
        return replace(self, message=f"{words}: {self.message}", root=self.root or self)

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "severity": str(self.severity),
            "retried": self.retried,
            "object": self.object.to_dict(),
            "message": self.message,
            "evidence": self.evidence,
            "advice": self.advice,
            "fix": str(self.fix),
        }


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The gravest first; among equals, the order in which they were found."""
    return tuple(
        sorted(findings, key=lambda finding: (WORST_FIRST.index(finding.state), list(Severity).index(finding.severity)))
    )
