"""For what isn't found or matches nothing: whether it is next door, under nearly that name, or with other keys."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.probes import DryRunPatch
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.causes.needs import Need, how_to_create
from kubectl_plugins.health.causes.references import Path, Reference, spec_schema
from kubectl_plugins.health.codes import NOT_SELECTED, REFERENCE_MISSING
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed, misspelt
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_OTHER_NAMESPACES = re.compile("(?i)(cross|other|any|all).?namespace")


def absence(assessment: Assessment, resource: Obj, absent: Sequence[Reference]) -> Finding:
    """Of the first of these. It names the others too, so that one fix does for all."""
    first, origin = absent[0], assessment.origin
    need = first.need
    where = f" in namespace {need.namespace}" if need.kind.namespaced else ""
    who = (
        f"{first.field} of {resource.kind} {resource.name} names"
        if first.path
        else f"{resource.kind} {resource.name} needs"
    )
    message = f"{who} {need.title}, which does not exist{where}"
    similar, elsewhere = look_next_door(assessment, need)
    if similar and first.path:
        pointer = (*first.path, "name") if first.is_a_map else first.path
        advice, fix = _correction(assessment, resource, pointer, similar)
        return REFERENCE_MISSING.at(need.ref, f"{message}, though {similar} does", advice=advice, fix=fix)
    if elsewhere:
        advice = "Create it here too, or move the resource. To see the other:"
        fix = origin.kubectl("describe", need.kind.resource, need.name, namespace=elsewhere[0])
        return REFERENCE_MISSING.at(need.ref, f"{message}, but in {listed(elsewhere, 3)}", advice=advice, fix=fix)
    if others := listed(dict.fromkeys(other.need.title for other in absent if other.need.ref != need.ref)):
        message = f"{message}, and neither does {others}"
    if all(other.need.kind in (SECRET, CONFIG_MAP) for other in absent):
        advice, fix = how_to_create(origin, [other.need for other in absent])
    else:
        advice = "Create it, or name another. To see those that exist:"
        fix = origin.kubectl("get", need.kind.resource, namespace=need.ref.namespace)
    return REFERENCE_MISSING.at(need.ref, message, advice=advice, fix=fix)


def look_next_door(assessment: Assessment, need: Need) -> tuple[str, list[str]]:
    """Nearly its name in its own namespace, and the other namespaces that have its very name."""
    snapshot = assessment.aside
    similar = misspelt(need.name, (item.name for item in snapshot.list(need.kind, need.namespace, metadata_only=True)))
    namesakes = snapshot.list(need.kind, name=need.name, metadata_only=True) if need.kind.namespaced else ()
    return similar, sorted(item.namespace for item in namesakes)


def other_keys(assessment: Assessment, resource: Obj, reference: Reference, keys: set[str]) -> Finding:
    need = reference.need
    who = f"{reference.field} of {resource.kind} {resource.name}"
    message = f"{who} names the key {need.key}, and {need.title} has only {listed(sorted(keys))}"
    if meant := misspelt(need.key, keys) or (min(keys) if len(keys) == 1 else ""):
        advice, fix = _correction(assessment, resource, (*reference.path, "key"), meant)
        return REFERENCE_MISSING.at(need.ref, message, advice=advice, fix=fix)
    fix = assessment.origin.kubectl("edit", need.kind.resource, need.name, namespace=need.namespace)
    return REFERENCE_MISSING.at(need.ref, message, advice="Name one of those, or add the key:", fix=fix)


def selects_nothing(assessment: Assessment, crd: Obj, resource: Obj, kinds: Sequence[Kind]) -> Finding | None:
    """By a selector in its spec, among the resources of those other kinds."""
    spec = resource.part("spec")
    for field in (key for key in spec if str(key).endswith("Selector") and spec.table(f"{key}.matchLabels")):
        wanted, title = spec.table(f"{field}.matchLabels"), f"spec.{field} of {resource.kind} {resource.name}"
        listings = (assessment.aside.list(kind, with_managers=True) for kind in kinds if kind.name != resource.kind)
        candidates = [item for listing in listings for item in listing if wanted.keys() <= item.labels.keys()]
        with contextlib.suppress(ValueError):
            selector = Selector.from_object(spec.part(field))
            matching = [item for item in candidates if selector.matches(item.labels)]
            if matching and not any(item.namespace in ("", resource.namespace) for item in matching):
                return _only_elsewhere(assessment.origin, crd, resource, title, matching[0])
            for item in () if matching else candidates:
                actual = {key: item.labels[key] for key in wanted}
                if all(value == actual[key] or misspelt(value, [actual[key]]) for key, value in wanted.items()):
                    labels = ",".join(map("=".join, actual.items()))
                    message = (
                        f"{title} selects {selector}, which nothing has, though {item.kind} {item.name} has {labels}"
                    )
                    fix = _patch(assessment.origin, resource, ("spec", field, "matchLabels"), actual)
                    return NOT_SELECTED.at(resource, message, advice="If that is meant:", fix=fix)
    return None


def _only_elsewhere(origin: Origin, crd: Obj, resource: Obj, title: str, match: Obj) -> Finding | None:
    fields = spec_schema(crd, resource).part("properties")
    switch = next(
        (name for name in fields if _OTHER_NAMESPACES.search(name) and fields.text(f"{name}.type") == "boolean"), ""
    )
    if switch and resource.part("spec").get(switch) is True:
        return None
    message = f"{title} selects only {match.kind} {match.name}, which is in another namespace, {match.namespace}"
    fix = _patch(origin, resource, ("spec", switch), True) if switch else NO_COMMAND
    return NOT_SELECTED.at(
        resource, message, advice=f"Move it there{f', or set spec.{switch}:' if fix else '.'}", fix=fix
    )


def _correction(assessment: Assessment, resource: Obj, path: Path, meant: str) -> tuple[str, ShellCommand]:
    """Advice and a command. A dry run shows whether the field may change at all."""
    kinds = (kind for kind in listable_kinds(assessment.aside) if f"{kind.name.lower()}.{kind.group}" == resource.type)
    for kind in kinds:
        place = kind._replace(api_version=resource.text("apiVersion")).path(resource.namespace, resource.name)
        tried = assessment.quietly.probe(DryRunPatch(path=place, patch=_as_json_patch(path, meant)))
        if re.search("(?i)i[mn]mutable|cannot be (changed|updated|modified)", tried.first.text("error")):
            return (
                f"That field cannot be changed. Provide what it names, or make the resource anew with {meant}.",
                NO_COMMAND,
            )
    return f"If {meant} is meant:", _patch(assessment.origin, resource, path, meant)


def _patch(origin: Origin, resource: Obj, path: Path, value: object) -> ShellCommand:
    patch = _as_json_patch(path, value)
    return origin.kubectl(
        "patch", resource.type, resource.name, "--type=json", "-p", patch, namespace=resource.namespace
    )


def _as_json_patch(path: Path, value: object) -> str:
    pointer = "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)
    return json.dumps([{"op": "add" if isinstance(path[-1], str) else "replace", "path": pointer, "value": value}])
