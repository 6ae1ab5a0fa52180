"""A custom resource's own verdict, which is the same wherever it is shown."""

from __future__ import annotations

from collections.abc import Collection, Sequence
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
from kubectl_plugins.ownership.dependents import first_child_of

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
    return _verdict(snapshot, resource, _reading(snapshot, kind, crd, siblings), looks_for_children=True)


def with_operators_word(verdict: Verdict, resource: Obj, operator: Report) -> Verdict:
    """What its operator logs about it, or fails to do, outranks its status."""
    trouble = operator.resources.troubles.get(Ref.to(resource)) if operator.resources else None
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
    places = {resource.namespace for resource in resources if not resource.part("status")}
    looks_for_children = not reading.expects_status and 0 < len(places) <= _MOST_NAMESPACES

    def judge() -> list[Judged]:
        return [
            Judged(kind, item, _verdict(snapshot, item, reading, looks_for_children=looks_for_children))
            for item in resources
        ]

    return (
        judge()
        if looks_for_children
        else snapshot.derived((Judged, crd.name, resources.first.namespace), [resources], judge)
    )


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


def _verdict(snapshot: Snapshot, resource: Obj, reading: Reading, *, looks_for_children: bool) -> Verdict:
    if resource.deleting:
        return Verdict(State.PROGRESSING, f"being deleted, and held by {listed(resource.texts('metadata.finalizers'))}")
    child = (
        first_child_of(snapshot, resource, _CHILD_KINDS)
        if looks_for_children and not resource.part("status")
        else Obj()
    )
    return assess_reconcile(resource, reading, f"it owns {child.kind} {child.name}" if child else "")
