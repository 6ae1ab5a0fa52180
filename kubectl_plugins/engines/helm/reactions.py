"""What Flux or Argo CD does about a write to one of its objects, or to what those read."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.gitops_kinds import APPLICATION, HELM_RELEASE, KUSTOMIZATION, SOURCES
from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_types
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.effects import Deletion, Effect, unseen_in, written
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.gitops import inputs_of
from kubectl_plugins.safety.data import is_custom
from kubectl_plugins.safety.exposure import texts_in
from kubectl_plugins.safety.reactions import at_risk_from
from kubectl_plugins.safety.sight import Sight

_OF_FLUX = {HELM_RELEASE.resource, KUSTOMIZATION.resource}
_OWNERS = {*_OF_FLUX, APPLICATION.resource}
_SOURCES = {kind.resource for kind in SOURCES.values()}
_VALUES = (SECRET, CONFIG_MAP)
_OF_VALUES = (SECRET.name, CONFIG_MAP.name)


def preview_owners(cluster: Cluster, effects: Sequence[Effect]) -> tuple[list[Diff], list[Effect]]:
    """A diff for each HelmRelease that those effects set off, and what the other owners may then delete."""
    given = _changed(effects)
    owners, at_risk = gather(cluster, lambda snapshot: _set_off(snapshot, effects, given))
    if not owners:
        return [], at_risk
    from kubectl_plugins.engines.helm.install.flux import diff_helm_release

    diffs = []
    for live, wanted in owners:
        if wanted.kind == HELM_RELEASE.name:
            diffs.append(diff_helm_release(cluster, live, Obj(wanted, status={}), given))
        else:
            at_risk += gather(cluster, partial(_at_risk_without_preview, live=live, wanted=wanted))
    return diffs, at_risk


def _changed(effects: Sequence[Effect]) -> dict[Ref, Obj]:
    """The owners, sources and values, each as it will be."""
    states = [(kind, after, after) for kind, before, after in written(effects) if _matters(kind, before, after)]
    states += (
        (gone.kind, gone.object, Obj()) for gone in effects if isinstance(gone, Deletion) and gone.kind in _VALUES
    )
    return {Ref(kind.name, item.name, item.namespace): state for kind, item, state in states}


def _matters(kind: Kind, before: Obj, after: Obj) -> bool:
    if kind in _VALUES:
        return any(before.get(key) != after.get(key) for key in ("data", "stringData"))
    if kind.resource not in _OWNERS | _SOURCES:
        return False
    if after.at("spec.suspend"):
        return before.part("spec") | {"suspend": True} != after.part("spec")
    # A longer timeout, or an annotation, has it try again what had stalled.
    return before.part("spec") != after.part("spec") or restorable(before).annotations != restorable(after).annotations


def _set_off(
    snapshot: Snapshot, effects: Sequence[Effect], given: Mapping[Ref, Obj]
) -> tuple[list[tuple[Obj, Obj]], list[Effect]]:
    """Each owner that then acts, or will once it is resumed, as it is and as it will be. And where none can be seen."""
    of_others = [each for each in effects if is_custom(each.kind) and each.kind.resource not in _OWNERS | _SOURCES]
    may_be_read = of_others or given
    readers = [kind for kind in served_types(snapshot) if kind.resource in _OF_FLUX] if may_be_read else []
    unsure = _left_to_operators(snapshot, of_others) - given.keys() if readers else set()
    changed = {*given, *(_sources_waiting_for(snapshot, {*given, *unsure}) if readers else ())}
    places = {"" if ref.kind in SOURCES else ref.namespace for ref in (*changed, *unsure)}
    listings = {(kind, place): snapshot.list(kind, place) for kind in readers for place in sorted(places)}
    at_risk: list[Effect] = [gap for where, found in listings.items() for gap in unseen_in(found, *where)]
    if any(ref.kind not in _OF_VALUES for ref in changed):  # others may depend on it, which a tenant cannot see
        listings |= {(kind, ""): snapshot.list(kind) for kind in readers}
    states = {Ref.to(owner): (owner, owner) for found in listings.values() for owner in found}
    states |= {Ref.to(after): (before, after) for kind, before, after in written(effects) if kind.resource in _OWNERS}
    going = {gone.object.uid for gone in effects if isinstance(gone, Deletion)}
    inputs = {
        ref: {ref, *inputs_of(snapshot, wanted)}
        for ref, (live, wanted) in states.items()
        if not (live.deleting or live.uid in going)
    }
    for ref in (ref for ref, reads in inputs.items() if reads & unsure):
        at_risk += _at_risk_without_preview(snapshot, *states[ref])
    set_off = {ref for ref, reads in inputs.items() if reads & changed}
    while more := {ref for ref in inputs.keys() - set_off if _awaited_by(states[ref][0]) & set_off}:
        set_off |= more
    return [states[ref] for ref in inputs if ref in set_off], at_risk


def _sources_waiting_for(snapshot: Snapshot, written: Collection[Ref]) -> Iterator[Ref]:
    """Such as for the Secret with its login."""
    secrets = [ref for ref in written if ref.kind == SECRET.name]
    for kind in (kind for kind in served_types(snapshot) if kind.resource in _SOURCES):
        for secret in secrets:
            failing = (each for each in snapshot.list(kind, secret.namespace) if not each.condition("Ready", "True"))
            yield from (Ref.to(source) for source in failing if secret.name in texts_in(source.get("spec")))


def _awaited_by(owner: Obj) -> set[Ref]:
    awaited = [] if owner.condition("Ready", "True") else owner.parts("spec.dependsOn")
    return {Ref(owner.kind, each.text("name"), each.text("namespace") or owner.namespace) for each in awaited}


def _left_to_operators(snapshot: Snapshot, effects: Sequence[Effect]) -> set[Ref]:
    """What an operator may then write anew or delete, such as the values that an ExternalSecret makes."""
    going = [gone.object for gone in effects if isinstance(gone, Deletion)]
    uids, places = {item.uid for item in going}, sorted({item.namespace for item in going})
    heads = (item for kind in _VALUES for place in places for item in snapshot.list(kind, place, metadata_only=True))
    risks = at_risk_from(Sight(snapshot, everywhere=False), effects)
    written_anew = (risk.object for risk in risks if risk.kind in _VALUES)
    return {*map(Ref.to, written_anew), *(Ref.to(item) for item in heads if item.owner_uids & uids)}


def _at_risk_without_preview(snapshot: Snapshot, live: Obj, wanted: Obj) -> list[Effect]:
    from kubectl_plugins.engines.helm.applied import applied_at_risk

    prunes = wanted.kind == HELM_RELEASE.name or wanted.at("spec.prune") or wanted.at("spec.syncPolicy.automated.prune")
    return applied_at_risk(snapshot, live) if live and prunes else []
