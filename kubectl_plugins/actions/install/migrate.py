"""op-install --migrate-stored-versions: store every resource in its CRD's storage version."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from kubectl_plugins.actions.runtime.executor import Operation
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.crds import converts_by_webhook, defined_kind, schema_of, served_versions, storage_version
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.managed_fields import relabelled
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Query, Snapshot
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.cluster.writing import Writer, despite_conflicts
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.model.report import Report, State
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.support.errors import ApiError, Error


@dataclass(frozen=True, kw_only=True)
class Migration(Change):
    """Ready once each CRD has only its storage version stored."""

    crds: Sequence[str]

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        notes = Assessment(snapshot, now)
        for name in self.crds:
            found = notes.snapshot.list(CRD, name=name)
            if notes.need(found, CRD.name):
                stored = found.first.texts("status.storedVersions")
                notes.step(found.first, State.PROGRESSING if _retired(found.first) else State.READY, listed(stored))
        return notes.report(self.name, self.namespace, self.engine)


def migrate_stored_versions(operation: Operation, name: str, namespace: str, engine: str | None) -> Migration:
    """`name` is an operator's, or a CRD's. A CRD forgets a version only after all its resources were rewritten."""
    cluster = operation.cluster.without_probes()
    crds = gather(cluster, lambda snapshot: _crds_of(snapshot, name, namespace, engine or "", cluster.now()))
    stale = gather(cluster, lambda snapshot: [_to_rewrite(snapshot, crd) for crd in crds])
    operation.save([each for resources in stale for each in resources], None, f"{name}-{namespace}")
    for crd, resources in zip(crds, stale, strict=True):
        quiet = Writer(operation.cluster, dry_run=operation.writer.dry_run)
        in_parallel(partial(_rewrite, quiet, crd), resources)
        note = f"{counted(len(resources), 'resource')} stored as {storage_version(crd)}"
        if _retired(crd):
            despite_conflicts(partial(_forget_old_versions, operation.writer, crd, note))
        elif resources:
            operation.writer.record("configured", CRD, crd, note)
    return operation.stamp(Migration(name=name, namespace=namespace, engine=engine or "", crds=[c.name for c in crds]))


def _crds_of(snapshot: Snapshot, name: str, namespace: str, engine: str, now: float) -> list[Obj]:
    if "." in name and (found := snapshot.list(CRD, name=name)):
        return list(found)
    report = Search(name=name, namespace=namespace, engine=engine).one(snapshot, now)
    names = {each.object.name for each in report.components if each.object.kind == CRD.name}
    names |= {crd for user in engines(report.engine)[0].users_of(snapshot, report) for crd in user.crds}
    crds = [crd for each in sorted(names) for crd in must_list(snapshot, CRD, None, "Kubernetes", name=each)]
    if not crds:
        raise Error(f"we find no CRD of {name}", fix="Give the CRD's own name instead.")
    return crds


def _retired(crd: Obj) -> set[str]:
    return set(crd.texts("status.storedVersions")) - {storage_version(crd)}


def _managers(crd: Obj, resource: Obj) -> list[Obj]:
    return relabelled(
        resource.parts("metadata.managedFields"),
        f"{crd.text('spec.group')}/{storage_version(crd)}",
        schema_of(crd, storage_version(crd)) if converts_by_webhook(crd) else None,
        staying=set(served_versions(crd)) - _retired(crd),
    )


def _to_rewrite(snapshot: Snapshot, crd: Obj) -> list[Obj]:
    found = snapshot.read(Query(defined_kind(crd), with_managers=True))
    if found.gap:
        message = f"the resources of {crd.name} cannot all be read ({found.gap.value})"
        fix = snapshot.origin.plugin("op-status", f"crd/{crd.name}")
        raise Refused(CANNOT_CHECK.at(crd, message, evidence=found.error, advice="To see whether it works:", fix=fix))
    return [each for each in found if _retired(crd) or _managers(crd, each) != each.parts("metadata.managedFields")]


def _rewrite(writer: Writer, crd: Obj, resource: Obj) -> None:
    """Any patch makes the server store it anew. Entries of a version that is gone would fail every later apply."""
    kind, latest = defined_kind(crd), [resource]

    def patch() -> None:
        current = latest.pop() if latest else writer.cluster.get(kind, resource.name, resource.namespace)
        if current:
            writer.patch(kind, current, {"metadata": {"managedFields": _managers(crd, current) or [{}]}})

    try:
        despite_conflicts(patch)
    except ApiError as error:
        if error.status != 404:
            message = f"{resource.kind} {resource.name} cannot be rewritten: {error.message}"
            raise Error(message, fix="Its CRD keeps the old version. Remove the cause, and run this again.") from None


def _forget_old_versions(writer: Writer, crd: Obj, note: str) -> None:
    current = writer.cluster.get(CRD, crd.name)
    if (current.uid, current.at("metadata.generation")) != (crd.uid, crd.at("metadata.generation")):
        raise Error(f"CRD {crd.name} has changed meanwhile, so it keeps its stored versions", fix="Run this again.")
    writer.patch(CRD, current, {"status": {"storedVersions": [storage_version(crd)]}}, note, subresource="status")
