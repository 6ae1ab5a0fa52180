"""Why nothing has touched a resource: a selector, a class or a list of namespaces leaves it out."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from kubectl_plugins.cluster.crds import defined_kind, schema_of, storage_version
from kubectl_plugins.cluster.kinds import NAMESPACE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import NOT_SELECTED
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.report import Finding
from kubectl_plugins.ownership.scope import WATCH_NAMESPACE, narrowing_settings

# A setting with any other word may be about something else than these resources.
_GENERAL_WORDS = {
    "watch",
    "watched",
    "label",
    "labels",
    "selector",
    "filter",
    "instance",
    "resource",
    "cr",
    "crd",
    "class",
    "name",
}
_NAMESPACE_WORDS = {"namespace", "namespaces", "allow", "allowed", "include", "target", "deny", "exclude"}


def choosers_of(kind: str, crds: Sequence[Obj]) -> list[tuple[Kind, str]]:
    """The kinds among `crds` that select resources of this kind, each with its field for that."""
    return [(defined_kind(crd), field) for crd in crds if (field := _selector_field(crd, kind))]


def left_out_by_resources(
    assessment: Assessment, resource: Obj, choosers: Sequence[tuple[Kind, str]]
) -> Finding | None:
    """Such as a ServiceMonitor, by the serviceMonitorSelector of each Prometheus."""
    listings = [(assessment.snapshot.list(kind, with_managers=True), field) for kind, field in choosers]
    misses = [_miss(assessment, chooser, field, resource) for listing, field in listings for chooser in listing]
    if not misses or not all(misses) or not all(listing.seen for listing, _ in listings):
        return None
    return next((miss for miss in misses if miss and miss.fix), misses[0])


def _selector_field(crd: Obj, kind: str) -> str:
    """It is named after the kind, or after the end of that: ruleSelector is for a PrometheusRule."""
    own = words_of(kind)
    if crd.text("spec.names.kind") == kind:
        return ""
    fields = schema_of(crd, storage_version(crd)).part("properties.spec.properties")
    for field in fields:
        *stem, last = words_of(field) or [""]
        is_of_the_kind = stem == own or [*words_of(crd.text("spec.names.kind")), *stem] == own
        if last == "selector" and stem and is_of_the_kind and Obj(fields[field]).part("properties.matchLabels"):
            return field
    return ""


def _miss(assessment: Assessment, chooser: Obj, field: str, resource: Obj) -> Finding | None:
    """Why this one doesn't select it. With no selector it selects nothing, and by default only beside itself."""
    title, spec = f"{chooser.kind} {chooser.namespace}/{chooser.name}", chooser.part("spec")
    start, wider = (
        f"nothing selects {resource.kind} {resource.name}: {title}",
        field.removesuffix("Selector") + "NamespaceSelector",
    )
    if spec.get(field) is None:
        return NOT_SELECTED.at(resource, f"{start} has no {field}", advice=f"Give that a spec.{field}.")
    with contextlib.suppress(ValueError):
        if not (selector := Selector.from_object(spec.part(field))).matches(resource.labels):
            return _lacks_labels(assessment, resource, f"{start} selects by {field} {selector}", selector, resource)
        if spec.get(wider) is not None:
            selector = Selector.from_object(spec.part(wider))
            for namespace in assessment.snapshot.list(NAMESPACE, name=resource.namespace, metadata_only=True):
                if not selector.matches(namespace.labels):
                    return _lacks_labels(
                        assessment, resource, f"{start} selects by {wider} {selector}", selector, namespace
                    )
        elif chooser.namespace not in ("", resource.namespace):
            advice = f"Move it there, or give that a spec.{wider}."
            return NOT_SELECTED.at(resource, f"{start} selects only in its own namespace", advice=advice)
    return None


def _lacks_labels(assessment: Assessment, resource: Obj, message: str, selector: Selector, labelled: Obj) -> Finding:
    wanted = {term.key: term.values[0] for term in selector.requirements if term.operator == "In"}
    if (
        not wanted
        or not selector.matches(labelled.labels | wanted)
        or any(key.startswith("kubernetes.io/") for key in wanted)
    ):
        return NOT_SELECTED.at(resource, message, advice="Change that selector, or the labels.")
    group = labelled.text("apiVersion").rpartition("/")[0]
    words = (".".join(filter(None, [labelled.kind.lower(), group])), labelled.name, *map("=".join, wanted.items()))
    fix = assessment.origin.kubectl("label", *words, "--overwrite", namespace=labelled.namespace)
    return NOT_SELECTED.at(resource, message, advice="Change that selector, or add what it asks for:", fix=fix)


def left_out_by_settings(assessment: Assessment, resource: Obj, workloads: Sequence[Obj]) -> Finding | None:
    """By a flag or a variable of its operator."""
    for workload in workloads:
        for name, value in narrowing_settings(workload).items():
            words = set(words_of(name)) - set(words_of(resource.kind))
            if name == WATCH_NAMESPACE or "$(" in value or not words <= _GENERAL_WORDS | _NAMESPACE_WORDS:
                continue
            message = f"its operator leaves {resource.kind} {resource.name} out, by its setting {name}={value}"
            if words & {"namespace", "namespaces"}:
                is_listed = resource.namespace in re.split(r"\s*,\s*", value)
                is_left_out = is_listed if words & {"deny", "exclude"} else not is_listed and value != "*"
                if resource.namespace and is_left_out and not words & {"selector", "label", "labels"}:
                    return NOT_SELECTED.at(resource, message, advice="Move the resource, or change that setting.")
            elif "class" in words:
                if _classes_of(resource) - {value}:
                    return NOT_SELECTED.at(
                        resource, message, advice=f"Give it the class {value}, or change that setting."
                    )
            else:
                with contextlib.suppress(ValueError):
                    if not (selector := Selector.parse(value)).matches(resource.labels):
                        return _lacks_labels(assessment, resource, message, selector, resource)
    return None


def _classes_of(resource: Obj) -> set[str]:
    marks = resource.annotations | resource.part("spec")
    keys = (key for key in marks if re.search(r"(?i)(?<!storage)(?<!priority)(?<!runtime)class(name)?$", key))
    return {marks[key] for key in keys if isinstance(marks[key], str)}
