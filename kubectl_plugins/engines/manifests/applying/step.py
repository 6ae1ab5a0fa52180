"""The step that applies one manifest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.backups import is_same_content
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.retrying import attempts, despite
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.apply import Written
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.engines.manifests.applying.managers import has_earlier_fields, with_earlier_fields
from kubectl_plugins.engines.manifests.applying.refusals import denial
from kubectl_plugins.engines.manifests.applying.trial import try_out
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.writes import Apply
from kubectl_plugins.support.errors import ApiError, Error

SECONDS_TO_APPEAR = 60.0  # for a package in the package server, a CRD that an operator makes, or a webhook


@dataclass(frozen=True, eq=False)
class ApplyManifest(PlannedWrite):
    """It raises Refused. What is served only in a while, or admitted only in a while, is tried again."""

    entry: Entry

    @property
    def _foreseen(self) -> Apply:
        entry, item = self.entry, self.entry.wanted
        kind = entry.kind or Kind(item.text("apiVersion"), item.kind, "")
        return Apply(kind, item, entry.live, entry.foreseen)

    @property
    def effects(self) -> Sequence[Effect]:
        return () if self.entry.tried and not self.entry.is_changed else self._foreseen.effects

    def apply(self, writer: Writer) -> Obj:
        entry, is_real = self.entry, writer.dry_run == "none"
        if not entry.is_changed and (entry.tried or not is_real):
            entry.written = Written(entry.wanted, entry.live, entry.live)
        elif not is_real:
            return self._foreseen.apply(writer)
        else:
            try:
                entry.written = despite(
                    _may_pass, lambda: self._write(writer), attempts(writer.cluster, SECONDS_TO_APPEAR)
                )
            except ApiError as error:
                if error.status == 409:
                    raise
                raise Refused(denial(entry.manifest, error)) from None
        return entry.written.after

    def _write(self, writer: Writer) -> Written:
        cluster, entry, kind, wanted = writer.cluster, self.entry, self._foreseen.kind, self.entry.wanted
        live = cluster.get(kind, wanted.name, wanted.namespace)
        if not live:
            return Written(wanted, live, writer.apply(kind, wanted, live, Obj()))
        if not is_same_content(live, entry.live):  # the gate has cleared another write than this would be
            raise ApiError(f"{entry.manifest.title} has changed since it was checked", status=409, reason="Conflict")
        trial = entry.tried or (None if entry.awaits_migration else try_out(cluster, kind, wanted, live))
        if trial and not trial.is_changed:
            return Written(wanted, live, live)
        if has_earlier_fields(live):
            managers = {"metadata": {"managedFields": with_earlier_fields(live, kind.api_version)}}
            writer.aside().patch(kind, live, managers)
            trial = try_out(cluster, kind, wanted, cluster.get(kind, wanted.name, wanted.namespace))
            # Only now does a dry run show all that goes.
            if entry.tried and not contains(restorable(trial.after), restorable(entry.tried.after)):
                entry.tried = None
                raise ApiError(
                    f"{entry.manifest.title} would lose more than was checked", status=409, reason="Conflict"
                )
        return Written(wanted, live, writer.apply(kind, trial.wanted if trial else wanted, live, Obj()))


def _may_pass(error: Error) -> bool:
    return isinstance(error, ApiError) and (
        error.status == 404 or classify(error.message).reason is Reason.WEBHOOK_FAILED
    )
