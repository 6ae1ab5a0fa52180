"""A fix is pasted with no gate before it, so it passes the gate before it is shown. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import OLM_GROUPS, WORKLOADS, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.effects import AtRisk, Deletion, FixEffects
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.safety.commands import deletions_by, labelled_by
from kubectl_plugins.support.quoting import NO_COMMAND


def gated(snapshot: Snapshot, finding: Finding) -> Finding:
    """The effects are those that it states, or else what its command deletes or labels."""
    stated = finding.facts if isinstance(finding.facts, FixEffects) else None
    deletions = [] if stated else deletions_by(snapshot, finding.fix)
    updates = [] if stated else labelled_by(snapshot, finding.fix)
    if not (stated or deletions or updates):
        return finding
    from kubectl_plugins.safety.gate import unless_it_loses_data

    if stated:
        return unless_it_loses_data(snapshot, finding, stated.effects, stated.instead)
    if updates:
        instead = "Change that selector. With the labels that it asks for, {loss}. op-install -f would save that first."
        return unless_it_loses_data(snapshot, finding, updates, instead, is_slight=True)
    names = listed(map(_title, deletions), 3)
    instead = f"The fix is to delete {names}, but {{loss}}. Save or detach that first."
    return unless_it_loses_data(snapshot, finding, deletions, instead, is_slight=all(map(_is_slight, deletions)))


def unless_it_overwrites(snapshot: Snapshot, finding: Finding, kind: Kind, resource: Obj) -> Finding:
    """A resource that is put right goes on to write its outputs, and so do those that have waited for it."""
    if not any(command.words[1] == "patch" for command in snapshot.origin.read(finding.fix) if command.words[1:]):
        return finding
    from kubectl_plugins.safety.reactions import foreign_outputs, of_their_users
    from kubectl_plugins.safety.sight import Sight

    of_users = of_their_users(Sight(snapshot, everywhere=False), kind.group, [resource])
    if not (names := listed(dict.fromkeys(map(_title, [*foreign_outputs(snapshot, kind, resource), *of_users])))):
        return finding
    advice = (
        f"{finding.advice} apply that change with op-install -f. It saves {names}, which the operator will overwrite."
    )
    return replace(finding, advice=advice, fix=NO_COMMAND)


def _title(effect: AtRisk | Deletion) -> str:
    return f"{effect.kind.name} {effect.object.name}"


def _is_slight(deletion: Deletion) -> bool:
    """Such as a Pod, a lock or a role, as against what runs an application."""
    return deletion.kind not in WORKLOADS and (is_built_in(deletion.kind.group) or deletion.kind.group in OLM_GROUPS)
