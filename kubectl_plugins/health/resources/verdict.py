"""A custom resource's own verdict, which is the same wherever it is shown."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET, SERVICE, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.codes import RECONCILE_FAILS
from kubectl_plugins.health.resources.reconcile import Reading, assess_reconcile, printer_columns, reports_status
from kubectl_plugins.health.resources.rules import rule_for
from kubectl_plugins.model.report import Ref, Report, State
from kubectl_plugins.model.wording import listed, shortened
from kubectl_plugins.ownership.dependents import first_children

_CHILD_KINDS = (DEPLOYMENT, STATEFUL_SET, POD, SERVICE, CONFIG_MAP, SECRET, JOB)
_MOST_NAMESPACES = 4
_LONGEST_REASON = 100


class Judged(NamedTuple):
    kind: Kind
    resource: Obj
    verdict: Verdict


def own_verdict(snapshot: Snapshot, kind: Kind, crd: Obj, resource: Obj) -> Verdict:
    """By its status. `resource` has to come with its managers."""
    siblings = () if resource.part("status") else snapshot.list(kind, resource.namespace).items
    children = first_children(_possible_children(snapshot, _places_without_status([resource])))
    return _verdict(resource, _reading(snapshot, kind, crd, siblings), children)


def with_operators_word(verdict: Verdict, resource: Obj, operator: Report) -> Verdict:
    """What its operator logs about it, or fails to do, outranks its status."""
    troubles = operator.resources.troubles if operator.resources else {}
    trouble = troubles.get(Ref.to(resource)) if troubles else None
    if not trouble:
        return verdict
    if trouble.code == RECONCILE_FAILS.code:
        return Verdict(trouble.state, shortened(trouble.evidence, _LONGEST_REASON), trouble)
    return Verdict(
        trouble.state, f"its operator {trouble.summary}" if trouble in operator.findings else trouble.summary, trouble
    )


def judge_all(snapshot: Snapshot, crd: Obj, resources: Listing) -> list[Judged]:
    """Children are looked for only where that takes few requests."""
    kind = defined_kind(crd)
    reading = _reading(snapshot, kind, crd, resources.items)
    places = _places_without_status(resources.items)
    looks_for_children = not reading.expects_status and len(places) <= _MOST_NAMESPACES
    listings = _possible_children(snapshot, places) if looks_for_children else []

    key = (Judged, crd.name, resources.first.namespace, resources.is_sample)

    def judge(resource: Obj, children: Mapping[str, Obj]) -> Judged:
        return Judged(kind, resource, _verdict(resource, reading, children))

    def with_children() -> list[Judged]:
        alone = snapshot.derived(key, [resources], lambda: [judge(resource, {}) for resource in resources])
        children = first_children(listings)
        return [judge(judged.resource, children) if judged.resource.uid in children else judged for judged in alone]

    return snapshot.derived((*key, _CHILD_KINDS), [resources, *listings], with_children)


def _places_without_status(resources: Sequence[Obj]) -> set[str]:
    return {resource.namespace for resource in resources if not (resource.get("status") or resource.deleting)} - {""}


def _possible_children(snapshot: Snapshot, places: Collection[str]) -> list[Listing]:
    return [snapshot.list(kind, place, metadata_only=True) for place in sorted(places) for kind in _CHILD_KINDS]


def resources_of(snapshot: Snapshot, crd: Obj, places: Collection[str]) -> list[Listing]:
    """In all namespaces, or in these `places` for someone who may not look everywhere."""
    everywhere = snapshot.list(kind := defined_kind(crd), with_managers=True)
    if everywhere.gap is not Gap.FORBIDDEN or not kind.namespaced:
        return [everywhere]
    return [snapshot.list(kind, place, with_managers=True) for place in sorted(set(places) - {""})]


def _reading(snapshot: Snapshot, kind: Kind, crd: Obj, siblings: Sequence[Obj]) -> Reading:
    version = kind.api_version.rpartition("/")[2]
    expects_status = reports_status(crd, version) or any(item.parts("status.conditions") for item in siblings)
    return Reading(expects_status, printer_columns(crd, version), rule_for(snapshot.origin, kind))


def _verdict(resource: Obj, reading: Reading, children: Mapping[str, Obj]) -> Verdict:
    if resource.deleting:
        return Verdict(State.PROGRESSING, f"being deleted, and held by {listed(resource.texts('metadata.finalizers'))}")
    child = None if resource.get("status") else children.get(resource.uid)
    return assess_reconcile(resource, reading, f"it owns {child.kind} {child.name}" if child else "")
