"""Carries out the steps that save and write. Those that ask and wait are the executor's own."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kubectl_plugins.actions.runtime.deleting import delete_saved, read_again
from kubectl_plugins.actions.runtime.saving import Backups
from kubectl_plugins.actions.runtime.served import await_crds
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.retrying import despite_conflicts
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.plan import (
    Await,
    Confirm,
    Delete,
    Edit,
    HandOver,
    PlanAgain,
    RequireNothingNew,
    RequireServed,
    Save,
    Step,
    Together,
    TryOut,
    changed_since_listed,
)
from kubectl_plugins.model.wording import counted
from kubectl_plugins.support.errors import ApiError, Cancelled, Error, Unreachable


class StepRunner:
    """A dry run takes the same way, with a Writer that stores nothing."""

    def __init__(self, writer: Writer, backups: Backups) -> None:
        self.results: dict[Step, Obj] = {}
        self._writer, self._backups = writer, backups
        self._is_real = writer.dry_run == "none"

    def run(self, step: Step) -> None:
        self._writer.cluster.cancellation.check()
        self.results[step] = self._carry_out(step) or Obj()

    def _carry_out(self, step: Step) -> Obj | None:
        match step:
            case Confirm() | Await() | PlanAgain() | HandOver():
                raise AssertionError("only a whole plan can ask or wait")
            case Save() | TryOut() | RequireNothingNew() | RequireServed() if not self._is_real:
                pass
            case Save():
                self._backups.save(step)
            case TryOut():
                self._try_out(step)
            case RequireNothingNew():
                self._require_nothing_new(step)
            case RequireServed():
                await_crds(self._writer.cluster, step.crds)
            case Delete():
                self._delete(step)
            case Edit():
                return self._edit(step) or self._put_back(step)
            case Together():
                runner = StepRunner(self._writer.aside(), self._backups) if step.quiet else self
                in_parallel(runner.run, step.steps)
            case _:
                return step.apply(self._writer)
        return None

    def _try_out(self, step: TryOut) -> None:
        try:
            StepRunner(self._writer.aside("server"), self._backups).run(step.step)
        except Error as error:
            if not step.refusal or isinstance(error, Unreachable | Cancelled):
                raise
            raise Refused(replace(step.refusal, evidence=error.message)) from None

    def _save_again(self, objects: Sequence[Obj]) -> None:
        if self._is_real:
            self._backups.refresh(objects)

    def _delete(self, step: Delete) -> None:
        def on_edit(edited: list[Obj]) -> None:
            self._save_again(edited)
            if step.stop_if_edited:
                raise changed_since_listed(edited[0])

        ways = itertools.groupby(step.deletions, lambda gone: (gone.kind, gone.is_saved, gone.finalizers))
        for (kind, is_saved, finalizers), alike in ways:
            objects = [deletion.object for deletion in alike]
            if is_saved or finalizers == "skip":
                delete_saved(self._writer, kind, objects, on_edit, finalizers)
            elif step.at_once:
                in_parallel(partial(self._writer.delete, kind), objects)
            else:
                for item in objects:
                    self._writer.delete(kind, item)

    def _edit(self, edit: Edit) -> Obj | None:
        cluster, known = self._writer.cluster, [edit.object]

        def patch() -> Obj | None:
            for current in [known.pop()] if known else read_again(cluster, edit.kind, [edit.object]):
                if current is not edit.object:
                    self._save_again([current])
                if edit.verbatim:
                    whole = apply_merge_patch(current, edit.patch(current)) | edit.verbatim
                    return self._writer.replace(edit.kind, Obj(whole), edit.note)
                return self._writer.patch(edit.kind, current, edit.patch(current), edit.note, edit.subresource)
            return None

        try:
            return despite_conflicts(cluster, patch)
        except ApiError as error:
            if error.status == 404:
                return None
            message, fix = f"{edit.kind.name} {edit.object.name} cannot be edited: {error.message}", error.fix
            if classify(error.message).reason is Reason.WEBHOOK_FAILED:
                status = cluster.origin.plugin("op-status", "-A")
                fix = f"That webhook's operator is still there. To see why it is down: {status}"
            raise Error(
                message, fix=f"{edit.if_refused} {fix or 'Remove the cause, and run this again.'}".strip()
            ) from None

    def _put_back(self, edit: Edit) -> Obj | None:
        if edit.is_to_exist and not self._writer.cluster.get(edit.kind, edit.object.name, edit.object.namespace):
            return self._writer.create(edit.kind, restorable(edit.object), "again, since it went with its owner")
        return None

    def _require_nothing_new(self, step: RequireNothingNew) -> None:
        cluster = self._writer.cluster
        listings = gather(cluster, lambda seen: [seen.list(kind, metadata_only=True) for kind in step.kinds])
        for kind, found in zip(step.kinds, listings, strict=True):
            new = [resource for resource in found if resource.uid not in step.known]
            if new or found.gap not in (None, Gap.NOT_SERVED):
                what = f"{counted(len(new), kind.name)} appeared" if new else f"{kind.name}s can't be listed"
                raise Error(f"stopped before deleting a CRD, because {what} meanwhile", fix="Run the command again.")
