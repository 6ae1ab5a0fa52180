"""Clears a plan, or refuses it. A preview, a dry run, a printed fix and the write all get their answer here. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, NAMESPACE, POD, SECRET, VOLUME, VOLUME_CLAIM, WORKLOADS, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Permit
from kubectl_plugins.health.operators.deleted_claims import after_retaining, retain_command
from kubectl_plugins.model.codes import CANNOT_CHECK, OBJECT_KEPT, Refused
from kubectl_plugins.model.consent import Consent, Finalizers
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.effects import AtRisk, Creation, Deletion, Effect, Update
from kubectl_plugins.model.finding import Finding, Severity, State, in_order, worst
from kubectl_plugins.model.plan import Await, Confirm, Delete, Kept, Plan, RunProgram, Save, Step, TryOut
from kubectl_plugins.model.removal import Removal, census
from kubectl_plugins.model.wording import listed
from kubectl_plugins.safety.commands import deletions_by
from kubectl_plugins.safety.consequences import Consequence, Link
from kubectl_plugins.safety.data import is_custom, is_storage, may_have_finalizers, may_hold_data
from kubectl_plugins.safety.judgement import BY_A_CONTROLLER, Judgement, judge
from kubectl_plugins.safety.keeping import YOUR_DATA, users_of
from kubectl_plugins.safety.protecting import Protection
from kubectl_plugins.safety.sight import Found
from kubectl_plugins.safety.table import apply_table
from kubectl_plugins.support.quoting import NO_COMMAND, Joint, in_turn

SomePlan = TypeVar("SomePlan", bound=Plan)
_USUAL_HOLDERS = (SECRET, CONFIG_MAP, VOLUME_CLAIM, VOLUME, NAMESPACE, *WORKLOADS)


@dataclass(frozen=True)
class Clearance(Generic[SomePlan]):
    plan: SomePlan  # with the steps that save and protect
    staying: Mapping[str, tuple[Found, str]]
    asked: SomePlan  # as its engine made it

    @property
    def permits(self) -> set[Permit]:
        permits = set()
        for effect in self.plan.own_effects:
            if isinstance(effect, Deletion):
                permits.add(Permit.of(effect.kind, effect.object, is_deletion=True))
            if isinstance(effect, Creation | Update) or (isinstance(effect, Deletion) and effect.finalizers == "skip"):
                permits.add(Permit.of(effect.kind, effect.object))
        return permits

    def rest_after(self, step: Step) -> SomePlan:
        steps = list(self.asked.steps)
        return replace(self.asked, steps=steps[steps.index(step) + 1 :])


def clear(
    snapshot: Snapshot, plan: SomePlan, consent: Consent, earlier: Clearance[SomePlan] | None = None
) -> Clearance[SomePlan]:
    """It raises Refused, with all that stands in the way. What an `earlier` plan has shown to stay does stay."""
    if consent.is_sandbox or plan.is_offline:
        return Clearance(plan, {}, plan)
    answer = _Answer(judge(snapshot, plan, consent, earlier.staying if earlier else {}))
    if answer.obstacles:
        raise Refused(*answer.obstacles)
    judgement = answer.judgement
    cleared = replace(
        plan,
        steps=list(answer.steps()),
        warnings=[*judgement.plan.warnings, *answer.warnings],
        kept=[*plan.kept, *answer.kept()],
        follows=list(answer.follows()),
        saved=list(judgement.saved.values()),
        protections=answer.protection.edits,
    )
    return Clearance(cleared, judgement.staying, plan)


def with_losses(snapshot: Snapshot, diff: Diff) -> Diff:
    """With what the gate would refuse by default. A loss that the user agrees to is a loss all the same."""
    if not diff.plan:
        return diff
    answer = _Answer(judge(snapshot, diff.plan, Consent()))
    losses = [
        replace(finding, state=State.UNKNOWN, severity=Severity.WARNING)
        if finding.code == CANNOT_CHECK.code
        else replace(finding, state=State.STUCK)
        for finding in answer.obstacles
    ]
    return replace(
        diff,
        state=worst(diff.state, *(finding.state for finding in losses)),
        findings=in_order([*losses, *diff.findings, *answer.warnings]),
        affected=(*(item for affected in answer.judgement.pruned.values() for item in affected), *diff.affected),
    )


def unless_it_loses_data(
    snapshot: Snapshot, finding: Finding, effects: Sequence[Effect], instead: str, *, is_slight: bool = False
) -> Finding:
    """A fix is given only if it needs nothing saved or detached. `instead` says what to do otherwise.

    Of a fix that `is_slight`, only what can be seen counts. Of what it deletes, that is the usual kinds: add-ons give
    every Pod a resource.
    """
    if not finding.fix:
        return finding
    plan, consent = Plan(steps=(), effects=effects), Consent(accept_data_loss=is_slight)
    only = _USUAL_HOLDERS if is_slight and any(isinstance(effect, Deletion) for effect in effects) else ()
    answer = _Answer(judge(snapshot, plan, consent, only=only))
    judgement = answer.judgement
    saved = (
        item for item in judgement.saved.values() if not (item.deleting or item.kind == CRD.name or _is_a_lock(item))
    )
    at_stake = [*saved, *(found.object for found, _ in judgement.staying.values())]
    losses = [obstacle.message for obstacle in answer.obstacles]
    if at_stake and all(obstacle.code == CANNOT_CHECK.code for obstacle in answer.obstacles):
        losses = [f"it would delete or overwrite {listed(map(_in_words, at_stake), 3)}"]
    if losses:
        return replace(finding, advice=instead.replace("{loss}", losses[0]), fix=NO_COMMAND)
    retaining = (retain_command(snapshot.origin, volume.name) for volume in answer.protection.retained)
    return after_retaining(in_turn(retaining), finding)


def _in_words(item: Obj) -> str:
    return f"{'the spec.config of ' if item.kind == 'Subscription' else ''}{item.kind} {item.name}"


def _is_a_lock(item: Obj) -> bool:
    return item.kind == CONFIG_MAP.name and not (item.get("data") or item.get("binaryData"))


def unless_it_takes_data_along(snapshot: Snapshot, finding: Finding, kind: Kind, resource: Obj) -> Finding:
    """`finding` advises removing the finalizers of a resource that is being deleted."""
    if not operator_finalizers(resource):
        return finding
    finished = Update(kind, resource, Obj(apply_merge_patch(resource, {"metadata": {"finalizers": None}})))
    instead = "Its controller has not cleaned up. Don't remove the finalizer by hand, since {loss}. This is safe:"
    effects: list[Effect] = [*deletions_by(snapshot, finding.fix), finished]
    gated, origin = unless_it_loses_data(snapshot, finding, effects, instead), snapshot.origin
    read = origin.kubectl("get", kind.resource, resource.name, "-o=yaml", namespace=resource.namespace)
    remove = origin.plugin("op-uninstall", "-f", "-", "--finalizers=skip", "--yes", namespace=resource.namespace)
    return gated if gated.fix else replace(gated, fix=read.then(remove, Joint.PIPE))


class _Answer:
    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement
        self.protection = Protection(judgement)
        self._saved = judgement.saved  # before the table, whose last row is what could not be read for these
        self._held = set(judgement.held)
        self.obstacles, self.warnings = apply_table(judgement)
        self._staying, self._storage = dict(judgement.staying), self._kept_storage()
        claims = [found for found in self._storage if found.kind == VOLUME_CLAIM]
        sight, effects = judgement.sight, judgement.effects
        users = users_of(sight.snapshot, sight, effects, judgement.cascade, claims) if claims else {}
        for found in (found for found in claims if found.object.uid in users):  # nobody is to be told to delete it
            self._storage.remove(found)
            doubt = ", but an operator may delete it" if found.object.uid in judgement.exposed else ""
            self._staying[found.object.uid] = found, f"{users[found.object.uid]} uses it{doubt}"
        # A label or a name is enough to keep a claim, and no proof that it is nobody else's.
        proven = {*judgement.cascade.spared, *judgement.cascade.left_behind, *judgement.staying}
        to_delete = [found for found in self._storage if found.object.uid in proven or found.kind == VOLUME]
        if to_delete or self.protection.retained:
            self.warnings.append(self.protection.how_to_delete(to_delete))
        if not isinstance(judgement.plan, Removal):  # whose preview lists them
            self.warnings += (
                OBJECT_KEPT.at(item, f"{kind.name} {item.name} stays: {why}")
                for (kind, item), why in self._staying.values()
                if why and why != YOUR_DATA
            )

    def steps(self) -> Iterator[Step]:
        """What may refuse or ask comes first, then the backup, and then each step between its protections."""
        judgement, protection, plan = self.judgement, self.protection, self.judgement.plan
        yield from protection.trials
        yield from (TryOut(step) for step in plan.steps if isinstance(step, RunProgram))  # it may be missing
        first = next((index for index, step in enumerate(plan.steps) if not isinstance(step, TryOut | Confirm)), None)
        yield from plan.steps[:first]
        if self._saved:
            yield Save(
                list(self._saved.values()),
                judgement.overwritten.keys(),
                plan.label,
                plan.add_to_new_backup,
                not judgement.consent.accept_data_loss,
                {gone.object.uid for gone in plan.own_deletions},
            )
        yield from self._before(BY_A_CONTROLLER)
        skipped = {gone.object.uid for deletions in protection.skipped.values() for gone in deletions}
        owed: list[Step] = []
        for position in range(len(plan.steps) if first is None else first, len(plan.steps)):
            step = plan.steps[position]
            if not isinstance(step, Await):
                yield from owed
                owed = []
            yield from self._before(position)
            if isinstance(step, Delete):
                rest = [self._noted(gone) for gone in step.deletions if gone.object.uid not in skipped]
                step = replace(step, deletions=rest)
            yield step
            owed += protection.after[position]
        yield from owed

    def _before(self, position: int) -> Iterator[Step]:
        yield from self.protection.before[position]
        if skipped := self.protection.skipped[position]:
            yield Delete(list(map(self._noted, skipped)))

    def follows(self) -> Iterator[Deletion]:
        """Of what another program deletes, only what someone would look for."""
        steps = self.judgement.plan.steps
        own = {gone.object.uid for gone in self.judgement.plan.own_deletions}
        own.update(gone.object.uid for deletions in self.protection.skipped.values() for gone in deletions)
        for uid, gone in self.judgement.cascade.going.items():
            is_a_programs = gone.link is Link.STATED and not gone.cause and gone.position in range(len(steps))
            if uid not in own and (not is_a_programs or may_hold_data(gone.kind) or gone.kind in (*WORKLOADS, POD)):
                yield self._noted(gone.deletion)

    def _noted(self, deletion: Deletion) -> Deletion:
        gone = self.judgement.cascade.going[deletion.object.uid]
        if not (saved := self._saved.get(deletion.object.uid)):
            is_remade = self.judgement.is_remade(gone)
            note = "not saved; its owner makes it again" if is_remade else "not saved" if is_storage(gone.kind) else ""
            return replace(deletion, note=note)
        consent, note = self.judgement.consent, self._how_it_is_saved(gone)
        choice: Finalizers | None = "run" if consent.runs_finalizers else consent.finalizers
        return replace(
            deletion,
            object=saved,
            is_saved=True,
            note=note,
            finalizers=choice if may_have_finalizers(gone.kind) else None,
        )

    def _how_it_is_saved(self, gone: Consequence) -> str:
        if gone in self._held and not self.judgement.consent.skips_finalizers:
            return "the manifests are saved first, but nothing that their finalizers delete"
        if gone.kind in (CRD, NAMESPACE, VOLUME) or not is_custom(gone.kind):
            return "saved first"
        if self.judgement.unseen:
            return "your data; the backup has their manifests, and may lack what they own"
        return "your data; saved first"

    def _kept_storage(self) -> list[Found]:
        judgement, cascade = self.judgement, self.judgement.cascade
        kept = {uid: found for uid, (found, why) in judgement.staying.items() if why == YOUR_DATA}
        at_risk = {effect.object.uid for effect in judgement.effects if isinstance(effect, AtRisk)}
        for uid, item in (cascade.left_behind | dict(judgement.exposed) | cascade.spared).items():
            is_used = uid in judgement.staying and uid not in kept
            # Of a claim that someone has deleted, only the volume stays.
            is_doomed = any(each.object.deleting for each in (item, *item.ancestors)) and uid in judgement.exposed
            if not isinstance(judgement.plan, Removal):  # what was only within reach goes on being used
                is_used |= is_doomed or any(each.object.uid in at_risk for each in (item, *item.ancestors))
            if is_storage(item.kind) and (item.link is Link.POLICY) == is_doomed and not is_used:
                kept[uid] = Found(item.kind, item.object)
        return list(kept.values())

    def kept(self) -> Iterator[Kept]:
        storage = self._storage
        why = "your data"
        if self.judgement.consent.delete_volumes:
            why = "no owner takes them along, but the operator may delete them"
        for kind in dict.fromkeys(found.kind for found in storage):
            yield Kept(census(kind.resource, (found.object for found in storage if found.kind == kind)), why)
        for (kind, item), why in self._staying.values():
            if why and why != YOUR_DATA:
                yield Kept(f"{kind.name} {item.name}", why)
