"""Copied CSVs: where they are due, and which are left over."""

from __future__ import annotations

from collections.abc import Iterator

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.api.csv import (
    COPIED_FROM,
    TARGETS_ANNOTATION,
    copies,
    is_copy,
    originals,
    source_namespace,
)
from kubectl_plugins.engines.olm.api.kinds import CSV, OLM_CONFIG
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, annotated_targets
from kubectl_plugins.engines.olm.groups.drift import (
    COPY_BLOCKED,
    COPY_MISSING,
    COPY_OUTDATED,
    COPY_STALE,
    Drift,
    retried_by_olm,
)
from kubectl_plugins.engines.olm.groups.members import Member
from kubectl_plugins.engines.olm.groups.reports import CopyState
from kubectl_plugins.engines.olm.groups.scope import GroupScope
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import NO_COMMAND


def copy_states(member: Member) -> dict[str, CopyState]:
    """For each target but the member's own namespace."""
    scope = member.scope
    if not scope.copied(CSV).seen:
        return dict.fromkeys(scope.other_targets, CopyState.UNKNOWN)
    found = scope.copies.get(member.name, {})
    return {
        place: _state_of(found[place], member) if place in found else _why_absent(member, place)
        for place in scope.other_targets
    }


def _state_of(copy: Obj, member: Member) -> CopyState:
    if member.scope.deep and (copy.get("spec"), copy.text("status.phase")) != (member.csv.get("spec"), member.phase):
        return CopyState.OUTDATED
    return CopyState.PRESENT


def _why_absent(member: Member, place: str) -> CopyState:
    snapshot = member.scope.snapshot
    if member.scope.targets == GLOBAL:
        config = snapshot.list(OLM_CONFIG, name="cluster")
        if config.first.at("spec.features.disableCopiedCSVs") is True:
            return CopyState.DISABLED
        if config.gap not in (None, Gap.NOT_SERVED):
            return CopyState.UNKNOWN
    real, others = originals(snapshot, place), copies(snapshot, place)
    namesake = real.named(member.name) or others.named(member.name)
    if not namesake:
        return CopyState.MISSING if real.seen else CopyState.UNKNOWN
    is_ours = is_copy(namesake) and source_namespace(namesake) == member.scope.namespace
    return CopyState.PRESENT if is_ours else CopyState.BLOCKED


def places_in(states: dict[str, CopyState], wanted: CopyState) -> list[str]:
    return [place for place, state in states.items() if state is wanted]


def copy_drift(member: Member) -> Iterator[Drift]:
    if not member.is_active:
        return
    scope, csv, states = member.scope, member.csv, copy_states(member)
    if places := places_in(states, CopyState.MISSING):
        yield scope.lagging(COPY_MISSING, csv, f"{csv.name} has no copy in {listed(places)}", member.to_reconcile)
    if places := places_in(states, CopyState.OUTDATED):
        message = f"the copy of {csv.name} in {listed(places)} differs from it"
        yield scope.lagging(COPY_OUTDATED, csv, message, member.to_reconcile)
    if places := places_in(states, CopyState.BLOCKED):
        finding = COPY_BLOCKED.at(
            csv,
            f"{csv.name} cannot be copied to {listed(places)}, where another CSV has that name",
            advice="Keep one of the two installs, or change the targets. To see who acts there:",
            fix=scope.origin.plugin("op-groups", "list", "--for-namespace", places[0]),
        )
        yield Drift(finding)


def is_left_over(scope: GroupScope, owner: str, place: str) -> bool:
    """Whether something that was copied for a CSV has no business in `place`.

    As in OLM, the source's annotation must exclude it too: until then the operator still works there.
    """
    if scope.is_terminating(place) or not scope.members.seen:
        return False
    source = scope.members.named(owner)
    if not source:
        return True
    return scope.is_current and not scope.covers(place) and scope.agrees(annotated_targets(source.annotations))


def is_proven_copy(csv: Obj) -> bool:
    """Each of OLM's marks has to agree. One alone may be an accident, such as a copy saved and applied elsewhere."""
    source = csv.labels.get(COPIED_FROM)
    return (
        source not in (None, "", csv.namespace)
        and csv.annotations.get("olm.operatorNamespace") == source
        and TARGETS_ANNOTATION not in csv.annotations
        and not csv.at("metadata.finalizers")
    )


def stale_copies(scope: GroupScope, name: str) -> list[Obj]:
    return [
        copy
        for place, copy in sorted(scope.copies.get(name, {}).items())
        if not copy.deleting and (place == scope.namespace or is_left_over(scope, name, place))
    ]


def stale_copy_drift(scope: GroupScope) -> Iterator[Drift]:
    for name in sorted(scope.copies):
        if not (stale := stale_copies(scope, name)):
            continue
        why = "which it no longer targets" if scope.members.named(name) else f"though it is gone from {scope.namespace}"
        message = f"{name} still has a copy in {listed(copy.namespace for copy in stale)}, {why}"
        proven = tuple(filter(is_proven_copy, stale))
        advice, fix = ("To delete them now:", scope.command("repair")) if proven else ("", NO_COMMAND)
        finding = COPY_STALE.at(Ref(CSV.name, name, stale[0].namespace), message, advice=advice, fix=fix)
        yield Drift(retried_by_olm(finding), delete=proven)
