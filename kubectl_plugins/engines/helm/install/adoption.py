"""Objects of a chart that exist without its release's marks: whose they are, and how it takes them over. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import MANAGED_BY, release_marks
from kubectl_plugins.engines.helm.updates import live_object
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.model.effects import AtRisk
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.plan import Edit, Plan
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import controllers_of
from kubectl_plugins.ownership.marks import claimed_by, release_of
from kubectl_plugins.safety.data import is_data


class Existing(NamedTuple):
    kind: Kind
    object: Obj
    owner: str  # empty if it has none


def plan_adoption(snapshot: Snapshot, release: Ref, objects: Sequence[Obj], *, is_allowed: bool) -> Plan:
    existing = _existing(snapshot, release, objects)
    if not existing:
        return Plan(steps=())
    if any(item.owner for item in existing):
        advice = "Leave those out of the chart with its values, or remove their owner first."
    elif not is_allowed:
        advice = "Add --adopt to have the release take them over, or leave them out of the chart with its values."
    else:
        message = f"release {release.name} takes over {_titles(existing)}, so Helm may now change and delete them"
        note = f"adopted by release {release.name}"
        return Plan(
            steps=[Edit(item.kind, item.object, lambda _: release_marks(release), note) for item in existing],
            effects=[AtRisk(item.kind, item.object) for item in existing if is_data(item.kind)],
            warnings=[codes.ADOPTED.at(release, message)],
        )
    message = f"the chart's objects exist already, and are not release {release.name}'s: {_titles(existing, 3)}"
    raise Refused(codes.NOT_THE_RELEASES.at(release, message, evidence=_by_owner(existing), advice=advice))


def _existing(snapshot: Snapshot, release: Ref, objects: Sequence[Obj]) -> list[Existing]:
    existing = []
    found = [(item, read) for item in objects if (read := live_object(snapshot, item, release.namespace))]
    for item, (kind, listing) in found:
        if listing.gap:
            message = f"{item.kind} {item.name} cannot be read ({listing.gap.value}), so we can't tell whose it is"
            raise Refused(CANNOT_CHECK.at(item, message, advice=f"That takes permission to get {kind.resource}."))
        if not (live := listing.first):
            continue
        if release_of(live) != (release.namespace, release.name):
            owner = claimed_by(live) or (_user_of(snapshot, live, release, objects) if kind == CRD else "")
            existing.append(Existing(kind, live, owner))
        elif live.labels.get(MANAGED_BY) != "Helm":
            existing.append(Existing(kind, live, ""))
    return existing


def _user_of(snapshot: Snapshot, crd: Obj, release: Ref, objects: Sequence[Obj]) -> str:
    """An operator whose own workloads the chart has too is the one that is being moved to Helm."""
    own = {Ref(item.kind, item.name, item.namespace or release.namespace) for item in objects}
    controllers = controllers_of(snapshot, engines(), crd.name)
    for user in controllers.users:
        if not (user.discovered and own.issuperset(map(Ref.to, user.discovered.controllers))):
            return f"the operator {user.operator.name} in {user.operator.namespace}"
    return "" if controllers.is_complete else "perhaps an operator that you may not see"


def _titles(existing: Sequence[Existing], most: int = 20) -> str:
    return listed((f"{item.kind.name} {item.object.name}" for item in existing), most)


def _by_owner(existing: Sequence[Existing]) -> str:
    groups = defaultdict(list)
    for item in existing:
        entries = (entry for entry in item.object.parts("metadata.managedFields") if not entry.get("subresource"))
        writers = listed(dict.fromkeys(entry.text("manager") for entry in entries)) or "nobody that we know"
        groups[f"Of {item.owner}" if item.owner else f"With no owner, written by {writers}"].append(item)
    return "\n".join(f"{whose}: {_titles(items)}" for whose, items in groups.items())
