"""Namespaces in which an operator has resources that it used to look after, and that it now leaves out."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import WATCHES_OTHER_NAMESPACES
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.resources.reconcile import is_touched
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.scope import setting_that_leaves_out


def no_longer_watched(assessment: Assessment, parts: Parts, resources: Sequence[Judged]) -> Finding | None:
    """Not where another install of it has taken those over, or may have."""
    places = {judged.resource.namespace for judged in resources} - {""}
    settings = {
        place: next(filter(None, (setting_that_leaves_out(workload, place) for workload in parts.workloads)), "")
        for place in places
    }
    outside = {place for place in places if settings[place] or not parts.serves(place)}
    left = [judged for judged in resources if judged.resource.namespace in outside and is_touched(judged.resource)]
    if not (left and parts.workloads and (everywhere := discover_operators(assessment.aside, None)).is_complete):
        return None
    own = {workload.uid for workload in parts.workloads}
    others = [
        group
        for group in (*everywhere.groups, *everywhere.owned)
        if own.isdisjoint(item.uid for item in group.workloads)
    ]
    left = [
        judged
        for judged in left
        if not any(
            judged.kind.resource in group.ties
            and {"", judged.resource.namespace} & group.targets_for(judged.kind.resource)
            for group in others
        )
    ]
    if not (names := sorted({judged.resource.namespace for judged in left})):
        return None
    message = f"it no longer watches {listed(names, 3)}, where it has {counted(len(left), 'resource')}"
    advice = f"Add that to its setting {settings[names[0]]}, or move them." if settings[names[0]] else ""
    return WATCHES_OTHER_NAMESPACES.at(parts.workloads[0], message, advice=advice)
