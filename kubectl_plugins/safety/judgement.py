"""All that a plan would lead to, once what has to stay is left out of it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_plugins.cluster.crds import converts_by_webhook, crd_differs, defined_kind, schema_of, served_versions
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.restorable import OTHER_VERSIONS, RECLAIM_POLICY
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.codes import FIELDS_DROPPED
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.diff import Affected
from kubectl_plugins.model.effects import AtRisk, Deletion, Effect, Unseen, Update, written
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.plan import Await, Delete, Plan, PlannedWrite, Step, effects_of
from kubectl_plugins.model.removal import Removal
from kubectl_plugins.ownership.marks import is_of_an_engine, release_of
from kubectl_plugins.safety.consequences import Cascade, Consequence, Link
from kubectl_plugins.safety.data import (
    finalizers_of,
    goes_with_its_claim,
    is_at_stake,
    is_custom,
    is_data,
    is_made_by_its_owner,
    is_storage,
    settings_of,
)
from kubectl_plugins.safety.exposure import exposed_by
from kubectl_plugins.safety.keeping import reasons_to_stay, why_it_is_anothers
from kubectl_plugins.safety.reactions import at_risk_from
from kubectl_plugins.safety.sight import Found, Sight
from kubectl_plugins.upgrades.resources import SchemaChange, check_resources, is_reported, pruning_schemas

BY_A_CONTROLLER = -1  # the position of an effect that no step has itself


@dataclass(frozen=True, eq=False)
class Judgement:
    plan: Plan  # with the steps that spare what stays
    consent: Consent
    sight: Sight
    effects: Sequence[Effect]
    cascade: Cascade
    exposed: Mapping[str, Consequence]
    staying: Mapping[str, tuple[Found, str]]  # by uid, each with why

    @property
    def going(self) -> list[Consequence]:
        return list(self.cascade.going.values())

    @cached_property
    def unasked(self) -> list[Consequence]:
        """What goes only because of where it is, what is another's, and resources that were not to be deleted."""
        return [
            gone
            for gone in self.going
            if not is_storage(gone.kind)
            if (gone.link is Link.CONTENT and self.cascade.would_be_missed(gone))
            or gone.link is Link.POLICY
            or why_it_is_anothers(gone.deletion)
            or (gone.link is Link.OWNER and self.plan.is_to_stay(gone.kind) and not _is_below_a_resource(gone))
        ]

    @cached_property
    def beyond_keeping(self) -> list[Consequence]:
        """Volumes at risk whose manifests say Delete, and would undo our edit of that, now or at the next apply."""
        if isinstance(self.plan, Removal):
            return []
        rewritten = {before.uid: after for kind, before, after in written(self.effects) if kind == VOLUME}
        volumes = (gone for gone in self.exposed.values() if gone.kind == VOLUME and gone.parent)
        return [
            gone
            for gone in volumes
            if goes_with_its_claim(rewritten.get(gone.object.uid, gone.object))
            if gone.object.uid in rewritten
            or (self.plan.steps and _has_a_manifest(self.sight.whole(VOLUME, gone.object, with_managers=True)))
        ]

    @cached_property
    def held(self) -> list[Consequence]:
        """What an operator's finalizers would act on."""
        return [
            gone
            for gone in self.going
            if finalizers_of(gone.kind, gone.cause.after if gone.cause and gone.object.deleting else gone.object)
        ]

    @cached_property
    def pruned(self) -> dict[str, list[Affected]]:
        """By the name of each CRD that changes, the resources that its new schema would take values from."""
        updates = (effect for effect in self.effects if isinstance(effect, Update) and effect.kind == CRD)
        found = {update.object.name: list(self._pruned_by(update.object, update.after)) for update in updates}
        return {name: affected for name, affected in found.items() if affected}

    @cached_property
    def overwritten(self) -> dict[str, Obj]:
        """Whole, by uid: what stays and loses values that nothing else has, or may lose some."""
        found: list[Obj] = []
        for effect in self.effects:
            if isinstance(effect, AtRisk) and not (effect.may_go or effect.why):
                found += (
                    self.sight.as_stored(kind, self.sight.whole(kind, item)).object
                    for kind, item in self._reached(effect)
                )
            elif isinstance(effect, Update):
                kind, item = self.sight.as_stored(effect.kind, effect.object)
                is_lossy = is_data(kind) and not self.sight.survives_in(kind, item, effect.after, effect.recorded)
                is_lossy |= _loses_settings(effect) or OTHER_VERSIONS in item.annotations
                # A resource's values come back only under the schema that has a place for them.
                if is_lossy or (effect.kind == CRD and effect.object.name in self.pruned):
                    found.append(self.sight.whole(kind, item))
        for affected in (affected for of_crd in self.pruned.values() for affected in of_crd):
            found.append(self.sight.named(affected.kind, affected.object.namespace, affected.object.name))
        return {item.uid: item for item in found if item}

    def _reached(self, risk: AtRisk) -> list[Found]:
        """A CRD's next schema may prune its resources, and matters only for those."""
        if risk.kind != CRD:
            return [Found(risk.kind, risk.object)]
        crd = self.sight.named(CRD, "", risk.object.name)
        resources = self.sight.resources_of(crd) if crd else []
        return [Found(CRD, crd), *resources] if resources else []

    @cached_property
    def saved(self) -> dict[str, Obj]:
        """Whole, by uid."""
        saved = {uid: whole for uid, gone in self.cascade.going.items() if (whole := self._to_save(gone))}
        # What is meant to stay, but that an operator may delete, or overwrite once its owner is back.
        for uid, item in (*self.exposed.items(), *self.cascade.spared.items()):
            if whole := self.sight.whole(item.kind, item.object) if item.kind == VOLUME_CLAIM else self._to_save(item):
                saved[uid] = whole
        restored_into = {item.namespace for item in saved.values()}
        for uid, gone in (*self.cascade.going.items(), *self.exposed.items()):
            if gone.kind == NAMESPACE and gone.object.name in restored_into:
                saved[uid] = self.sight.whole(NAMESPACE, gone.object)
        return {uid: item for uid, item in (saved | self.overwritten).items() if item}

    def _to_save(self, gone: Consequence) -> Obj:
        kind, item = gone.kind, gone.object
        if is_storage(kind):  # a volume that is retained is all that says where its disk is
            return whole if kind == VOLUME and not goes_with_its_claim(whole := self.sight.whole(kind, item)) else Obj()
        if self.is_remade(gone):
            return Obj()
        is_someones = gone.deletion.is_only_copy or (gone.link is Link.CONTENT and self.cascade.would_be_missed(gone))
        # An engine's own object says only what to install, unless it has settings, or more than its package has.
        manifest = gone.deletion.manifest if is_of_an_engine(kind.resource) else Obj()
        is_someones |= is_of_an_engine(kind.resource) and not manifest and bool(settings_of(item))
        if not (is_data(kind) or kind == CRD or is_someones or manifest):
            return Obj()
        whole, recorded = self.sight.as_stored(kind, self.sight.whole(kind, item)).object, gone.deletion.recorded
        if manifest and not is_someones and contains(manifest.get("spec"), whole.get("spec")):
            return Obj()
        return Obj() if recorded and kind != CRD and self.sight.survives_in(kind, whole, recorded) else whole

    def is_remade(self, gone: Consequence) -> bool:
        """Restored, such a child would stand in the way of the one that its owner makes."""
        owners = (self.cascade.going.get(uid) or self.exposed.get(uid) for uid in gone.object.owner_uids)
        return is_custom(gone.kind) and any(
            is_made_by_its_owner(
                *(self.sight.whole(item.kind, item.object, with_managers=True) for item in (gone, owner))
            )
            for owner in owners
            if owner and is_custom(owner.kind)
        )

    def _pruned_by(self, live: Obj, new: Obj) -> Iterator[Affected]:
        if not crd_differs(new, live) and converts_by_webhook(live) == converts_by_webhook(new):
            return
        stored, served = defined_kind(live), served_versions(live)
        seen: set[Ref] = set()
        for version in sorted({stored.api_version.rpartition("/")[2], *live.texts("status.storedVersions")}):
            if version in served:
                kind = stored._replace(api_version=f"{stored.group}/{version}")
                dropped = self._dropped(live, kind, pruning_schemas(new, version))
            else:
                kind, dropped = stored, self._dropped_unserved(live, new, version)
            for resource in (resource for resource in dropped if resource not in seen):
                yield Affected(FIELDS_DROPPED.code, kind, resource, dict.fromkeys(dropped[resource], "is removed"))
            seen.update(dropped)

    def _dropped(self, crd: Obj, kind: Kind, schemas: list[Obj], question: str = "") -> dict[Ref, list[str]]:
        change = SchemaChange(old=Obj(), validating=Obj(), pruning=schemas, applies_defaults=False)
        resources = self.sight.need(kind, "", check_resources(self.sight.snapshot, kind, change, question))
        paths = {Ref.to(item): [path for path in item["dropped"] if not is_reported(path, crd)] for item in resources}
        return {resource: lost for resource, lost in paths.items() if lost}

    def _dropped_unserved(self, live: Obj, new: Obj, version: str) -> dict[Ref, list[str]]:
        """What is stored in that version is still pruned by its schema, and can be read only in another."""
        before, after, kind = schema_of(live, version), schema_of(new, version), defined_kind(live)
        if before == after or not after or not served_versions(live):
            return {}
        never_had = self._dropped(live, kind, [before], f"{version} as it is")
        lost = {
            resource: [path for path in paths if path not in never_had.get(resource, ())]
            for resource, paths in self._dropped(live, kind, [after], f"{version} as it will be").items()
        }
        return {resource: paths for resource, paths in lost.items() if paths}

    @property
    def unseen(self) -> list[Unseen]:
        """Ask for this last, since working out the rest is what finds the gaps."""
        stated = (gap for gap in self.effects if isinstance(gap, Unseen))
        needed = (gap for gap in stated if not gap.stays or is_at_stake(gap.kind))
        return list(dict.fromkeys([*needed, *self.sight.unseen]))


def judge(
    snapshot: Snapshot,
    plan: Plan,
    consent: Consent,
    shown_to_stay: Mapping[str, tuple[Found, str]] = {},
    only: Sequence[Kind] = (),
) -> Judgement:
    """An object that stays may keep others, so it goes on until no more do. It looks at all kinds, or `only` those."""
    stated = (
        effect
        for _, effect in _positioned(plan)
        if isinstance(effect, Deletion) or (isinstance(effect, AtRisk) and effect.may_go)
    )
    sight = Sight(snapshot, everywhere=any(not effect.kind.namespaced for effect in stated), only=only)
    staying = dict(shown_to_stay)
    while True:
        sight.start_over()
        sparing = _sparing(plan, staying)
        positioned = _positioned(sparing)
        positioned += [(BY_A_CONTROLLER, risk) for risk in at_risk_from(sight, [effect for _, effect in positioned])]
        effects = [effect for _, effect in positioned]
        cascade = Cascade(sight, staying).follow(positioned)
        exposed = exposed_by(sight, positioned, cascade, consent)
        reasons = reasons_to_stay(sight, effects, cascade, exposed, consent, is_removal=isinstance(plan, Removal))
        if reasons.keys() <= staying.keys():
            kept = {uid: stay for uid, stay in staying.items() if uid not in cascade.going}
            return Judgement(sparing, consent, sight, effects, cascade, exposed, kept)
        for uid, why in reasons.items():
            item = cascade.going.get(uid) or exposed[uid]
            staying.setdefault(uid, (Found(item.kind, item.object), why))


def _positioned(plan: Plan) -> list[tuple[int, Effect]]:
    own = [(position, effect) for position, step in enumerate(plan.steps) for effect in effects_of(step)]
    return [*own, *((BY_A_CONTROLLER, effect) for effect in plan.effects)]


def _sparing(plan: Plan, staying: Mapping[str, object]) -> Plan:
    steps: list[Step] = []
    warnings: list[Finding] = []

    def rest(deletions: Sequence[Deletion]) -> list[Deletion]:
        return [gone for gone in deletions if gone.object.uid not in staying]

    for step in plan.steps:
        instead = step.sparing(staying.keys()) if isinstance(step, PlannedWrite) else Plan(steps=[step])
        warnings += instead.warnings
        for each in instead.steps:
            if isinstance(each, Delete):
                each = replace(each, deletions=rest(each.deletions))
            elif isinstance(each, Await) and isinstance(each.awaited, RemovalChange):
                each = replace(each, awaited=replace(each.awaited, deletions=rest(each.awaited.deletions)))
            steps.append(each)
    return replace(plan, steps=steps, warnings=[*plan.warnings, *warnings])


def _loses_settings(update: Update) -> bool:
    settings = settings_of(update.object) if is_of_an_engine(update.kind.resource) else None
    return bool(settings) and not any(contains(settings_of(copy), settings) for copy in (update.after, update.recorded))


def _has_a_manifest(volume: Obj) -> bool:
    applied = (entry for entry in volume.parts("metadata.managedFields") if entry.get("operation") == "Apply")
    return bool(release_of(volume)) or any(f"f:{RECLAIM_POLICY}" in entry.part("fieldsV1.f:spec") for entry in applied)


def _is_below_a_resource(gone: Consequence) -> bool:
    """Whoever deletes a resource means its parts too."""
    return any(is_custom(above.kind) for above in gone.ancestors)
