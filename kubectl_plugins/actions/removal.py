"""Removes an operator or a catalog: show the plan, ask, save the data, and delete stage by stage."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kubectl_plugins.actions.operation import Operation, Timeout
from kubectl_plugins.actions.removal_change import RemovalChange
from kubectl_plugins.actions.wait import Outcome
from kubectl_plugins.actions.wait_policy import WaitPolicy
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap
from kubectl_plugins.cluster.writing import Writer, despite_conflicts
from kubectl_plugins.errors import Error, NotFound
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.removal import Deletion, Removal, Stage
from kubectl_plugins.model.report import Report, State
from kubectl_plugins.model.wording import counted

_GRACE = 10.0


class RemovalOperation(Operation):
    _stopped_at: Outcome | None = None  # the wait for a stage that didn't finish

    def remove(
        self,
        name: str,
        namespace: str,
        plan: Callable[[Cluster], Removal],
        *,
        backup: str | os.PathLike[str] | None = None,
        ignore_not_found: bool = False,
        stage_timeout: float | None = None,
    ) -> RemovalChange:
        """A stage that must finish first has `stage_timeout`, or else the time that is left. No later one begins."""
        try:
            removal = self._agree_on(plan)
        except NotFound as absence:
            if not ignore_not_found:
                raise
            return self.stamp(
                RemovalChange(name=name, namespace=namespace, engine="", deletions=(), not_found=absence.message)
            )
        except Refused as refusal:
            refusal.report = Report(
                self.cluster.context, name, namespace, "", State.REFUSED, findings=refusal.findings, changed=False
            )
            raise
        self.save(removal.data, backup, removal.name)
        for stage in removal.stages:
            self._delete(stage)
            if stage.finish_first and stage.deletes and not self.is_dry_run:
                timeout = None if stage_timeout is None else Timeout(stage_timeout)
                outcome = self.wait(self._change(removal, stage.deletes), WaitPolicy(_GRACE), timeout=timeout)
                if outcome.report.state is not State.READY:
                    self._stopped_at = outcome
                    return replace(self._change(removal, stage.deletes), unfinished=True)
        return self._change(removal, removal.deletions)

    def finish(self, change: RemovalChange, *, to_the_end: bool) -> Outcome:
        return self._stopped_at or self.wait(change, WaitPolicy(_GRACE), to_the_end=to_the_end)

    def _agree_on(self, plan: Callable[[Cluster], Removal]) -> Removal:
        """The plan is made again after a question, so that the backup is current. It may not have grown."""
        shown = plan(self.cluster)
        self.observer.planned(shown)
        if self.is_dry_run or not self.observer.asks_first:
            return shown
        self.paused(lambda: self.observer.confirm(f"Remove {shown.name} from context {self.cluster.context}?"))
        fresh, confirmed = plan(self.cluster), {each.object.uid for each in shown.deletions}
        direct = (each for stage in fresh.stages for each in stage.deletes)
        if any(each.object.uid not in confirmed for each in (*direct, *(e for e in fresh.follows if e.is_data))):
            raise Error(
                "there is more to delete now than was shown, so nothing was changed", fix="Run the command again."
            )
        return fresh

    def _delete(self, stage: Stage) -> None:
        if not self.is_dry_run:
            _check_empty(stage, self.writer)
        for kind, item, patch in stage.marks:
            _mark(self.writer, kind, item, patch)
        for each in stage.deletes:
            self.writer.delete(each.kind, each.object)

    def _change(self, removal: Removal, deletions: Sequence[Deletion]) -> RemovalChange:
        backup = self.backups[-1].path if self.backups else None
        name, namespace, engine = removal.name, removal.namespace, removal.engine
        return self.stamp(
            RemovalChange(name=name, namespace=namespace, engine=engine, deletions=deletions, backup=backup)
        )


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
