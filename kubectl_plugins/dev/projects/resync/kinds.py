"""One watched kind in the cluster: its resources, and what preserveStatus saves on them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.dev.projects.resync.deciding import CODE_DIGEST, GENERATION
from kubectl_plugins.dev.projects.watches import Watch
from kubectl_plugins.dev.takeover.copies import split_namespaces
from kubectl_plugins.support.errors import ApiError, Error

_SCHEMA_FIX = (
    f"Give its status x-kubernetes-preserve-unknown-fields: true, or the properties {GENERATION} (integer) "
    f"and {CODE_DIGEST} (string), and give the CRD a status subresource."
)


@dataclass
class WatchedKind:
    cluster: Cluster
    watch: Watch
    code: str
    namespaces: list[str]
    kind: Kind | None  # None if the server doesn't serve it
    preserves: bool = False

    def resources(self) -> list[Obj] | None:
        """The metadata of those that the operator will see, or None if we can't tell."""
        if not self.kind:
            return None
        labels = Selector.from_object(self.watch.entry.part("selector"))
        scopes: list[str | None] = [*self.namespaces] if self.namespaces and self.kind.namespaced else [None]
        found: list[Obj] = []
        try:
            for scope in scopes:
                query = Query(self.kind, scope, labels=labels, metadata_only=True, with_managers=True)
                found += self.cluster.list(query)[0]
        except Error:
            return None
        return found

    def withdraw(self, resource: Obj) -> None:
        """Before a run, so that one that is interrupted is never taken for a success."""
        if self.preserves:
            self._patch_status(
                resource, {GENERATION: None, CODE_DIGEST: resource.text(f"status.{CODE_DIGEST}") or self.code}
            )

    def save(self, resource: Obj) -> None:
        if self.preserves:
            self._patch_status(resource, {GENERATION: resource.at("metadata.generation"), CODE_DIGEST: self.code})

    def _patch_status(self, resource: Obj, status: dict[str, Any]) -> None:
        assert self.kind
        path = f"{self.kind.path(resource.namespace, resource.name)}/status"
        try:
            # With its uid, so that nothing is ever saved on a later resource of the same name.
            stored = self.cluster.request("PATCH", path, body={"metadata": {"uid": resource.uid}, "status": status})
        except ApiError as error:
            if self.cluster.get(self.kind, resource.name, resource.namespace).uid != resource.uid:
                return
            raise Error(f"preserveStatus cannot write the status of a {self.kind.name}: {error.message}") from None
        if not contains(stored.get("status"), status):
            raise Error(_pruned(self.kind), fix=_SCHEMA_FIX)


def watched_kind(
    cluster: Cluster,
    watch: Watch,
    kind: Kind | None,
    code: str,
    environment: Mapping[str, str],
    warn: Callable[[str, str], object],
) -> WatchedKind:
    preserves = bool(watch.entry.get("preserveStatus")) and kind is not None
    if preserves and kind and not _can_preserve(cluster, kind):
        warn(_pruned(kind), _SCHEMA_FIX)
        preserves = False
    return WatchedKind(cluster, watch, code, split_namespaces(environment["WATCH_NAMESPACE"]), kind, preserves)


def latest_of(resources: list[Obj]) -> str:
    """The uid of the most recently changed. Times are whole seconds, so the order of writes settles a tie."""

    def changed(resource: Obj) -> tuple[str, int, str]:
        edits = [entry.text("time") for entry in resource.parts("metadata.managedFields") if _is_an_edit(entry)]
        version = resource.resource_version
        return max([resource.text("metadata.creationTimestamp"), *edits]), len(version), version

    return max((resource for resource in resources if not resource.deleting), key=changed, default=Obj()).uid


def _is_an_edit(managed: Obj) -> bool:
    return not managed.get("subresource") and managed.get("manager") != "ansible-operator"  # which adds finalizers


def keeps_saved_fields(version: Obj) -> bool:
    """Whether this version of a CRD stores what preserveStatus writes, and without raising the generation."""
    schema = version.part("schema.openAPIV3Schema")
    status = schema.part("properties.status") if schema.at("properties.status") is not None else schema
    is_open = status.get("x-kubernetes-preserve-unknown-fields") is True
    declared = {key: status.text(f"properties.{key}.type") for key in (GENERATION, CODE_DIGEST)}
    undeclared = [""] if is_open else []
    generation_fits = declared[GENERATION] in ("integer", "number", *undeclared)
    digest_fits = declared[CODE_DIGEST] in ("string", *undeclared)
    return generation_fits and digest_fits and version.at("subresources.status") is not None


def _can_preserve(cluster: Cluster, kind: Kind) -> bool:
    try:
        crd = cluster.get(CRD, kind.resource)
    except ApiError:
        return True  # we may not read it; the first write will show
    served = kind.api_version.rpartition("/")[2]
    used = [
        version for version in crd.parts("spec.versions") if version.get("name") == served or version.get("storage")
    ]
    return bool(used) and all(map(keeps_saved_fields, used))


def _pruned(kind: Kind) -> str:
    return f"preserveStatus has no effect on {kind.resource}: the cluster would prune what it saves in status"
