"""What an apply means for the other managers of an object's fields. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.field_sets import (
    ABSENT,
    FieldPath,
    fields_of,
    stored_path,
    value_at,
    with_stored_data,
    without,
)
from kubectl_plugins.cluster.kinds import AUTOSCALER, SECRET
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj, apply_merge_patch, parse_object
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import FIELD_MANAGER
from kubectl_plugins.ownership.fields import Field, fields_of_others, overwritten

_LAST_APPLIED = ("f:metadata", "f:annotations", f"f:{LAST_APPLIED}")
_REPLICAS = ("f:spec", "f:replicas")
_PLACEHOLDERS = ("", "Cg==")


def conflicts(live: Obj, applied: Obj) -> list[Field]:
    """The fields that another manager has set, and the manifest sets differently. `applied` is a dry run's answer."""
    theirs = fields_of_others(live, _is_to_be_ours)
    return overwritten(theirs, live, applied, _is_ours)


def controller_of(snapshot: Snapshot, conflict: Field, wanted: Obj) -> str:
    """The live controller that manages the field, if there is evidence of one. A manager's name alone is none."""
    is_a_person = conflict.manager.startswith(("kubectl", "helm"))
    if conflict.path == _REPLICAS:
        autoscalers = snapshot.list(AUTOSCALER, wanted.namespace)
        for autoscaler in autoscalers:
            target = autoscaler.part("spec.scaleTargetRef")
            if (target.kind, target.text("name")) == (wanted.kind, wanted.name):
                return f"{AUTOSCALER.name} {autoscaler.name}"
        return conflict.manager if autoscalers.gap and conflict.is_by_scale and not is_a_person else ""
    is_aggregated = conflict.path == ("f:rules",) and bool(wanted.get("aggregationRule"))
    is_injected = conflict.path[-1] == "f:caBundle" and any("inject" in key for key in wanted.annotations)
    is_filled_in = value_at(wanted, conflict.path) in _PLACEHOLDERS and conflict.path[0] == "f:data"
    return conflict.manager if (is_aggregated or is_injected or is_filled_in) and not is_a_person else ""


def leaving_alone(wanted: Obj, live: Obj, left: Sequence[Field]) -> Obj:
    """A key that its controller applies as stringData would go once we no longer apply it, so we repeat its value."""
    held = {path for entry in _entries(live) if not _is_ours(entry) for path in fields_of(entry)}
    paths = [conflict.path for conflict in left]
    keys = (path for path in paths if path[0] == "f:data" and path not in held)
    repeated = {path[1].removeprefix("f:"): value_at(live, path) for path in keys}
    rest = without(wanted, paths)
    return Obj(apply_merge_patch(rest, {"data": repeated})) if repeated else rest


def dropped_since(live: Obj, applied: Obj, wanted: Obj) -> list[FieldPath]:
    """What was applied earlier and the manifest no longer has. It goes once those fields are ours."""
    held = {
        stored_path(live, path) for entry in _entries(live) if not _is_to_be_ours(entry) for path in fields_of(entry)
    }
    keys = {
        stored_path(live, path) for entry in _entries(live) if _is_to_be_ours(entry) for path in _string_keys(entry)
    }
    return [
        *(path for path in keys - held if value_at(wanted, path) is ABSENT),
        *_dropped_since_kubectl(applied, wanted),
    ]


def _string_keys(entry: Obj) -> list[FieldPath]:
    """The server never removes a key that was applied as stringData."""
    return [("f:stringData", key) for key in entry.part("fieldsV1.f:stringData") if key != "."]


def _dropped_since_kubectl(applied: Obj, wanted: Obj) -> list[FieldPath]:
    theirs = [entry for entry in _entries(applied) if _is_kubectl_apply(entry)]
    if not theirs:
        return []
    held = {path for entry in _entries(applied) if not _is_kubectl_apply(entry) for path in fields_of(entry)}
    holding = {path[:length] for path in held for length in range(1, len(path) + 1)}
    last_applied = _last_applied(applied)
    return [
        path
        for entry in theirs
        for path in fields_of(entry) - holding
        if value_at(wanted, path) is ABSENT
        # A client-side apply also owns the defaults, which come back.
        and (entry.get("operation") == "Apply" or _was_written(last_applied, path))
    ]


def _was_written(manifest: Obj, path: FieldPath) -> bool:
    is_container = path in (("f:metadata", "f:annotations"), _LAST_APPLIED)
    return not is_container and value_at(manifest, path) not in (ABSENT, None)


def _last_applied(item: Obj) -> Obj:
    return with_stored_data(parse_object(item.annotations.get(LAST_APPLIED, "")))


def has_earlier_fields(live: Obj) -> bool:
    return any(not _is_ours(entry) or _string_keys(entry) for entry in _joining(live))


def with_earlier_fields(live: Obj, api_version: str) -> list[Obj]:
    """Its managedFields once kubectl's are ours, as `kubectl apply --server-side` migrates them for itself."""
    joining = _joining(live)
    ours = Obj(manager=FIELD_MANAGER, operation="Apply", apiVersion=api_version, fieldsType="FieldsV1", fieldsV1={})
    for entry in joining:
        if entry.text("apiVersion") == api_version:  # the paths of another version may mean something else
            ours["fieldsV1"] = apply_merge_patch(ours["fieldsV1"], entry.part("fieldsV1"))
    if live.kind == SECRET.name:  # kubectl still holds the keys that it once failed to remove
        written = _last_applied(live).part("data")
        client_side = (entry for entry in joining if entry.get("operation") == "Update")
        stale = {key: None for entry in client_side for key in entry.part("fieldsV1.f:data") if key[2:] not in written}
        keys: dict[str, object] = {key: {} for entry in joining for _, key in _string_keys(entry)}
        ours["fieldsV1"] = apply_merge_patch(ours["fieldsV1"], {"f:data": stale | keys, "f:stringData": None})
        if not ours["fieldsV1"]["f:data"]:
            del ours["fieldsV1"]["f:data"]
    return [ours, *(entry for entry in _entries(live) if entry not in joining)]


def _entries(item: Obj) -> list[Obj]:
    return item.parts("metadata.managedFields")


def _joining(live: Obj) -> list[Obj]:
    """Once `kubectl replace` has dropped the record of a client-side apply, kubectl would remove none of its fields."""
    is_recorded = LAST_APPLIED in live.annotations
    return [each for each in _entries(live) if _is_to_be_ours(each) and (is_recorded or each["operation"] == "Apply")]


def _is_to_be_ours(entry: Obj) -> bool:
    return _is_ours(entry) or _is_kubectl_apply(entry)


def _is_ours(entry: Obj) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (FIELD_MANAGER, "Apply")


def _is_kubectl_apply(entry: Obj) -> bool:
    if entry.get("subresource"):
        return False
    if entry.get("operation") == "Apply":
        return entry.get("manager") in ("kubectl", "kubectl-last-applied")
    is_by_kubectl = entry.text("manager").startswith("kubectl-")
    return entry.get("manager") == "kubectl-client-side-apply" or (is_by_kubectl and _LAST_APPLIED in fields_of(entry))
