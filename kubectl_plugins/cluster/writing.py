"""Every write goes through a Writer: it honours --dry-run, narrates, and survives an answer that was lost."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import NAMESPACE, Kind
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


@dataclass(frozen=True, eq=False)
class Create:
    """A write that is planned and not yet made."""

    kind: Kind
    body: Mapping[str, Any]
    note: str = ""

    def apply(self, writer: Writer) -> Obj:
        return writer.create(self.kind, self.body, self.note)


@dataclass(frozen=True, eq=False)
class Patch:
    """A merge patch that is planned and not yet made. An empty one writes nothing."""

    kind: Kind
    current: Obj
    patch: Mapping[str, Any]
    note: str = ""

    def apply(self, writer: Writer) -> Obj:
        return writer.patch(self.kind, self.current, self.patch, self.note) if self.patch else self.current


@dataclass(frozen=True, eq=False)
class Apply:
    """A server-side apply that is planned and not yet made."""

    kind: Kind
    wanted: Obj
    live: Obj = field(default_factory=Obj)

    def apply(self, writer: Writer) -> Obj:
        return writer.apply(self.kind, self.wanted, self.live)


@dataclass(frozen=True, eq=False)
class Remove:
    """The deletion of an object that holds no data."""

    kind: Kind
    current: Obj
    note: str = ""

    def apply(self, writer: Writer) -> Obj:
        writer.delete(self.kind, self.current, self.note)
        return self.current


class PlannedWrite(Protocol):
    def apply(self, writer: Writer) -> Obj: ...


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

    def on(self, cluster: Cluster) -> Writer:
        """With another deadline. Its writes count with ours."""
        writer = copy.copy(self)
        writer.cluster = cluster
        return writer

    def aside(self, dry_run: DryRun | None = None) -> Writer:
        """For writes that are neither counted nor narrated, such as a dry run before the real one."""
        return Writer(self.cluster, dry_run=dry_run or self.dry_run)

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

    def apply(self, kind: Kind, wanted: Obj, live: Obj) -> Obj:
        """Server-side, so that a field which an earlier apply of ours set, and this one leaves out, goes."""
        from kubectl_plugins.support.yaml_writing import to_yaml

        params = {"dryRun": "" if self.dry_run == "none" else "All", "fieldManager": FIELD_MANAGER, "force": "true"}
        path, body = kind.path(wanted.namespace, wanted.name), to_yaml(wanted, quote_all=True).encode()
        stored = self.cluster.request(
            "PATCH", path, params=params | {"fieldValidation": "Strict"}, body=body, retries=1
        )
        self.record("configured" if live else "created", kind, stored, "")
        return stored  # with its managers

    def delete(self, kind: Kind, current: Obj, note: str = "", *, if_unchanged: bool = False) -> None:
        """Deletes this very object, never a later one of its name. Being gone already is no error."""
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
