"""Removes an operator or a catalog: show the plan, ask, save the data, and delete stage by stage."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from kubectl_plugins.actions.runtime.deleting import delete_saved, read_again
from kubectl_plugins.actions.runtime.executor import Operation
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.export import as_manifests, export
from kubectl_plugins.cluster.backups import Backup
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap
from kubectl_plugins.cluster.writing import Writer, despite_conflicts
from kubectl_plugins.engines.api.export import Export
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.removal import Deletion, Edit, Removal, Stage
from kubectl_plugins.model.report import RemovalReport, State
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.support.errors import ApiError, Error, NotFound

_GRACE = 10.0
_QUIET = 5.0  # for an install that was under way to show what it still makes
_MOST_PLANS = 6


class RemovalOperation(Operation):
    _stopped_at: Outcome | None = None  # the wait for a stage that didn't finish
    _export: Export | None = None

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
        plan = partial(self._reporting_refusals, plan, name, namespace)
        try:
            removal = self._agree_on(plan)
        except NotFound as absence:
            if not ignore_not_found:
                raise
            return self.stamp(
                RemovalChange(
                    name=name,
                    namespace=namespace,
                    engine="",
                    deletions=(),
                    not_found=f"{absence.message}. {absence.fix if not namespace else ''}".strip(),
                )
            )
        save = partial(self.save, path=backup, label="-".join(filter(None, [removal.name, removal.namespace])))
        for stage in removal.stages if not self.is_dry_run else ():
            if stage.then:  # so that a missing program stops it before anything has gone
                stage.then.apply(Writer(self.cluster, dry_run="server"))
        shown, self._export = removal, self._export_of(removal)
        done: list[Deletion] = []
        for _ in range(_MOST_PLANS):
            save(removal.data)
            first = [stage for stage in removal.stages if stage.finish_first and stage.deletes and not self.is_dry_run]
            if not first:
                for stage in removal.stages:
                    self._delete(stage, save)
                late = {
                    "stragglers": removal.stragglers,
                    "quiet_until": self.cluster.now() + _QUIET * removal.is_installing,
                }
                return self._change(shown, [*done, *removal.deletions], **late)
            self._delete(first[0], save)
            done += first[0].deletes
            timeout = None if stage_timeout is None else Timeout(stage_timeout)
            outcome = self.wait(self._change(shown, first[0].deletes), WaitPolicy(_GRACE), timeout=timeout)
            if outcome.report.state is not State.READY:
                self._stopped_at = outcome
                return self._change(shown, first[0].deletes, unfinished=True)
            removal = self._plan_again(plan, shown)  # more may have been made meanwhile
        raise Error(f"resources of {name} keep being made, so the operator stays", fix="Stop whatever makes them.")

    def _add_to_new_backup(self, backup: Backup) -> None:
        if self._export and self._export.objects:
            backup.add_operator(as_manifests(self._export), self._export.afterwards)

    def _export_of(self, removal: Removal) -> Export | None:
        """A removal goes ahead without it, as it does for a user who may not read all that it takes."""
        if self.is_dry_run or not (removal.data and removal.engine):
            return None
        try:
            return export(self.cluster, removal.name, namespace=removal.namespace, engine=removal.engine, pinned=True)
        except Error:
            return None

    def finish(self, change: RemovalChange, *, to_the_end: bool) -> Outcome:
        return self._stopped_at or self.wait(change, WaitPolicy(_GRACE), to_the_end=to_the_end)

    def _reporting_refusals(
        self, plan: Callable[[Cluster], Removal], name: str, namespace: str, cluster: Cluster
    ) -> Removal:
        try:
            return plan(cluster)
        except Refused as refusal:
            refusal.report = RemovalReport(
                cluster.context, name, namespace, "", State.REFUSED, findings=refusal.findings, changed=self.changed
            )
            raise

    def _agree_on(self, plan: Callable[[Cluster], Removal]) -> Removal:
        """The plan is made again after a question, so that the backup is current."""
        shown = plan(self.cluster)
        self.observer.planned(shown)
        if self.is_dry_run or not self.observer.asks_first:
            return shown
        self.paused(lambda: self.observer.confirm(f"Remove {shown.name} from context {self.cluster.context}?"))
        return self._plan_again(plan, shown)

    def _plan_again(self, plan: Callable[[Cluster], Removal], shown: Removal) -> Removal:
        """What someone was asked about may not grow."""
        fresh, confirmed = (
            plan(self.cluster),
            {each.object.uid for each in shown.deletions} | {each.object.uid for each in shown.edits},
        )
        direct = [each for stage in fresh.stages for each in stage.deletes] + [e for e in fresh.follows if e.is_data]
        more = [
            each
            for each in (*(e.object for e in direct), *(e.object for e in fresh.edits))
            if each.uid not in confirmed
        ]
        if more and self.observer.asks_first:
            names = listed(f"{each.kind} {each.name}" for each in more)
            outcome = "the operator stays" if self.changed else "nothing was changed"
            raise Error(
                f"there is more to delete now than was shown ({names}), so {outcome}", fix="Run the command again."
            )
        return fresh

    def _delete(self, stage: Stage, save: Callable[[list[Obj]], object]) -> None:
        if not self.is_dry_run:
            _check_empty(stage, self.writer)
        for kind, item, patch in stage.marks:
            _mark(self.writer, kind, item, patch)
        for (kind, is_data), alike in itertools.groupby(stage.deletes, lambda each: (each.kind, each.is_data)):
            if is_data:
                delete_saved(self.writer, kind, [each.object for each in alike], save)
            else:
                for each in alike:
                    self.writer.delete(kind, each.object)
        for edit in stage.edits:
            despite_conflicts(partial(self._edit, edit, save))
        if stage.then:
            stage.then.apply(self.writer)

    def _edit(self, edit: Edit, save: Callable[[list[Obj]], object]) -> None:
        for current in read_again(self.cluster, edit.kind, [edit.object]):
            save([current])
            try:
                self.writer.patch(edit.kind, current, edit.patch(current), edit.note)
            except ApiError as error:
                if "failed calling webhook" not in error.message:
                    raise
                status = self.cluster.origin.plugin("op-status", "-A")
                fix = f"That webhook's operator is still there. To see why it is down: {status}"
                raise Error(error.message, fix=fix) from None

    def _change(self, removal: Removal, deletions: Sequence[Deletion], **more: Any) -> RemovalChange:
        who: dict[str, Any] = {"name": removal.name, "namespace": removal.namespace, "engine": removal.engine}
        backup = self.backups[-1].path if self.backups else None
        return self.stamp(RemovalChange(**who, deletions=deletions, backup=backup, warnings=removal.warnings, **more))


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
