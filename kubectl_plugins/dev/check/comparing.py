"""How the children of two resources differ, apart from what differs between any two runs. Pure."""

from __future__ import annotations

import base64
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from kubectl_plugins.cluster.kinds import JOB, POD, SECRET, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.dev.check.cases import Case
from kubectl_plugins.model.diff import FieldChange
from kubectl_plugins.upgrades.fields import changed_fields

Children = Mapping[str, Obj]  # by kind and name, such as "Service web"
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.:+Z-]*(?: [+-]\d{4} [A-Z]+(?: m=[+\d.]+)?)?")
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# The server chooses these, or keeps them when an update leaves them out.
_ALLOCATED = (
    "clusterIP",
    "clusterIPs",
    "ipFamilies",
    "ipFamilyPolicy",
    "nodePort",
    "healthCheckNodePort",
    "volumeName",
)
_HISTORY = re.compile("(?i)last-?(applied|handled)|revision|generation|resource-?version|hash|checksum|digest|restart")
_CANNOT_CHANGE = ("spec.volumeClaimTemplates", "spec.selector.match", "spec.serviceName", "spec.podManagementPolicy")


class ChildDifference(NamedTuple):
    child: str
    what: Literal["is missing", "is left behind", "differs", "was replaced"]
    fields: tuple[FieldChange, ...] = ()

    @property
    def kind(self) -> str:
        return self.child.partition(" ")[0]

    @property
    def where(self) -> str:
        """Without what varies among the cases of one bug: a generated name, and which item of a list it is."""
        child = f"{self.kind} *" if "*" in self.child else self.child
        if not self.fields or self.cannot_be_updated:
            return f"{child} immutable" if self.fields else child
        return " ".join([child, re.sub(r"\[.*?\]", "", _unnumbered(self.fields[0].path))])

    @property
    def cannot_be_updated(self) -> bool:
        """To make it alike, the operator would have to delete something that runs or holds data."""
        if self.kind in (POD.name, JOB.name, VOLUME_CLAIM.name):
            return bool(self.fields)
        return bool(self.fields) and all(change.path.startswith(_CANNOT_CHANGE) for change in self.fields)

    def lines(self) -> Iterator[str]:
        yield f"{self.child} {self.what}{':' if self.fields else ''}"
        yield from (f"  {change.change} {change}" for change in self.fields)


class Masks(NamedTuple):
    fields: frozenset[tuple[str, str]] = frozenset()  # a child, and a path in it
    kinds: frozenset[str] = frozenset()  # whose objects get new names each time, so that only their number counts

    def plus(self, other: Masks) -> Masks:
        return Masks(self.fields | other.fields, self.kinds | other.kinds)


def is_history(child: Obj) -> bool:
    """It records what was, so it is meant to differ."""
    return child.kind == "ControllerRevision" or child.text("type") == "helm.sh/release.v1"


def comparable(children: Iterable[Obj], namespace: str) -> dict[str, Obj]:
    """As they would be in any namespace, at any time, and whatever came before."""
    contents = []
    for child in children:
        if child.kind == SECRET.name:
            data = child.table("data").items()
            child = Obj(child, data={key: base64.b64decode(value).decode("latin-1") for key, value in data})
        contents.append(Obj(neutral({key: value for key, value in child.items() if key != "status"}, namespace)))
    found: dict[str, Obj] = {}
    counts: Counter[str] = Counter()
    # Those with generated names are numbered, in an order that doesn't depend on the names.
    for content in sorted(contents, key=lambda content: (sorted(content.labels.items()), content.name)):
        title = f"{content.kind} {content.name}"
        if prefix := content.text("metadata.generateName"):
            counts[title := f"{content.kind} {prefix}*"] += 1
            title += str(counts[title])
        found[title] = content
    return found


def neutral(value: Any, namespace: str, key: str = "") -> Any:
    if isinstance(value, dict):
        items = {neutral(name, namespace): neutral(item, namespace, name) for name, item in value.items()}
        if key in ("labels", "annotations"):
            return {name: item for name, item in items.items() if not (_HISTORY.search(name) or item == "TIME")}
        return {name: item for name, item in items.items() if name not in _ALLOCATED}
    if isinstance(value, list):
        # An item that an edit adds often goes last, where a fresh start has it elsewhere.
        return sorted((neutral(item, namespace) for item in value), key=lambda item: json.dumps(item, sort_keys=True))
    if isinstance(value, str):
        return TIMESTAMP.sub("TIME", _UID.sub("UID", value.replace(namespace, "NAMESPACE")))
    return value


def masks_between(one: Children, other: Children) -> Masks:
    """From two clean runs."""
    found = differences(one, other, Masks(), everything=True)
    return Masks(
        frozenset((difference.child, _unnumbered(change.path)) for difference in found for change in difference.fields),
        frozenset(difference.kind for difference in found if not difference.fields),
    )


def differences(
    expected: Children, actual: Children, masks: Masks, *, everything: bool = False
) -> list[ChildDifference]:
    """The gravest first. A claim that stays, or a Job that was run once more, is none unless `everything` is."""
    found = []
    for child in sorted(expected.keys() | actual.keys()):
        kind = child.partition(" ")[0]
        if child in expected and child in actual:
            changes = changed_fields(expected[child], actual[child])
            if fields := tuple(change for change in changes if (child, _unnumbered(change.path)) not in masks.fields):
                found.append(ChildDifference(child, "differs", fields))
        elif kind not in masks.kinds:
            found.append(ChildDifference(child, "is missing" if child in expected else "is left behind"))
    for kind in sorted(masks.kinds):
        wanted, there = (sum(child.kind == kind for child in side.values()) for side in (expected, actual))
        if wanted != there:
            found.append(ChildDifference(f"{kind} *", "is missing" if wanted > there else "is left behind"))
    usual = (
        []
        if everything
        else [(VOLUME_CLAIM.name, "is left behind"), (JOB.name, "is left behind"), (JOB.name, "is missing")]
    )
    found = [difference for difference in found if (difference.kind, difference.what) not in usual]
    return sorted(found, key=lambda difference: (difference.cannot_be_updated, bool(difference.fields)))


def without_notes(found: Iterable[ChildDifference], edit: Case) -> list[ChildDifference]:
    """An annotation that holds no word of the edit is the operator's note to itself of what has happened."""
    both_ways = json.dumps([edit.edit, merge_patch(edit.edited, edit.resource)])
    words = re.findall(r'"([^"]+)"(?=[,}\]])', both_ways)

    def is_note(change: FieldChange) -> bool:
        return "metadata.annotations" in change.path and not any(word in f"{change.old} {change.new}" for word in words)

    kept = ((difference, tuple(itertools.filterfalse(is_note, difference.fields))) for difference in found)
    return [difference._replace(fields=fields) for difference, fields in kept if fields or not difference.fields]


def _unnumbered(path: str) -> str:
    """A line of a file, or an item of a list, moves when another is added."""
    return re.sub(r"\[\d+\]", "[]", path.partition(", line ")[0])
