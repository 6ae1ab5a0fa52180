"""What a custom resource's own status says of it."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET, SERVICE, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.resources.reconcile import Reading, assess_reconcile, printer_columns, reports_status
from kubectl_plugins.health.resources.rules import rule_for
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import listed

_CHILD_KINDS = (DEPLOYMENT, STATEFUL_SET, POD, SERVICE, CONFIG_MAP, SECRET, JOB)


class Judged(NamedTuple):
    kind: Kind
    resource: Obj
    verdict: Verdict


def own_verdict(snapshot: Snapshot, kind: Kind, crd: Obj, resource: Obj) -> Verdict:
    """By its status. `resource` has to come with its managers."""
    if resource.deleting:
        return Verdict(State.PROGRESSING, f"being deleted, and held by {listed(resource.texts('metadata.finalizers'))}")
    reading = snapshot.derived((Reading, kind), [crd], lambda: _reading(snapshot, kind, crd))
    sign = ""
    if not (resource.get("status") or reading.expects_status):
        reading, sign = _without_status(snapshot, kind, resource, reading)
    key = (Verdict, kind, resource.namespace, resource.name)
    return snapshot.derived(key, [resource, reading, sign], lambda: assess_reconcile(resource, reading, sign))


def _without_status(snapshot: Snapshot, kind: Kind, resource: Obj, reading: Reading) -> tuple[Reading, str]:
    """Its neighbours may show that its kind has one after all, and a child that it was reconciled."""
    place = resource.namespace
    siblings = snapshot.list(kind, place, with_managers=True)
    if snapshot.derived((kind, place), [siblings], lambda: any(item.parts("status.conditions") for item in siblings)):
        return reading._replace(expects_status=True), ""
    listings = [snapshot.list(child, place, metadata_only=True) for child in _CHILD_KINDS] if place else []
    child = next((child for listing in listings for child in listing.owned_by(resource)), None)
    return reading, f"it owns {child.kind} {child.name}" if child else ""


def with_operators_word(verdict: Verdict, resource: Obj, operator: Report) -> Verdict:
    """What its operator logs about it, or fails to do, outranks its status."""
    if not (operator.troubles and (trouble := operator.troubles.get(Ref.to(resource)))):
        return verdict
    return Verdict(
        trouble.state, f"its operator {trouble.summary}" if trouble in operator.findings else trouble.summary, trouble
    )


def judge_all(snapshot: Snapshot, crd: Obj, resources: Listing) -> list[Judged]:
    kind = defined_kind(crd)
    return [Judged(kind, resource, own_verdict(snapshot, kind, crd, resource)) for resource in resources]


def resources_of(snapshot: Snapshot, crd: Obj, places: Collection[str]) -> list[Listing]:
    """In all namespaces, or in these `places` for someone who may not look everywhere."""
    everywhere = snapshot.list(kind := defined_kind(crd), with_managers=True)
    if everywhere.gap is not Gap.FORBIDDEN or not kind.namespaced:
        return [everywhere]
    return [snapshot.list(kind, place, with_managers=True) for place in sorted(set(places) - {""})]


def _reading(snapshot: Snapshot, kind: Kind, crd: Obj) -> Reading:
    version = kind.api_version.rpartition("/")[2]
    return Reading(reports_status(crd, version), printer_columns(crd, version), rule_for(snapshot.origin, kind))
