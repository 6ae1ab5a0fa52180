"""op-install --migrate-stored-versions: store every resource in its CRD's storage version."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import (
    converts_by_webhook,
    defined_kind,
    schema_of,
    served_versions,
    storage_version,
)
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.managed_fields import relabelled
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_CHECK, FIELDS_DROPPED, Refused
from kubectl_plugins.model.effects import AtRisk, Effect
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.plan import Edit, PlannedWrite, Step, Together
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.controllers import crds_of
from kubectl_plugins.support.errors import Error
from kubectl_plugins.upgrades.resources import lost_fields


@dataclass(frozen=True, kw_only=True)
class Migration(Change):
    """Ready once each CRD has only its storage version stored."""

    crds: Sequence[str]

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now)
        for name in self.crds:
            found = assessment.snapshot.list(CRD, name=name)
            if assessment.need(found, CRD.name):
                stored = found.first.texts("status.storedVersions")
                assessment.step(
                    found.first, State.PROGRESSING if _retired(found.first) else State.READY, listed(stored)
                )
        return assessment.report(self.name, self.namespace, self.engine)


def plan_migration(cluster: Cluster, name: str, namespace: str, engine: str) -> ChangePlan:
    """`name` is an operator's, or a CRD's. A CRD forgets a version only after all its resources were rewritten."""
    crds = gather(cluster, lambda snapshot: _crds_of(snapshot, name, namespace, engine, cluster.now()))
    stale = gather(cluster, lambda snapshot: [_to_rewrite(snapshot, crd) for crd in crds])
    steps: list[Step] = []
    at_risk: list[Effect] = []
    for crd, resources in zip(crds, stale, strict=True):
        steps += _steps_for(crd, resources)
        at_risk += (AtRisk(defined_kind(crd), resource) for resource in resources)
    migration = Migration(name=name, namespace=namespace, engine=engine, crds=[crd.name for crd in crds])
    return ChangePlan(steps=steps, effects=at_risk, label=f"{name}-{namespace}", change=lambda _: migration)


def _crds_of(snapshot: Snapshot, name: str, namespace: str, engine: str, now: float) -> list[Obj]:
    if "." in name and (found := snapshot.list(CRD, name=name)):
        return list(found)
    report = Search(name=name, namespace=namespace, engine=engine).one(snapshot, now)
    names = crds_of(snapshot, engines(report.engine)[0], report)
    crds = [crd for crd_name in sorted(names) for crd in must_list(snapshot, CRD, None, "Kubernetes", name=crd_name)]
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
    if not converts_by_webhook(crd):
        for version in sorted(_retired(crd) & set(served_versions(crd))):
            _check_nothing_is_pruned(snapshot, crd, version)
    return [item for item in found if _retired(crd) or _managers(crd, item) != item.parts("metadata.managedFields")]


def _check_nothing_is_pruned(snapshot: Snapshot, crd: Obj, version: str) -> None:
    """With no webhook, a resource is only relabelled, and loses what the storage version has no field for."""
    storage, kind = storage_version(crd), defined_kind(crd)
    schema = schema_of(crd, storage)
    old = must_list(snapshot, kind._replace(api_version=f"{kind.group}/{version}"), None, kind.group)
    losses = {
        f"{item.namespace}/{item.name}".lstrip("/"): paths
        for item in old
        if (paths := lost_fields(item, crd, [schema]))
    }
    if losses:
        fields = listed(sorted(set().union(*losses.values())), 4)
        message = f"{storage} of CRD {crd.name} lacks {fields}, so storing {listed(losses, 4)} in it would erase those"
        advice = "Save those values and remove them, or give the CRD a conversion webhook. To see them:"
        fix = snapshot.origin.kubectl("get", f"{kind.plural}.{version}.{kind.group}", "-A", "-o", "yaml")
        raise Refused(FIELDS_DROPPED.at(crd, message, advice=advice, fix=fix))


def _steps_for(crd: Obj, resources: list[Obj]) -> Iterator[Step]:
    kind, outcome = defined_kind(crd), "Its CRD keeps the old version."
    yield Together([Edit(kind, item, partial(_rewritten, crd), if_refused=outcome) for item in resources], quiet=True)
    note = f"{counted(len(resources), 'resource')} stored as {storage_version(crd)}"
    if _retired(crd):
        yield Edit(CRD, crd, partial(_without_old_versions, crd), note, subresource="status")
    elif resources:
        yield _Mention(crd, note)


def _rewritten(crd: Obj, resource: Obj) -> dict[str, Any]:
    """Any patch makes the server store it anew. Entries of a version that is gone would fail every later apply."""
    return {"metadata": {"managedFields": _managers(crd, resource) or [{}]}}


def _without_old_versions(planned: Obj, current: Obj) -> dict[str, Any]:
    if current.at("metadata.generation") != planned.at("metadata.generation"):
        raise Error(f"CRD {planned.name} has changed meanwhile, so it keeps its stored versions", fix="Run this again.")
    return {"status": {"storedVersions": [storage_version(planned)]}}


@dataclass(frozen=True, eq=False)
class _Mention(PlannedWrite):
    """Stands for the rewrites of its resources."""

    crd: Obj
    note: str

    @property
    def effects(self) -> Sequence[Effect]:
        return ()

    def apply(self, writer: Writer) -> Obj:
        return writer.record("configured", CRD, self.crd, self.note)
