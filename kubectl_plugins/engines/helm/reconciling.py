"""Whether a fix may have Flux resume or try again. Pure."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE, KUSTOMIZATION, SOURCES, applying_kind
from kubectl_plugins.cluster.helm_records import number_of
from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.resource_types import served_types
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import KEEP, history, upgraded_from
from kubectl_plugins.engines.helm.applied import applied_at_risk
from kubectl_plugins.engines.helm.effects import dropped, updated
from kubectl_plugins.engines.helm.record import objects_in, read_whole
from kubectl_plugins.engines.helm.updates import ReleaseObjects
from kubectl_plugins.model.effects import AtRisk, Effect
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.ownership.gitops import (
    inputs_of,
    is_for_this_cluster,
    read,
    release_name,
    storage_namespace,
)
from kubectl_plugins.safety.consequences import volume_of
from kubectl_plugins.safety.data import (
    goes_with_its_claim,
)
from kubectl_plugins.safety.gate import unless_it_loses_data
from kubectl_plugins.safety.sight import Sight
from kubectl_plugins.support.versions import is_same, parse_version

_READ_SOURCES = (HELM_RELEASE, KUSTOMIZATION)


def unless_reconciling_loses_data(
    snapshot: Snapshot, finding: Finding, kind: Kind, ref: Ref, *, is_edited: bool
) -> Finding:
    """`finding` has a fix that resumes that owner or source, has it try again, or edits it."""
    owners = [*read(snapshot, kind, ref)]
    if kind.name in SOURCES:
        readers = (each for each in served_types(snapshot) if applying_kind(each.group, each.name) in _READ_SOURCES)
        owners = [owner for reader in readers for owner in snapshot.list(reader) if ref in inputs_of(snapshot, owner)]
    instead = (
        f"Don't have {kind.name} {ref.namespace}/{ref.name} applied as it is, since {{loss}}. "
        f"Put that in its values first, or apply it with op-install -f, which protects it. "
        f"What its chart lacks stays if it has the annotation {KEEP}=keep."
    )
    if is_edited:
        instead = f"{finding.advice} apply that change with op-install -f. Otherwise {{loss}}."
    effects_of = applied_at_risk if is_edited else _of_reconciling
    effects = [effect for owner in owners for effect in effects_of(snapshot, owner)]
    return unless_it_loses_data(snapshot, finding, effects, instead)


def _of_reconciling(snapshot: Snapshot, owner: Obj) -> Iterator[Effect]:
    """What it has yet to try puts all at risk. Its source may have moved on in any case, so its volumes always are."""
    at_risk = applied_at_risk(snapshot, owner)
    if owner.kind == HELM_RELEASE.name and is_for_this_cluster(owner):
        yield from at_risk if _has_changed(snapshot, owner) else _of_last_attempt(snapshot, owner)
    for risk in at_risk:
        if isinstance(risk, AtRisk) and risk.may_go and risk.kind == VOLUME_CLAIM:
            volume = volume_of(Sight(snapshot, everywhere=False), risk.object)
            yield from [AtRisk(VOLUME, volume, may_go=True)] if goes_with_its_claim(volume) else ()


def _has_changed(snapshot: Snapshot, helm_release: Obj) -> bool:
    """Since its last attempt. One write may have suspended it, and changed its version or values too."""
    status, version = helm_release.part("status"), helm_release.text("spec.chart.spec.version")
    if not (attempted := status.text("lastAttemptedRevision")):
        return False
    writes = helm_release.number("metadata.generation") - status.number("lastAttemptedGeneration", sys.maxsize)
    if writes > bool(helm_release.at("spec.suspend")) or (parse_version(version) and not is_same(version, attempted)):
        return True
    last = max((each.time("lastDeployed") or 0.0 for each in status.parts("history")), default=0.0)
    values = (
        entry
        for ref in inputs_of(snapshot, helm_release)
        for kind in (SECRET, CONFIG_MAP)
        if kind.name == ref.kind
        for item in snapshot.list(kind, ref.namespace, name=ref.name, with_managers=True, metadata_only=True)
        for entry in item.parts("metadata.managedFields")
    )
    return any(0 < last < (entry.time("time") or 0.0) for entry in values) or _has_new_values(snapshot, helm_release)


def _has_new_values(snapshot: Snapshot, helm_release: Obj) -> bool:
    attempt = _last_attempt(snapshot, helm_release)[1]
    inline, stored = helm_release.part("spec.values"), attempt.part("config")
    return bool(attempt) and not (contains(stored, inline) if helm_release.at("spec.valuesFrom") else stored == inline)


def _last_attempt(snapshot: Snapshot, helm_release: Obj) -> tuple[Obj, Obj]:
    """The record that an upgrade would start from, and that of the attempt. Each is empty if it cannot be had."""
    release, storage = release_name(helm_release), storage_namespace(helm_release)
    digest, attempts = helm_release.text("status.lastAttemptedConfigDigest"), helm_release.parts("status.history")
    alike = [each for each in attempts if each.get("configDigest") == digest]
    alike.sort(key=lambda each: each.text("chartVersion") != helm_release.text("status.lastAttemptedRevision"))
    number = alike[0].number("version") if alike else 0
    stored = history(snapshot, storage, release.name)
    revisions = upgraded_from(stored, release.name), next((each for each in stored if number_of(each) == number), Obj())
    if not all(revisions):
        return Obj(), Obj()
    present, wanted = (read_whole(snapshot, storage, release.name, revision).first for revision in revisions)
    return present, wanted


def _of_last_attempt(snapshot: Snapshot, helm_release: Obj) -> list[Effect]:
    """That may have failed and been rolled back, or someone may have upgraded the release by hand since."""
    release, (present, wanted) = release_name(helm_release), _last_attempt(snapshot, helm_release)
    old, new = (objects_in(record.text("manifest"), "the release") for record in (present, wanted))
    if not wanted:
        return []
    forth, back = (ReleaseObjects(*pair, release.namespace, is_server_side=False) for pair in ((old, new), (new, old)))
    remediation = helm_release.part("spec.upgrade.remediation")
    may_roll_back = remediation.number("retries") or remediation.get("remediateLastFailure")
    rollback = dropped(snapshot, release, back) if may_roll_back else []
    return [*dropped(snapshot, release, forth), *updated(snapshot, release, forth), *rollback]
