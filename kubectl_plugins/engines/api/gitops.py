"""Refuses a write that Flux or Argo CD would undo, and says how to make it through Git. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.gitops_kinds import APPLICATION, HELM_RELEASE, KUSTOMIZATION, OF_FLUX_OPERATOR
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.gitops.codes import OWNER_WOULD_UNDO
from kubectl_plugins.health.gitops.commands import pause
from kubectl_plugins.health.gitops.places import described, where_it_is_defined, where_to_edit
from kubectl_plugins.model.codes import MANAGED_ELSEWHERE, Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.ownership.gitops import Owner, Undo, owners_of

_TO_KEEP_CRDS = {
    HELM_RELEASE: "helm.sh/resource-policy: keep, through the chart's values",
    KUSTOMIZATION: "kustomize.toolkit.fluxcd.io/prune: disabled",
    **dict.fromkeys(OF_FLUX_OPERATOR, "fluxcd.controlplane.io/prune: disabled"),
    APPLICATION: "argocd.argoproj.io/sync-options: Prune=false,Delete=false",
}


def check_owners(
    snapshot: Snapshot,
    objects: Iterable[Obj],
    *,
    force: bool,
    removing: bool = False,
    by_helm: bool = False,
    force_would_help: bool = True,
) -> list[Finding]:
    """`objects` are the live ones that would change. Returns a warning for each owner that doesn't stop it."""
    strongest: dict[Ref, tuple[Undo, Obj, list[Owner]]] = {}
    for item in objects:
        if (chain := owners_of(snapshot, item)) and chain[0].kind in _TO_KEEP_CRDS:
            undo = chain[0].undoes(item, by_helm=by_helm)
            if chain[0].ref not in strongest or undo > strongest[chain[0].ref][0]:
                strongest[chain[0].ref] = undo, item, chain
    warnings = []
    for undo, item, chain in strongest.values():
        owner, through_git = chain[0], _through_git(snapshot, chain, removing=removing)
        what = f"{owner.title} manages {item.kind} {item.name}"
        if undo is Undo.SOON and not force:
            finding = OWNER_WOULD_UNDO.at(item, f"{what}, and would undo this", advice=through_git)
            if force_would_help:
                advice = f"{through_git} Or add --force, after you pause it{_and_those_above(chain)}:"
                finding = replace(finding, advice=advice, fix=pause(snapshot.origin, owner))
            raise Refused(finding)
        if undo is Undo.PERHAPS:
            what = (
                f"{item.kind} {item.name} has the mark of {owner.tool}'s {owner.title}, which may be in another cluster"
            )
        when = {
            Undo.PERHAPS: "may undo this",
            Undo.LATER: "undoes this when it next applies",
            Undo.SOON: "will undo this",
        }
        warnings.append(MANAGED_ELSEWHERE.at(item, f"{what}, and {when[undo]}", advice=through_git))
    return warnings


def _through_git(snapshot: Snapshot, chain: Sequence[Owner], *, removing: bool) -> str:
    owner = chain[0]
    if not removing:
        return f"Make the change in {where_to_edit(snapshot, chain)}."
    removal = f"Remove {owner.title}{where_it_is_defined(snapshot, chain)}."
    if owner.kind == KUSTOMIZATION or owner.object.text("spec.source.path"):
        removal = f"Remove it from {described(snapshot, owner).where or f'the source of {owner.title}'}."
    elif owner.kind in OF_FLUX_OPERATOR:
        removal = f"Remove it from {where_to_edit(snapshot, chain)}."
    return (
        f"{removal} Pruning a CRD deletes all of its resources, with no backup. "
        f"So first give its CRDs the annotation {_TO_KEEP_CRDS[owner.kind]}, and let that be applied."
    )


def _and_those_above(chain: Sequence[Owner]) -> str:
    """Flux leaves the pause alone, and Argo CD doesn't."""
    above = [owner.title for owner in chain[1:] if owner.kind.group == APPLICATION.group]
    return f", and {' and '.join(above)}, which would resume it" if above else ""
