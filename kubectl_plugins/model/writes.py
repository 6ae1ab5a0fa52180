"""The plain writes, planned and not yet made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.model.effects import Creation, Deletion, Effect, Update
from kubectl_plugins.model.plan import PlannedWrite


@dataclass(frozen=True, eq=False)
class Create(PlannedWrite):
    kind: Kind
    body: Mapping[str, Any]
    note: str = ""

    @property
    def effects(self) -> Sequence[Effect]:
        return [Creation(self.kind, Obj(self.body))]

    def apply(self, writer: Writer) -> Obj:
        return writer.create(self.kind, self.body, self.note)


@dataclass(frozen=True, eq=False)
class Patch(PlannedWrite):
    """A merge patch. An empty one writes nothing."""

    kind: Kind
    current: Obj
    patch: Mapping[str, Any]
    note: str = ""

    @property
    def effects(self) -> Sequence[Effect]:
        return [Update(self.kind, self.current, Obj(apply_merge_patch(self.current, self.patch)))] if self.patch else ()

    def apply(self, writer: Writer) -> Obj:
        return writer.patch(self.kind, self.current, self.patch, self.note) if self.patch else self.current


@dataclass(frozen=True, eq=False)
class Apply(PlannedWrite):
    """A server-side apply. If the object is `live`, `result` is what a dry run has made of it."""

    kind: Kind
    wanted: Obj
    live: Obj = field(default_factory=Obj)
    result: Obj = field(default_factory=Obj)

    @property
    def effects(self) -> Sequence[Effect]:
        return [Update(self.kind, self.live, self.result) if self.live else Creation(self.kind, self.wanted)]

    def apply(self, writer: Writer) -> Obj:
        return writer.apply(self.kind, self.wanted, self.live, self.result)


@dataclass(frozen=True, eq=False)
class Remove(PlannedWrite):
    """The deletion of one object, with a note to narrate."""

    kind: Kind
    current: Obj
    note: str = ""

    @property
    def effects(self) -> Sequence[Effect]:
        return [Deletion(self.kind, self.current)]

    def apply(self, writer: Writer) -> Obj:
        writer.delete(self.kind, self.current, self.note)
        return self.current
