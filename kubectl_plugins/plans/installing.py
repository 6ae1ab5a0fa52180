"""The checks and writes that an install has on every engine."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.errors import InvalidRequest
from kubectl_plugins.plans.causes import MANAGED_ELSEWHERE, NAMESPACE_NOT_FOUND, Refused
from kubectl_plugins.plans.report import Finding, Ref
from kubectl_plugins.plans.requests import InstallRequest


def check_namespace_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?", name):
        fix = "A namespace's name has up to 63 lower-case letters, digits and dashes."
        raise InvalidRequest(f'"{name}" cannot be the name of a namespace', fix=fix)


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
