"""Copied CSVs: where they are due, and which are left over."""

from __future__ import annotations

from collections.abc import Iterator

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap
from kubectl_plugins.engines.olm.csvs import (
    COPIED_FROM,
    TARGETS_ANNOTATION,
    copies,
    is_copy,
    originals,
    source_namespace,
)
from kubectl_plugins.engines.olm.groups.drift import (
    COPY_BLOCKED,
    COPY_MISSING,
    COPY_OUTDATED,
    COPY_STALE,
    Drift,
    self_mending,
)
from kubectl_plugins.engines.olm.groups.home import Home
from kubectl_plugins.engines.olm.groups.members import Member
from kubectl_plugins.engines.olm.groups.reports import Copy
from kubectl_plugins.engines.olm.kinds import CSV, OLM_CONFIG
from kubectl_plugins.engines.olm.targets import GLOBAL, annotated_targets
from kubectl_plugins.plans.causes import listed
from kubectl_plugins.plans.report import Ref


def copy_states(member: Member) -> dict[str, Copy]:
    """For each target but the member's own namespace."""
    home = member.home
    if not home.copied(CSV).seen:
        return dict.fromkeys(home.other_targets, Copy.UNKNOWN)
    found = home.copies.get(member.name, {})
    return {
        place: _state_of(found[place], member) if place in found else _why_absent(member, place)
        for place in home.other_targets
    }


def _state_of(copy: Obj, member: Member) -> Copy:
    if member.home.deep and (copy.get("spec"), copy.text("status.phase")) != (member.csv.get("spec"), member.phase):
        return Copy.OUTDATED
    return Copy.PRESENT


def _why_absent(member: Member, place: str) -> Copy:
    snapshot = member.home.snapshot
    if member.home.targets == GLOBAL:
        config = snapshot.list(OLM_CONFIG, name="cluster")
        if config.first.at("spec.features.disableCopiedCSVs") is True:
            return Copy.DISABLED
        if config.gap not in (None, Gap.NOT_SERVED):
            return Copy.UNKNOWN
    real, others = originals(snapshot, place), copies(snapshot, place)
    namesake = real.named(member.name) or others.named(member.name)
    if not namesake:
        return Copy.MISSING if real.seen else Copy.UNKNOWN
    is_ours = is_copy(namesake) and source_namespace(namesake) == member.home.namespace
    return Copy.PRESENT if is_ours else Copy.BLOCKED


def places_in(states: dict[str, Copy], wanted: Copy) -> list[str]:
    return [place for place, state in states.items() if state is wanted]


def copy_drift(member: Member) -> Iterator[Drift]:
    if not member.is_active:
        return
    home, csv, states = member.home, member.csv, copy_states(member)
    if places := places_in(states, Copy.MISSING):
        yield home.lagging(COPY_MISSING, csv, f"{csv.name} has no copy in {listed(places)}", member.alarm)
    if places := places_in(states, Copy.OUTDATED):
        message = f"the copy of {csv.name} in {listed(places)} differs from it"
        yield home.lagging(COPY_OUTDATED, csv, message, member.alarm)
    if places := places_in(states, Copy.BLOCKED):
        finding = COPY_BLOCKED.at(
            csv,
            f"{csv.name} cannot be copied to {listed(places)}, where another CSV has that name",
            advice="Keep one of the two installs, or change the targets. To see who acts there:",
            fix=home.origin.plugin("op-groups", "list", "--for-namespace", places[0]),
        )
        yield Drift(finding)


def is_left_over(home: Home, owner: str, place: str) -> bool:
    """Whether something that was copied for a CSV has no business in `place`.

    As in OLM, the source's annotation must exclude it too: until then the operator still works there.
    """
    if home.is_terminating(place) or not home.members.seen:
        return False
    source = home.members.named(owner)
    if not source:
        return True
    return home.is_current and not home.covers(place) and home.agrees(annotated_targets(source.annotations))


def is_proven_copy(csv: Obj) -> bool:
    """Each of OLM's marks has to agree. One alone may be an accident, such as a copy saved and applied elsewhere."""
    source = csv.labels.get(COPIED_FROM)
    return (
        source not in (None, "", csv.namespace)
        and csv.annotations.get("olm.operatorNamespace") == source
        and TARGETS_ANNOTATION not in csv.annotations
        and not csv.at("metadata.finalizers")
    )


def stale_copies(home: Home, name: str) -> list[Obj]:
    return [
        copy
        for place, copy in sorted(home.copies.get(name, {}).items())
        if not copy.deleting and (place == home.namespace or is_left_over(home, name, place))
    ]


def stale_copy_drift(home: Home) -> Iterator[Drift]:
    for name in sorted(home.copies):
        if not (stale := stale_copies(home, name)):
            continue
        why = "which it no longer targets" if home.members.named(name) else f"though it is gone from {home.namespace}"
        message = f"{name} still has a copy in {listed(copy.namespace for copy in stale)}, {why}"
        proven = tuple(filter(is_proven_copy, stale))
        advice, fix = ("To delete them now:", home.command("repair")) if proven else ("", "")
        finding = COPY_STALE.at(Ref(CSV.name, name, stale[0].namespace), message, advice=advice, fix=fix)
        yield Drift(self_mending(finding), delete=proven)
