"""The checks and writes that an install has on every engine."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from typing import TypeVar

from kubectl_plugins.cluster.client import backoff
from kubectl_plugins.cluster.kinds import NAMESPACE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Listing, Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.errors import ApiError, InvalidRequest
from kubectl_plugins.plans.causes import CANNOT_CHECK, ENGINE_NOT_FOUND, MANAGED_ELSEWHERE, NAMESPACE_NOT_FOUND, Refused
from kubectl_plugins.plans.report import Finding, Ref
from kubectl_plugins.plans.requests import InstallRequest

T = TypeVar("T")
_MOST_CONFLICTS = 12  # controllers write to the same objects, several times a second while they work


def despite_conflicts(attempt: Callable[[], T]) -> T:
    """A conflict means that the checks saw a state that is gone, so they start again."""
    for _, pause in zip(range(_MOST_CONFLICTS), backoff(0.5), strict=False):
        try:
            return attempt()
        except ApiError as error:
            if error.status != 409:
                raise
        time.sleep(pause)
    return attempt()


def is_object_name(name: str) -> bool:
    return len(name) <= 253 and all(re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", part) for part in name.split("."))


def check_namespace_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?", name):
        fix = "A namespace's name has up to 63 lower-case letters, digits and dashes."
        raise InvalidRequest(f'"{name}" cannot be the name of a namespace', fix=fix)


def must_list(snapshot: Snapshot, kind: Kind, namespace: str | None, engine_title: str) -> Listing:
    """Refuses to go on without one of an engine's own kinds."""
    listing, context = snapshot.list(kind, namespace), snapshot.origin.context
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


def must_create_namespace(snapshot: Snapshot, request: InstallRequest) -> bool:
    """Refuses a namespace that is going away, or is absent and wasn't asked for."""
    found = snapshot.list(NAMESPACE, name=request.namespace, metadata_only=True)
    subject = Ref("Namespace", request.namespace)
    if found.first.deleting:
        message = f"namespace {request.namespace} is being deleted"
        raise Refused(NAMESPACE_NOT_FOUND.at(subject, message, advice="Wait until it is gone, or choose another."))
    if found.absent and not request.create_namespace:
        message = f"namespace {request.namespace} does not exist"
        fix = snapshot.origin.kubectl("create", "namespace", request.namespace)
        raise Refused(NAMESPACE_NOT_FOUND.at(subject, message, advice="Add --create-namespace, or run:", fix=fix))
    return found.absent


def create_namespace(writer: Writer, name: str) -> None:
    writer.create(NAMESPACE, {"metadata": {"name": name}})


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
