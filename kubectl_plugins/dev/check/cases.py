"""What is tried, and what can come of it. Data only."""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, NamedTuple

from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.masking import masked, masked_object

_LARGEST_CASE = 2**22


class Check(Enum):
    """Its name, in lower case, begins the id of each finding."""

    CRASH = "It survives valid input"
    LOOP = "It settles"
    EDIT = "An edit ends like a fresh start"
    CLEANUP = "It cleans up"
    RESTART = "A restart changes nothing"
    RESTORE = "It restores a deleted child"
    FAILURE = "It survives one failure"
    RBAC = "Its RBAC is enough"
    UPGRADE = "An upgrade leaves what runs alone"


class Procedure(str, Enum):
    CREATE = "create"  # and delete
    EDIT = "edit"
    BOTH_WAYS = "edit both ways"  # two edits with two resources, to find what is worth a closer look
    RESTART = "restart"
    RESTORE = "restore"
    FAIL = "fail"
    KILL = "kill"

    @property
    def restarts(self) -> bool:
        return self in (Procedure.RESTART, Procedure.KILL)


class WritePoint(NamedTuple):
    """One of the operator's writes for a resource, such as its second CREATE of configmaps.

    A case that deletes children has their kind here.
    """

    operation: str
    resource: str
    number: int

    def __str__(self) -> str:
        return f"{self.operation.lower()} no. {self.number} of {self.resource}"


@dataclass(frozen=True)
class Case:
    """`companions` are the samples that the `resource` refers to."""

    procedure: Procedure
    resource: Obj
    companions: tuple[Obj, ...] = ()
    edited: Obj | None = None
    point: WritePoint | None = None

    @property
    def edit(self) -> Any:
        """As a merge patch, or None."""
        return self.edited and merge_patch(self.resource, self.edited)

    @property
    def shared(self) -> Case:
        """As a report may have it."""
        resource, edited, *companions = map(
            _without_credentials, (self.resource, self.edited or Obj(), *self.companions)
        )
        return replace(self, resource=resource, edited=edited or None, companions=tuple(companions))

    def doing(self, procedure: Procedure, resource: Obj, edited: Obj | None = None) -> Case:
        return replace(self, procedure=procedure, resource=resource, edited=edited, point=None)

    def encode(self) -> str:
        """One word for a command line, so that it replays anywhere. It has no credential of a sample."""
        parts = [self.procedure, self.shared.resource, self.shared.companions, self.shared.edited, self.point]
        return base64.urlsafe_b64encode(zlib.compress(json.dumps(parts, separators=(",", ":")).encode(), 9)).decode()

    @classmethod
    def decode(cls, word: str) -> Case:
        try:
            text = zlib.decompressobj().decompress(base64.urlsafe_b64decode(word), _LARGEST_CASE)
            procedure, resource, companions, edited, point = json.loads(text)
            edited, point = edited and Obj(edited), point and WritePoint(*point)
            return cls(Procedure(procedure), Obj(resource), tuple(map(Obj, companions)), edited, point)
        except (ValueError, TypeError, zlib.error):
            raise InvalidRequest("that is no case to replay", fix="Copy the whole command from the report.") from None


@dataclass(frozen=True)
class Symptom:
    """`where` tells one bug from another, and stays the same from run to run."""

    check: Check
    where: str
    message: str
    details: tuple[str, ...] = ()
    case: Case | None = None
    is_warning: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", masked(self.message))
        object.__setattr__(self, "details", tuple(map(masked, self.details)))

    @property
    def id(self) -> str:
        kind = self.case.resource.kind if self.case and self.check not in (Check.CRASH, Check.RBAC) else ""
        return "/".join(filter(None, [self.check.name.lower(), kind, self.where])).replace(" ", "/")


@dataclass
class CaseOutcome:
    """Of one case."""

    symptoms: list[Symptom] = field(default_factory=list)
    checked: set[Check] = field(default_factory=set)
    refusal: str = ""  # the server's, of the resource
    is_held_up: bool = False  # the operator has an error for it that it hasn't for the sample
    changes_children: bool = False
    new_kinds: set[str] = field(default_factory=set)  # of the children that the sample doesn't have
    points: list[WritePoint] = field(default_factory=list)  # the writes that made its children

    def showing(self, wanted: Symptom) -> Symptom | None:
        return next((symptom for symptom in self.symptoms if symptom.id == wanted.id), None)


def _without_credentials(item: Obj) -> Obj:
    """A Secret's masks go into stringData, where the server takes them."""
    shown = Obj(masked_object(item))
    if item.kind == SECRET.name and "data" in shown:
        shown["stringData"] = shown.pop("data") | shown.table("stringData")
    return shown
