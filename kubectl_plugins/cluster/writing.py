"""Every write goes through a Writer: it needs a permit, honours --dry-run, narrates, and survives a lost answer."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import NAMESPACE, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, contains
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.support.errors import ApiError

FIELD_MANAGER = "kubectl-op"
DryRun = Literal["none", "client", "server"]


@dataclass(frozen=True)
class Write:
    verb: str  # created, configured or deleted
    kind: Kind
    result: Obj
    note: str = ""

    @property
    def title(self) -> str:
        return f"{self.kind.name} {self.result.name}"

    def __str__(self) -> str:
        return f"{self.title} {self.verb}" + (f": {self.note}" if self.note else "")


class Permit(NamedTuple):
    """For one object. Only the gate gives these out."""

    is_deletion: bool
    resource: str
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: Kind, item: Obj, *, is_deletion: bool = False) -> Permit:
        return cls(is_deletion, kind.resource, item.namespace if kind.namespaced else "", item.name)


class NotCleared(AssertionError):
    """A bug of ours: a step tries a write that it has not stated as an effect."""


class Writer:
    """Each write is guarded by a name, a resourceVersion or a uid, so sending it twice can't apply it twice.

    A write that finds the cluster changed since it was read raises an ApiError of status 409: read again.
    """

    def __init__(
        self, cluster: Cluster, *, dry_run: DryRun = "none", on_write: Callable[[Write], object] | None = None
    ) -> None:
        self.cluster = cluster
        self.dry_run = dry_run
        self.writes: list[Write] = []
        self._on_write = on_write
        self._permits: Collection[Permit] = ()

    def cleared_for(self, permits: Collection[Permit], cluster: Cluster) -> Writer:
        """With the deadline of that cluster. Its writes count with ours."""
        writer = copy.copy(self)
        writer._permits, writer.cluster = permits, cluster
        return writer

    def require_permit(self, kind: Kind, item: Obj, *, is_deletion: bool = False) -> None:
        if self.dry_run == "none" and Permit.of(kind, item, is_deletion=is_deletion) not in self._permits:
            raise NotCleared(f"the gate has not cleared this write of {kind.name} {item.name}")

    def aside(self, dry_run: DryRun | None = None) -> Writer:
        """For writes that are neither counted nor narrated, such as a dry run before the real one."""
        return Writer(self.cluster, dry_run=dry_run or self.dry_run).cleared_for(self._permits, self.cluster)

    def create(self, kind: Kind, body: Mapping[str, Any], note: str = "") -> Obj:
        wanted = Obj({"apiVersion": kind.api_version, "kind": kind.name, **body})
        # A dry run never made the namespace, so the server can't try anything in it.
        imaginary = any(write.kind == NAMESPACE and write.result.name == wanted.namespace for write in self.writes)
        if self.dry_run == "client" or (self.dry_run == "server" and imaginary):
            return self.record("created", kind, wanted, note)
        stored = self._send("POST", kind.path(wanted.namespace), wanted, kind, wanted, wanted)
        return self.record("created", kind, stored, note)

    def patch(self, kind: Kind, current: Obj, patch: Mapping[str, Any], note: str = "", subresource: str = "") -> Obj:
        """Merge-patches `current`, provided that it is still as it was read."""
        if self.dry_run == "client":
            return self.record("configured", kind, Obj(apply_merge_patch(current, patch)), note)
        guarded = {**patch, "metadata": {**patch.get("metadata", {}), "resourceVersion": current.resource_version}}
        path = kind.path(current.namespace, current.name) + (subresource and f"/{subresource}")
        stored = self._send("PATCH", path, guarded, kind, current, patch)
        return self.record("configured", kind, stored, note)

    def replace(self, kind: Kind, whole: Obj, note: str = "") -> Obj:
        """Provided that it still has the resourceVersion of `whole`."""
        if self.dry_run != "client":
            whole = self._send("PUT", kind.path(whole.namespace, whole.name), whole, kind, whole, whole)
        return self.record("configured", kind, whole, note)

    def apply(self, kind: Kind, wanted: Obj, live: Obj, foreseen: Obj) -> Obj:
        """Server-side, so that a field which an earlier apply of ours set, and this one leaves out, goes.

        A dry run gives what was `foreseen`, since the server cannot try what needs an earlier write.
        """
        self.require_permit(kind, wanted)
        verb = "configured" if live else "created"
        if self.dry_run != "none":
            shown = foreseen or wanted
            identity = {"name": shown.name, "namespace": shown.namespace}
            without_data = Obj(apiVersion=kind.api_version, kind=kind.name, metadata=identity)
            return self.record(verb, kind, without_data if kind == SECRET else shown, "")
        stored = _apply(self.cluster, kind, wanted, dry_run="")
        self.record(verb, kind, stored, "")
        return stored  # with its managers

    def delete(self, kind: Kind, current: Obj, note: str = "", *, if_unchanged: bool = False) -> None:
        """Deletes this very object, never a later one of its name. Being gone already is no error."""
        self.require_permit(kind, current, is_deletion=True)
        preconditions = {"uid": current.uid}
        if if_unchanged:
            preconditions["resourceVersion"] = current.resource_version
        options: dict[str, Any] = {"preconditions": preconditions, "propagationPolicy": "Background"}
        if self.dry_run == "server":
            options["dryRun"] = ["All"]
        try:
            if self.dry_run != "client":
                self.cluster.request("DELETE", kind.path(current.namespace, current.name), body=options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            if error.status == 409:
                found = self.cluster.fetch(Query(kind, current.namespace or None, current.name, metadata_only=True))
                if found.gap or (found.first.uid == current.uid and not found.first.deleting):
                    raise
        self.record("deleted", kind, current, note)

    def _send(self, method: str, path: str, body: Any, kind: Kind, target: Obj, effect: Any) -> Obj:
        self.require_permit(kind, target)
        params = {"dryRun": "All" if self.dry_run == "server" else "", "fieldManager": FIELD_MANAGER}
        try:
            return self.cluster.request(method, path, params=params | {"fieldValidation": "Strict"}, body=body)
        except ApiError as error:
            # A repeat collides with its own first sending, if only the answer to that was lost.
            if error.status == 409 and error.repeated:
                stored = self.cluster.get(kind, target.name, target.namespace)
                if stored and contains(stored, effect):
                    return stored
            raise

    def record(self, verb: str, kind: Kind, result: Obj, note: str) -> Obj:
        """Counts and narrates a write that is known to have been made."""
        metadata = {key: value for key, value in result.part("metadata").items() if key != "managedFields"}
        result = Obj(result, metadata=metadata)
        self.writes.append(write := Write(verb, kind, result, note))
        if self._on_write:
            self._on_write(write)
        return result


def try_apply(cluster: Cluster, kind: Kind, wanted: Obj) -> Obj:
    """The object as an apply would leave it. It stores nothing, and may raise ApiError."""
    return _apply(cluster, kind, wanted, dry_run="All")


def _apply(cluster: Cluster, kind: Kind, wanted: Obj, *, dry_run: str) -> Obj:
    from kubectl_plugins.support.yaml_writing import to_flow_yaml

    params = {"dryRun": dry_run, "fieldManager": FIELD_MANAGER, "force": "true", "fieldValidation": "Strict"}
    path, body = kind.path(wanted.namespace, wanted.name), to_flow_yaml(wanted).encode()
    return cluster.request("PATCH", path, params=params, body=body, retries=1)
