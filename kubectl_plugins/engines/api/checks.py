"""Checks that come before a write on every engine. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.codes import CANNOT_CHECK, ENGINE_NOT_FOUND, MANAGED_ELSEWHERE, Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.ownership.marks import managing_tool


def must_list(
    snapshot: Snapshot,
    kind: Kind,
    namespace: str | None,
    engine_title: str,
    *,
    name: str | None = None,
    with_managers: bool = False,
) -> Listing:
    """Refuses to go on without one of an engine's own kinds."""
    listing = snapshot.list(kind, namespace, name=name, with_managers=with_managers)
    context = snapshot.origin.context
    if listing.gap is Gap.NOT_SERVED:
        message = f"{engine_title} is not installed in context {context}: it serves no {kind.name}s"
        advice = f"Check that this is the cluster you mean, and install {engine_title} there."
        raise Refused(ENGINE_NOT_FOUND.at(Ref("Context", context), message, advice=advice))
    if listing.gap:
        message = f"{kind.name}s cannot be listed ({listing.gap.value})"
        fix = snapshot.origin.kubectl("get", kind.resource, namespace=namespace or "")
        subject = Ref(kind.name, "", namespace or "")
        raise Refused(CANNOT_CHECK.at(subject, message, advice="This has to work first:", fix=fix))
    return listing


def managed_elsewhere(subject: Obj) -> Finding | None:
    if tool := managing_tool(subject):
        message = f"{tool} manages {subject.kind} {subject.name}, and may undo a change made here"
        return MANAGED_ELSEWHERE.at(subject, message, advice="Make the change in its source too.")
    return None
