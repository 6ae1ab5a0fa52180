"""The step that applies one manifest, in a dry run as in earnest."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kubectl_plugins.actions.apply.entry import Entry
from kubectl_plugins.actions.apply.managers import has_kubectls_fields, with_kubectls_fields
from kubectl_plugins.actions.apply.refusals import denial
from kubectl_plugins.actions.apply.trial import try_out
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import SECRET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.retrying import attempts, despite
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.apply import Written
from kubectl_plugins.engines.manifests.reading import placed
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support.errors import ApiError, Error

SECONDS_TO_APPEAR = 60.0  # for a package in the package server, a CRD that an operator makes, or a webhook


@dataclass(eq=False)
class ApplyManifest:
    """It raises Refused. What is served only in a while, or admitted only in a while, is tried again."""

    entry: Entry
    wanted: Obj
    default_namespace: str
    written: Written | None = None  # once it has run

    def apply(self, writer: Writer) -> Obj:
        entry = self.entry
        if writer.dry_run != "none":
            return self._record_dry_run(writer)
        is_plain = not (entry.applier or entry.is_operator)
        if is_plain and entry.tried and entry.tried.wanted == self.wanted and not entry.is_changed:
            self.written = entry.tried
            return self.written.after
        try:
            self.written = despite(_may_pass, lambda: self._write(writer), attempts(writer.cluster, SECONDS_TO_APPEAR))
        except ApiError as error:
            raise Refused(denial(entry.manifest, error)) from None
        return self.written.after

    def _write(self, writer: Writer) -> Written:
        cluster, entry = writer.cluster, self.entry
        kind = entry.kind or gather(cluster, lambda snapshot: served_kind(snapshot, entry.object))
        if not kind:
            raise ApiError(f"no operator has brought a CRD for {self.wanted.kind}", status=404, reason="NotFound")
        wanted = placed(replace(entry.manifest, object=self.wanted), kind, self.default_namespace).object
        live = cluster.get(kind, wanted.name, wanted.namespace)
        if not live:
            return Written(wanted, live, writer.apply(kind, wanted, live))
        trial = None if entry.awaits_migration else try_out(cluster, kind, wanted, live)
        if trial and not trial.is_changed:
            return Written(wanted, live, live)
        if has_kubectls_fields(live):
            managers = {"metadata": {"managedFields": with_kubectls_fields(live, kind.api_version)}}
            writer.aside().patch(kind, live, managers)
            trial = try_out(cluster, kind, wanted, cluster.get(kind, wanted.name, wanted.namespace))
        return Written(wanted, live, writer.apply(kind, trial.wanted if trial else wanted, live))

    def _record_dry_run(self, writer: Writer) -> Obj:
        """The checks have asked the server already, where that can be done."""
        entry = self.entry
        if not entry.is_changed:
            return entry.live
        kind = entry.kind or Kind(entry.object.text("apiVersion"), entry.object.kind, "")
        shown = entry.tried.after if entry.tried else entry.object
        if kind == SECRET:
            metadata = {"name": shown.name, "namespace": shown.namespace}
            shown = Obj(apiVersion=kind.api_version, kind=kind.name, metadata=metadata)
        return writer.record("configured" if entry.live else "created", kind, shown, "")


def _may_pass(error: Error) -> bool:
    if not isinstance(error, ApiError):
        return False
    return error.status in (404, 409) or classify(error.message).reason is Reason.WEBHOOK_FAILED
