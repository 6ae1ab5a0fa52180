"""Checks that come before a write on every engine. Pure."""

from __future__ import annotations

from collections.abc import Collection

from kubectl_plugins.cluster.crds import storage_version
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Gap, Listing, Snapshot
from kubectl_plugins.model.codes import CANNOT_CHECK, ENGINE_NOT_FOUND, MANAGED_ELSEWHERE, Refused
from kubectl_plugins.model.report import Finding, Ref


def must_list(
    snapshot: Snapshot, kind: Kind, namespace: str | None, engine_title: str, *, name: str | None = None
) -> Listing:
    """Refuses to go on without one of an engine's own kinds."""
    listing, context = snapshot.list(kind, namespace, name=name), snapshot.origin.context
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
    """A warning if a tool that would undo our change owns the object."""
    marks = subject.labels | subject.annotations
    owners = {
        "Argo CD": any(key in marks for key in ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance")),
        "Flux": any(key.endswith(".toolkit.fluxcd.io/name") for key in marks),
        "Helm": "meta.helm.sh/release-name" in marks or marks.get("app.kubernetes.io/managed-by") == "Helm",
        "Argo CD or a tool like it": "app.kubernetes.io/instance" in marks,  # its tracking label before 3.0
    }
    if owner := next((name for name, owns in owners.items() if owns), None):
        message = f"{owner} manages {subject.kind} {subject.name}, and may undo a change made here"
        return MANAGED_ELSEWHERE.at(subject, message, advice="Make the change in its source too.")
    return None


def stored_version_cure(
    origin: Origin, crd: Obj, dropped: Collection[str], owner: str, namespace: str
) -> tuple[str, str]:
    """Advice, and a command if there can be one. `owner` is the CRD's operator, if that is installed."""
    storage = storage_version(crd)
    if storage in dropped:
        return f"The CRD still stores {storage}. It takes a release in between, which stores the new version", ""
    fix = origin.plugin("op-install", owner or crd.name, "--migrate-stored-versions", namespace=namespace)
    return f"Store its resources as {storage or 'the storage version'}", fix
