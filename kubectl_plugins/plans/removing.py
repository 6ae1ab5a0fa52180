"""Carries out a Removal: save the data, delete stage by stage, and judge whether it is all gone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.backups import save_backup
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.errors import Error
from kubectl_plugins.plans.assessment import Assessment, Detail
from kubectl_plugins.plans.causes import counted, listed
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.installing import despite_conflicts
from kubectl_plugins.plans.removal import FINALIZER_STUCK, Doomed, Removal, Stage
from kubectl_plugins.plans.report import Finding, Ref, Report, State, worst

_FINALIZER_SECONDS = 10.0  # before a finalizer counts as slow; only the timeout ends the wait


@dataclass(frozen=True, kw_only=True)
class Disappearance(Change):
    """Ready once the objects are gone. `backup` is the file that has the user data among them."""

    doomed: Sequence[Doomed] = field(repr=False)
    backup: Path | None = None
    unfinished: bool = False  # it stopped at a stage that had to finish first; run it again once that has

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        notes = Assessment(snapshot, now, Detail.BRIEF)
        for kind in dict.fromkeys(each.kind for each in self.doomed):
            of_kind = [each for each in self.doomed if each.kind == kind]
            left = [(each, live) for each in of_kind if (live := _still_there(notes, each))]
            state = worst(
                State.PROGRESSING, notes.found(next(filter(None, (_why(notes, *each) for each in left)), None))
            )
            one = of_kind[0].object
            subject = Ref.to(one) if len(of_kind) == 1 else Ref(kind.name, f"({len(of_kind)})")
            waiting = "being deleted" if len(of_kind) == 1 else f"{len(left)} left"
            notes.step(subject, state if left else State.READY, waiting if left else "gone")
        if self.unfinished or not self.doomed:
            state = State.PROGRESSING if self.unfinished else State.READY
            notes.step(
                Ref("Operator", self.name, self.namespace), state, "not deleted yet" if self.unfinished else "gone"
            )
        return notes.report(self.name, self.namespace, self.engine)


def _still_there(notes: Assessment, doomed: Doomed) -> Obj:
    item = doomed.object
    # By namespace where there is one: such objects can be many, and a watch each would be too.
    found = notes.snapshot.list(
        doomed.kind, item.namespace, name=None if item.namespace else item.name, metadata_only=not doomed.explain
    )
    if found.gap is not Gap.NOT_SERVED:  # then its CRD has gone too
        notes.need(found, doomed.kind.name, item.namespace)
    live = found.named(item.name)
    return live if live.uid == item.uid else Obj()


def _why(notes: Assessment, doomed: Doomed, live: Obj) -> Finding | None:
    if doomed.explain and (finding := doomed.explain(notes.snapshot, live)):
        return finding
    since, finalizers = live.time("metadata.deletionTimestamp"), live.texts("metadata.finalizers")
    if not (finalizers and since and notes.now - since >= _FINALIZER_SECONDS):
        return None
    patch = ("patch", doomed.kind.resource, live.name, "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    return FINALIZER_STUCK.at(
        live,
        f"{live.kind} {live.name} is held by the finalizer {listed(finalizers)}",
        advice="Its controller has to run to finish. If that can't be, this skips the clean-up that it would do:",
        fix=notes.origin.kubectl(*patch, namespace=live.namespace),
    )


def remove(
    removal: Removal,
    writer: Writer,
    *,
    await_gone: Callable[[Disappearance], bool],
    backup: Path | None = None,
    on_backup: Callable[[Path], object] = lambda path: None,
) -> Disappearance:
    """`await_gone` waits for a stage that must finish first. If that doesn't, the later stages aren't begun."""
    saved = None
    if removal.data and writer.dry_run == "none":
        saved = save_backup(removal.data, backup, removal.name)
        on_backup(saved)

    def change(doomed: Sequence[Doomed], *, unfinished: bool = False) -> Disappearance:
        return Disappearance(
            name=removal.name,
            namespace=removal.namespace,
            engine=removal.engine,
            changed=writer.dry_run == "none",
            doomed=doomed,
            backup=saved,
            unfinished=unfinished,
        )

    for stage in removal.stages:
        if writer.dry_run == "none":
            _check_empty(stage, writer)
        for kind, item, patch in stage.marks:
            _mark(writer, kind, item, patch)
        for each in stage.deletes:
            writer.delete(each.kind, each.object)
        if stage.finish_first and stage.deletes and writer.dry_run == "none" and not await_gone(change(stage.deletes)):
            return change(stage.deletes, unfinished=True)
    return change(removal.doomed)


def _mark(writer: Writer, kind: Kind, item: Obj, patch: Mapping[str, Any]) -> None:
    despite_conflicts(lambda: writer.patch(kind, writer.cluster.get(kind, item.name, item.namespace) or item, patch))


def _check_empty(stage: Stage, writer: Writer) -> None:
    listings = gather(writer.cluster, lambda snapshot: [snapshot.read(query) for query in stage.must_be_empty])
    for query, found in zip(stage.must_be_empty, listings, strict=True):
        if not found.absent and found.gap is not Gap.NOT_SERVED:
            what = (
                f"{counted(len(found), query.kind.name)} appeared" if found else f"{query.kind.name}s can't be listed"
            )
            raise Error(f"stopped before deleting a CRD, because {what} meanwhile", fix="Run the command again.")
