"""Why nothing has touched a resource: its kind is switched off, or a selector, a class or a namespace leaves it out."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

from kubectl_plugins.cluster.crds import defined_kind, group_of, schema_of, storage_version
from kubectl_plugins.cluster.kinds import NAMESPACE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import NOT_SELECTED, RECONCILE_UNKNOWN
from kubectl_plugins.health.resources.reconcile import edited_at
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.finding import Facts, Finding
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.scope import narrowing_settings, setting_that_leaves_out, settings_of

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
_SECONDS_TO_SELECT = 30.0
_SWITCH_WORDS = {"enable", "enabled", "disable", "disabled", "process", "reconciler", "controller", "controllers"}


@dataclass(frozen=True)
class BySetting(Facts):
    setting: str  # as NAME=VALUE


class Selection:
    """Of one operator, whose `crds` and `workloads` it has."""

    def __init__(self, assessment: Assessment, crds: Sequence[Obj], workloads: Sequence[Obj]) -> None:
        self._assessment = assessment
        self._workloads = workloads
        # Going through the schemas for each of thousands of resources would take half a minute.
        self._choosers = cache(
            lambda kind: [(defined_kind(crd), field) for crd in crds if (field := _selector_field(crd, kind))]
        )
        self._is_selected = cache(partial(is_selected, crds=crds))

    def left_out(self, resource: Obj) -> Finding | None:
        by_settings = left_out_by(self._assessment, resource, self._workloads)
        by_resources = by_settings or _left_out_by_resources(self._assessment, resource, self._choosers(resource.kind))
        return by_resources or self._awaiting_selection(resource)

    def _awaiting_selection(self, resource: Obj) -> Finding | None:
        if self._assessment.now - edited_at(resource) < _SECONDS_TO_SELECT or not self._is_selected(resource.kind):
            return None
        message = f"{resource.kind} {resource.name} has no status, and may get none until another resource selects it"
        return RECONCILE_UNKNOWN.at(resource, message)


def switched_off_nearby(snapshot: Snapshot, kind: Kind, resource: Obj) -> Finding | None:
    """For a kind with no operator. A chart that switches a kind off often withholds the permissions on it too."""
    for operator in discover_operators(snapshot, None).groups:
        for workload in operator.controllers if kind.group in map(group_of, operator.ties) else ():
            if switch := _switch_against(kind.name, tuple(settings_of(workload).items())):
                return _switched_off(resource, switch)
    return None


def _switched_off(resource: Obj, switch: str) -> Finding:
    message = f"{plural(resource.kind)} are switched off in its operator, by its setting {switch}"
    advice = "Change that setting, in its chart's values if it has a chart."
    return NOT_SELECTED.at(resource, message, advice=advice, facts=BySetting(switch))


def is_selected(kind: str, crds: Sequence[Obj]) -> bool:
    """Whether other resources seem to pick those of this kind, as a ruleSelector picks a VMRule."""
    own = words_of(kind)
    fields = (
        field for crd in crds for field in schema_of(crd, storage_version(crd)).part("properties.spec.properties")
    )
    stems = (words_of(field)[:-1] for field in fields if field.endswith("Selector"))
    return any(stem and stem == own[-len(stem) :] for stem in stems)


@lru_cache(maxsize=256)
def _switch_against(kind: str, settings: tuple[tuple[str, str], ...]) -> str:
    """Such as --enable-cluster-store-reconciler=false, or a list of the controllers to disable."""
    own = words_of(kind)
    for name, value in settings:
        words = words_of(name)
        is_negative = any(word.startswith("disable") for word in words)
        is_off = value.lower() in (
            ("", "true") if is_negative and name.startswith("-") else ("true",) if is_negative else ("false",)
        )
        rest = [word.removesuffix("s") for word in words if word not in _SWITCH_WORDS]
        remaining = iter(word.removesuffix("s") for word in own)
        is_about_it = rest[-1:] == [own[-1].removesuffix("s")] and all(word in remaining for word in rest)
        listed_off = [
            item.removeprefix("-") for item in value.lower().split(",") if is_negative or item.startswith("-")
        ]
        if (is_off and is_about_it and rest != words) or (set(words) & _SWITCH_WORDS and kind.lower() in listed_off):
            return f"{name}={value}".removesuffix("=")
    return ""


def _left_out_by_resources(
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
    words = (labelled.type, labelled.name, *map("=".join, wanted.items()))
    fix = assessment.origin.kubectl("label", *words, "--overwrite", namespace=labelled.namespace)
    return NOT_SELECTED.at(resource, message, advice="Change that selector, or add what it asks for:", fix=fix)


def left_out_by(assessment: Assessment, resource: Obj, workloads: Sequence[Obj]) -> Finding | None:
    """By a flag or a variable of its operator."""
    settings = tuple(setting for workload in workloads for setting in settings_of(workload).items())
    if switch := _switch_against(resource.kind, settings):
        return _switched_off(resource, switch)
    start = f"its operator leaves {resource.kind} {resource.name} out, by its setting"
    doubt = None
    for workload in workloads:
        if resource.namespace and (setting := setting_that_leaves_out(workload, resource.namespace)):
            advice = "Move the resource, or change that setting."
            return NOT_SELECTED.at(resource, f"{start} {setting}", advice=advice, facts=BySetting(setting))
        for name, value in narrowing_settings(workload).items():
            words, classes = set(words_of(name)) - set(words_of(resource.kind)), _classes_of(resource)
            is_clear, facts = words <= _GENERAL_WORDS and "$(" not in value, BySetting(f"{name}={value}")
            if "class" in words and value not in classes and not words & {"storage", "priority", "runtime"}:
                advice = f"Give it the class {value}, or change that setting."
                if classes and is_clear:
                    return NOT_SELECTED.at(resource, f"{start} {name}={value}", advice=advice, facts=facts)
                # Some operators serve what has no class too.
                own = listed(classes) or "none"
                message = f"its operator may serve only the class {value}, by its setting {name}, and it has {own}"
                is_of_its_kind = is_clear or words_of(resource.kind)[0] in words_of(name)
                doubt = doubt or (
                    RECONCILE_UNKNOWN.at(resource, message, advice=advice, facts=facts) if is_of_its_kind else None
                )
            elif is_clear and "class" not in words:
                with contextlib.suppress(ValueError):
                    if not (selector := Selector.parse(value)).matches(resource.labels):
                        finding = _lacks_labels(assessment, resource, f"{start} {name}={value}", selector, resource)
                        return replace(finding, facts=facts)
    return doubt


def _classes_of(resource: Obj) -> set[str]:
    marks = resource.annotations | resource.part("spec")
    keys = (key for key in marks if re.search(r"(?i)(?<!storage)(?<!priority)(?<!runtime)class(name)?$", key))
    return {marks[key] for key in keys if isinstance(marks[key], str)}
