"""Where the files of an owner are."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.gitops_kinds import APPLICATION, APPLICATION_SET, HELM_RELEASE, OF_FLUX_OPERATOR
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.report import ManagedBy
from kubectl_plugins.ownership.gitops import Owner, source_of
from kubectl_plugins.support.masking import without_credentials


def described(snapshot: Snapshot, owner: Owner) -> ManagedBy:
    item = owner.object
    if owner.kind == APPLICATION:
        source = _main_source(item)
        repository, path = source.text("repoURL"), source.text("path") or source.text("chart")
        synced = next(iter(reversed(item.parts("status.history"))), Obj())
        revision = synced.text("revision") or ", ".join(synced.texts("revisions"))
    else:
        found = source_of(snapshot, item)
        repository = found.object.text("spec.url") if found else ""
        path = item.text("spec.path") or item.text("spec.chart.spec.chart")
        revision = applied_revision(item)
    return ManagedBy(owner.ref, owner.tool, owner.is_confirmed, without_credentials(repository), path, revision)


def chain_described(snapshot: Snapshot, chain: Sequence[Owner]) -> tuple[ManagedBy, ...]:
    """With the source of the last one at its end."""
    source = source_of(snapshot, chain[-1].object) if chain else None
    links = [described(snapshot, owner) for owner in chain]
    if source:
        url, revision = (
            without_credentials(source.object.text("spec.url")),
            source.object.text("status.artifact.revision"),
        )
        links.append(ManagedBy(source.ref, source.tool, source.is_confirmed, url, revision=revision))
    return tuple(links)


def applied_revision(owner: Obj) -> str:
    deployed = (entry for entry in owner.parts("status.history") if entry.get("status") == "deployed")
    return next(deployed, Obj()).text("chartVersion") or owner.text("status.lastAppliedRevision")


def where_to_edit(snapshot: Snapshot, chain: Sequence[Owner]) -> str:
    """For what the first owner applies. A chart is changed through its values, which are a part of the owner."""
    owner = chain[0]
    if owner.kind in OF_FLUX_OPERATOR:
        return f"the spec of {owner.title}{where_it_is_defined(snapshot, chain)}"
    if owner.kind == HELM_RELEASE or _main_source(owner.object).text("chart"):
        return f"the values of {owner.title}{where_it_is_defined(snapshot, chain)}"
    return described(snapshot, owner).where or f"the source of {owner.title}"


def where_it_is_defined(snapshot: Snapshot, chain: Sequence[Owner]) -> str:
    """Empty, or a clause to follow the title of the first owner."""
    if len(chain) < 2 or not chain[1].is_confirmed:
        return ""
    if chain[1].kind == APPLICATION_SET:
        return f", which {chain[1].title} generates"
    return f", which is in {where_to_edit(snapshot, chain[1:])}"


def _main_source(application: Obj) -> Obj:
    sources = [source for source in application.parts("spec.sources") if source.get("path") or source.get("chart")]
    return sources[0] if sources else application.part("spec.source")
