"""Plans the clearing of leftovers, in the order that works: webhooks and APIServices, conversion, finalizers. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kubectl_plugins.actions.verdicts.obstacles import bring_back, stranded
from kubectl_plugins.cluster.crds import NO_CONVERSION, defined_kind
from kubectl_plugins.cluster.failures import Reason
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import API_SERVICE, CRD, NAMESPACE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import find_target
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.terminating import remaining_kinds
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.operators.webhooks import Webhook, conversion_webhook
from kubectl_plugins.health.resources.life import (
    doubt_about_absence,
    leases_held_outside,
    too_early_to_tell,
)
from kubectl_plugins.model.codes import BRING_IT_BACK, CANNOT_CHECK, CLEANUP_SKIPPED, MAY_RUN_ELSEWHERE, Refused
from kubectl_plugins.model.effects import AtRisk, Deletion
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.plan import Delete, Edit, Kept
from kubectl_plugins.model.removal import Removal
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.presence import Presence, is_abandoned
from kubectl_plugins.ownership.registrations import REGISTRATIONS
from kubectl_plugins.support.errors import Error, NotFound


def plan_leftovers(snapshot: Snapshot, target: str | None, namespace: str, now: float, *, force: bool) -> Removal:
    presence = Presence(snapshot, engines())
    if presence.unseen:
        unseen = listed(dict.fromkeys(plural(gap.kind) for gap in presence.unseen))
        message = f"without listing {unseen} across the cluster, we can't tell that an operator is gone"
        raise Refused(
            CANNOT_CHECK.at(Ref(presence.unseen[0].kind, ""), message, advice="Ask an administrator to run this.")
        )
    return _LeftoversPlan(snapshot, presence, now, force).removal(target, namespace)


@dataclass
class _LeftoversPlan:
    snapshot: Snapshot
    presence: Presence
    now: float
    force: bool
    kept: list[Kept] = field(default_factory=list)
    conversions: list[Edit] = field(default_factory=list)
    at_risk: list[AtRisk] = field(default_factory=list)
    finalizers: list[Edit] = field(default_factory=list)

    def removal(self, target: str | None, namespace: str) -> Removal:
        abandoned = [
            (kind, registration)
            for kind in REGISTRATIONS
            for registration in self._list(kind)
            if is_abandoned(self.snapshot, engines(), registration)
        ]
        if target:
            abandoned = self._select(target, namespace, abandoned)
        else:
            self._add_all(None, (space for space in self._list(NAMESPACE) if space.deleting))
        edits = (*self.conversions, *self.finalizers)
        deletions = [Deletion(kind, registration, is_only_copy=True) for kind, registration in abandoned]
        if not (abandoned or edits):
            why = "".join(f" {kept.what} stays: {kept.why}." for kept in self.kept)
            raise NotFound(
                f"nothing{f' of {target}' if target else ''} is a leftover that we may clear", fix=why.strip()
            )
        return Removal(
            name="leftovers",
            namespace="",
            engine="",
            steps=[Delete(deletions), *edits],
            effects=[*self.at_risk, *(AtRisk(edit.kind, edit.object) for edit in edits)],
            kept=tuple(self.kept),
            warnings=tuple(self._warnings()),
        )

    def _select(self, target: str, namespace: str, abandoned: list[tuple[Kind, Obj]]) -> list[tuple[Kind, Obj]]:
        """Adds what the target needs, and returns those of `abandoned` that are in its way."""
        kind, found = find_target(self.snapshot, target, namespace)
        item = found.first
        if found.failure.reason is Reason.CONVERSION_FAILED:
            kind, item = CRD, self.snapshot.list(CRD, name=kind.resource).first
        if not item:
            raise (Error if found.gap else NotFound)(
                f"{target} cannot be read" if found.gap else f"there is no {target}"
            )
        if kind in REGISTRATIONS:
            return [
                (other_kind, registration)
                for other_kind, registration in abandoned
                if (other_kind, registration.name) == (kind, item.name)
            ]
        if kind == NAMESPACE:
            self._add_all(item.name, [item] if item.deleting else [])
        elif kind == CRD:
            self._add_crd(item, None)
        else:
            self._add_held(kind, [item], is_named=True)
        return [
            (other_kind, registration)
            for other_kind, registration in abandoned
            if (other_kind == API_SERVICE and kind == NAMESPACE and item.deleting)
            or any(
                self._is_in_the_way(Webhook(registration, entry), kind, item)
                for entry in registration.parts("webhooks")
            )
        ]

    def _is_in_the_way(self, webhook: Webhook, kind: Kind, item: Obj) -> bool:
        """Of a write that has to pass admission before the item can go."""
        remaining = remaining_kinds(self.snapshot, item) if kind == NAMESPACE else []
        edits = (edit for edit in self.finalizers if webhook.intercepts("UPDATE", edit.kind))
        return any(webhook.may_select(self.snapshot, edit.object) for edit in edits) or (
            any(webhook.intercepts("DELETE", left) for left in remaining) and webhook.covers_namespace(item)
        )

    def _add_all(self, place: str | None, terminating: Iterable[Obj]) -> None:
        absent = {crd.name for crd in self.presence.crds} - self.presence.controlled
        for crd in (crd for crd in (self._list(CRD) if absent else ()) if crd.name in absent):
            if not place or defined_kind(crd).namespaced:
                self._add_crd(crd, place)
        for namespace in terminating:
            for kind in (
                remaining for remaining in remaining_kinds(self.snapshot, namespace) if remaining.resource not in absent
            ):
                self._add_held(kind, self._list(kind, namespace.name))

    def _add_crd(self, crd: Obj, place: str | None) -> None:
        stored = defined_kind(crd)
        if not (conversion_webhook(crd) and is_abandoned(self.snapshot, engines(), crd)):
            self._add_held(stored, self._list(stored, place), crd=crd)
            return
        # With conversion dead, a list works only in the version that all its objects are stored in.
        kinds = [
            stored,
            *(
                stored._replace(api_version=f"{stored.group}/{version}")
                for version in crd.texts("status.storedVersions")
            ),
        ]
        kind, resources = next(
            (
                (candidate, found)
                for candidate in kinds
                if (found := self.snapshot.list(candidate, with_managers=True)).seen
            ),
            (stored, None),
        )
        here = [resource for resource in resources or () if place in (None, resource.namespace)]
        if place and resources is not None and not here:
            return
        if self.force or crd.deleting or (resources is not None and all(map(self._is_going, resources))):
            self.conversions.append(Edit(CRD, crd, lambda _: NO_CONVERSION, "turn its dead conversion webhook off"))
            self.at_risk += (AtRisk(kind, resource) for resource in resources or ())
            self._add_held(kind, here, crd=crd)
        else:
            why = "without it, a write in another version can drop fields; --force accepts that"
            self.kept.append(Kept(f"the dead conversion webhook of CRD {crd.name}", why))

    def _add_held(
        self, kind: Kind, resources: Iterable[Obj], *, crd: Obj | None = None, is_named: bool = False
    ) -> None:
        for resource in resources:
            going = [
                item
                for item in (resource, self._list(NAMESPACE).named(resource.namespace), crd)
                if item and item.deleting
            ]
            if going and operator_finalizers(resource):
                self._add_finalizers(kind, resource, going[0].time("metadata.deletionTimestamp"), is_named)

    def _add_finalizers(self, kind: Kind, resource: Obj, began: float | None, is_named: bool) -> None:
        orphaned = self.presence.orphaned_finalizers(kind, resource, is_named=is_named)
        title = f"{resource.kind} {resource.name}"
        if not orphaned:
            self.kept.append(Kept(f"the finalizer of {title}", "its operator may be one that is still there"))
        elif resource.namespace and not self._list(NAMESPACE).named(resource.namespace):
            first = stranded(self.snapshot.origin, resource).fix
            self.kept.append(Kept(title, f"its namespace was forced away. First: {first}"))
        elif doubt := self._doubt(kind, resource, began):
            self.kept.append(Kept(f"the finalizer of {title}", f"{doubt}; --force accepts that"))
        else:
            note = f"remove the finalizer {listed(orphaned)}"
            self.finalizers.append(Edit(kind, resource, partial(_without, orphaned), note))

    def _doubt(self, kind: Kind, resource: Obj, began: float | None) -> str:
        if self.force:
            return ""
        doubt = doubt_about_absence(self.snapshot, self.presence, kind, resource, self.now)
        return doubt or too_early_to_tell(began, self.now)

    def _is_going(self, resource: Obj) -> bool:
        return resource.deleting or self._list(NAMESPACE).named(resource.namespace).deleting

    def _list(self, kind: Kind, namespace: str | None = None) -> Listing:
        return must_list(self.snapshot, kind, namespace, kind.resource, with_managers=True)

    def _warnings(self) -> Iterator[Finding]:
        if not self.finalizers:
            return
        first = self.finalizers[0]
        advice, fix = bring_back(self.snapshot.origin, self.presence.crds.named(first.kind.resource))
        yield BRING_IT_BACK.at(
            first.object, "the better way is to bring the operator back, so that it cleans up", advice=advice, fix=fix
        )
        yield CLEANUP_SKIPPED.at(first.object, "whatever a finalizer guards, such as a cloud resource, stays behind")
        message = "we cannot rule out an operator that runs outside the cluster"
        if leases := [f"{lease.namespace}/{lease.name}" for lease in leases_held_outside(self.snapshot, self.now)]:
            message += f". No Pod holds these Leases: {listed(leases, 3)}"
        yield MAY_RUN_ELSEWHERE.at(first.object, message)


def _without(finalizers: list[str], item: Obj) -> dict[str, Any]:
    return {"metadata": {"finalizers": [name for name in item.texts("metadata.finalizers") if name not in finalizers]}}
