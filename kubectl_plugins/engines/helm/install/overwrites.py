"""What an upgrade does to the fields that others have set in a chart's objects. Pure.

Server-side, Helm fails halfway at most of those unless it is forced. Client-side, it overwrites them without a word.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.field_sets import ABSENT, FieldPath, in_words, value_at, with_stored_data
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import MANAGER
from kubectl_plugins.engines.helm.updates import ChartObject, ReleaseObjects
from kubectl_plugins.model.codes import CANNOT_PREVIEW, FIELD_TAKEN, as_warning
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.fields import Field, by_manager, fields_of_others, overwritten
from kubectl_plugins.safety.data import is_data

_UNRECORDED = "an unrecorded manager"
_ADVICE = (
    "Have the chart's values agree with the cluster, or leave that field out. Or add --force to overwrite it, "
    "which first saves any Secret, ConfigMap or custom resource."
)


@dataclass
class Overwrites:
    findings: list[Finding] = field(default_factory=list)
    objects: list[Obj] = field(default_factory=list)  # as the chart has them
    may_conflict: bool = False


def find_overwrites(snapshot: Snapshot, manifests: ReleaseObjects, *, is_forced: bool) -> Overwrites:
    """A client-side upgrade resets workloads and the like as a matter of course, so there only data counts."""
    overwrites = Overwrites()
    for item in manifests.existing(snapshot)[0]:
        if not (theirs := _others_fields(item) if item.is_server_side or is_data(item.kind) else []):
            continue
        result = item.result(snapshot)
        lost, in_doubt = (overwritten(theirs, item.live, result, _is_helms), []) if result else _estimate(item, theirs)
        if item.is_server_side:  # where no managers are recorded, the server takes every field for someone else's
            lost = [each._replace(is_conflict=each.is_conflict or each.manager == _UNRECORDED) for each in lost]
        overwrites.findings += (_finding(item.live, fields, is_forced) for fields in by_manager(lost).values())
        for fields in by_manager(in_doubt).values():
            message = f"it may overwrite {_named(item.live, fields)}: the server refuses a dry run of that"
            overwrites.findings.append(as_warning(CANNOT_PREVIEW.at(item.live, message)))
        overwrites.may_conflict |= bool(in_doubt) or any(each.is_conflict for each in lost)
        overwrites.objects += [item.new] if lost or in_doubt else []
    return overwrites


def _is_helms(entry: Obj) -> bool:
    return entry.get("manager") == MANAGER


def _others_fields(item: ChartObject) -> list[Field]:
    if item.live.parts("metadata.managedFields"):
        return fields_of_others(item.live, _is_helms)
    paths, old = _leaves(restorable(item.live)), with_stored_data(item.old or item.new)
    differing = (path for path in paths if item.is_server_side or value_at(item.live, path) != value_at(old, path))
    return [Field(path, _UNRECORDED) for path in differing]


def _leaves(fields: Mapping[str, Any], above: FieldPath = ()) -> Iterator[FieldPath]:
    for name, value in fields.items():
        path = (*above, f"f:{name}")
        yield from _leaves(value, path) if isinstance(value, dict) else [path]


def _estimate(item: ChartObject, theirs: Sequence[Field]) -> tuple[list[Field], list[Field]]:
    """With no dry run, as for a resource with a field that its CRD is only about to get: the sure, and the doubtful."""
    wanted = {each: value for each in theirs if (value := value_at(item.new, each.path)) is not ABSENT}
    differing = [each for each, value in wanted.items() if value != value_at(item.live, each.path)]
    # The server compares a custom resource's values as they are written. Whether it merges a map is up to the CRD.
    sure = [each for each in differing if not (is_built_in(item.kind.group) or isinstance(wanted[each], dict))]
    doubtful = {*differing, *overwritten(theirs, item.live, item.patched, _is_helms)}.difference(sure)
    return [each._replace(is_conflict=True) for each in sure], sorted(doubtful)


def _finding(live: Obj, fields: Sequence[Field], is_forced: bool) -> Finding:
    if not is_forced and (conflicts := [each for each in fields if each.is_conflict]):
        message = f"Helm would fail at {_named(live, conflicts)} to something else than the chart has"
        return codes.FIELD_CONFLICT.at(live, message, advice=_ADVICE)
    return FIELD_TAKEN.at(live, f"it overwrites {_named(live, fields)}")


def _named(live: Obj, fields: Sequence[Field]) -> str:
    paths = listed((in_words(each.path) for each in fields), 3)
    return f"{paths} of {live.kind} {live.name}, which {fields[0].manager} has set"
