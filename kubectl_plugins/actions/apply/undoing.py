"""Puts back what op-install -f has replaced."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.actions.apply.action import ApplyRequest, checked_input, plan_apply
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.reactions import as_the_gate_sees_it
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.manifests.applying.change import AppliedManifests
from kubectl_plugins.engines.manifests.applying.diff import diff_input
from kubectl_plugins.engines.manifests.applying.plan import plan_manifests
from kubectl_plugins.engines.manifests.applying.replaced import forget_replaced, read_replaced
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_CHECK, CANNOT_ROLL_BACK, Refused
from kubectl_plugins.model.diff import Diff, Difference, Fate
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.plan import Delete, Results

_OTHERWISE = "Apply the earlier manifests with -f."


def undo_apply(executor: Executor, operator: Ref) -> Change:
    def plan() -> ChangePlan:
        manifests, additions = _way_back(executor.cluster, operator, force=executor.consent.force)
        applying = plan_apply(executor, checked_input(executor.cluster, ApplyRequest(), manifests, may_write=True))

        def change(results: Results) -> Change:
            rollout = applying.change(results)
            assert isinstance(rollout, AppliedManifests)
            return next((each for each in rollout.workloads if each.name == operator.name), rollout)

        return replace(applying, steps=[Delete(additions), *applying.steps], change=change, is_changing=True)

    change = executor.make_change(plan)
    if not change.dry_run:
        forget_replaced(executor.cluster, operator)
    return change


def diff_undoing(cluster: Cluster, operator: Ref) -> Diff:
    manifests, additions = _way_back(cluster, operator, force=False)
    checked = checked_input(cluster, ApplyRequest(), manifests, may_write=False)
    diff, plan = gather(cluster, lambda snapshot: diff_input(snapshot, checked))[0], plan_manifests(cluster, checked)
    titles = (f"{gone.kind.name} {gone.object.name}" for gone in additions)
    diff = replace(
        diff,
        name=operator.name,
        namespace=operator.namespace,
        is_pending=True,
        differences=(
            *diff.differences,
            *(Difference("object", "removed", each, effect=Fate.DELETED) for each in titles),
        ),
        plan=replace(plan, steps=[Delete(additions), *plan.steps]),
    )
    return as_the_gate_sees_it(cluster, diff)


def _way_back(cluster: Cluster, operator: Ref, *, force: bool) -> tuple[list[Manifest], list[Deletion]]:
    """The earlier manifests, and what has to go since it came with the later ones."""
    if not (record := read_replaced(cluster, operator)):
        message = f"op-install -f has left no earlier state of {operator.name} on this machine"
        raise Refused(CANNOT_ROLL_BACK.at(operator, message, advice=_OTHERWISE))
    objects = record.parts("objects")
    additions = gather(cluster, lambda snapshot: _additions(snapshot, objects, force=force))
    earlier = filter(None, (item.part("before") for item in objects))
    return [Manifest(item, "the earlier state") for item in earlier], additions


def _additions(snapshot: Snapshot, objects: Sequence[Obj], *, force: bool) -> list[Deletion]:
    """It refuses to undo what others have done since."""
    additions = []
    for item in objects:
        applied = item.part("applied")
        if not (kind := served_kind(snapshot, applied)):
            continue
        found = snapshot.list(kind, applied.namespace, name=applied.name)
        if found.gap:
            raise Refused(CANNOT_CHECK.at(applied, f"{kind.name} {applied.name} cannot be read ({found.gap.value})"))
        is_the_same = found.first.uid == applied.uid
        is_as_left = all(contains(found.first, item.part(key)) for key in ("fields", "change"))
        is_back = contains(found.first, item.part("before"))  # after an interrupted rollback
        if item.get("before") and not (force or (is_the_same and (is_as_left or is_back))):
            message = f"{kind.name} {applied.name} has changed since op-install -f last applied it from this machine"
            advice = f"{_OTHERWISE} Or add --force to return to the state before that apply."
            raise Refused(CANNOT_ROLL_BACK.at(applied, message, advice=advice))
        if is_the_same and not item.get("before"):
            additions.append(Deletion(kind, found.first))
    return additions
