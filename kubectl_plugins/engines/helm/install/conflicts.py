"""Helm 4 applies server-side, and fails halfway at a field that another manager has set differently. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubectl_plugins.cluster.field_sets import ABSENT, FieldPath, fields_of, in_words, value_at
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.data import live_object
from kubectl_plugins.model.codes import FIELD_TAKEN
from kubectl_plugins.model.report import Finding
from kubectl_plugins.model.wording import listed

_ADVICE = (
    "Have the chart's values agree with the cluster, or leave that field out. Or add --force to overwrite it, "
    "which first saves any Secret, ConfigMap or custom resource."
)


class Conflict(NamedTuple):
    kind: Kind
    live: Obj
    manager: str
    fields: Sequence[FieldPath]

    def finding(self, *, is_forced: bool) -> Finding:
        fields = f"{listed(map(in_words, self.fields), 3)} of {self.live.kind} {self.live.name}"
        if is_forced:
            return FIELD_TAKEN.at(self.live, f"it overwrites {fields}, which {self.manager} has set")
        message = f"Helm would fail at {fields}, which {self.manager} has set to something else than the chart has"
        return codes.FIELD_CONFLICT.at(self.live, message, advice=_ADVICE)


def find_conflicts(snapshot: Snapshot, objects: Sequence[Obj], namespace: str) -> list[Conflict]:
    found = [(wanted, read) for wanted in objects if (read := live_object(snapshot, wanted, namespace))]
    return [conflict for wanted, (kind, live) in found for conflict in _conflicts_in(kind, live.first, wanted)]


def _conflicts_in(kind: Kind, live: Obj, wanted: Obj) -> Iterator[Conflict]:
    entries = live.parts("metadata.managedFields")
    holders = {path[:length] for entry in entries for path in fields_of(entry) for length in range(len(path))}
    for entry in entries:
        if entry.get("manager") == "helm" or entry.get("subresource") == "status":
            continue
        leaves = sorted(fields_of(entry) - holders)
        if fields := [path for path in leaves if _differs(value_at(wanted, path), value_at(live, path))]:
            yield Conflict(kind, live, entry.text("manager"), fields)


def _differs(wanted: object, live: object) -> bool:
    """Only its schema says whether a map is merged or replaced, so a map is left for the server to judge."""
    if wanted in (ABSENT, None) or live is ABSENT or isinstance(wanted, dict):
        return False
    return wanted != live and str(wanted) != str(live)  # the server stores the quantity 1 as "1"
