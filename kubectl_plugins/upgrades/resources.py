"""What a new schema does to live resources. They are read a page at a time, and only the verdicts are kept."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.client import with_parameters
from kubectl_plugins.cluster.crds import (
    converts_by_webhook,
    field_paths,
    has_status_subresource,
    schema_of,
    storage_version,
)
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import refused
from kubectl_plugins.cluster.queries import Listing, Probe, Reply
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.upgrades.schemas import field_path, pruned, validation_rules

_PAGE_SIZE = 250


@dataclass(frozen=True, kw_only=True)
class SchemaChange:
    old: Obj
    validating: Obj  # empty if no schema is going to validate this version
    pruning: Sequence[Obj]
    applies_defaults: bool


@dataclass(frozen=True, kw_only=True)
class CheckResources(Probe):
    """The answer has the `next` page's token, and the `resources` that it affects, each with the fields that are
    `rejected` or `dropped`, and those whose new rules have `failed` or are `unevaluated`.
    """

    kind = Kind("v1", "CustomResource", "resources")
    seconds = 65.0
    is_private = is_constant = is_read = True

    path: str
    token: str
    question: str  # tells apart several changes of one version, since those cannot be compared
    change: SchemaChange = field(compare=False)

    def request(self) -> tuple[str, Any]:
        return with_parameters(self.path, {"limit": _PAGE_SIZE, "continue": self.token}), None

    def answer(self, reply: Reply) -> Listing:
        if not reply.ok:
            return refused(reply)
        page = reply.document
        return Listing((Obj(next=page.text("metadata.continue"), resources=list(self._check(page.parts("items")))),))

    def _check(self, resources: list[Obj]) -> Iterator[Obj]:
        if not resources:
            return
        change = self.change
        check_schema, check_rules = _check_of_schema(change), _check_of_new_rules(change)
        for resource in resources:
            dropped = sorted({field_path(path) for schema in change.pruning for path in pruned(resource, schema)})
            rejected, (failed, unevaluated) = check_schema(resource), check_rules(resource)
            if rejected or dropped or failed or unevaluated:
                metadata = {"name": resource.name, "namespace": resource.namespace}
                faults = {"rejected": rejected, "dropped": dropped, "failed": failed, "unevaluated": unevaluated}
                yield Obj(faults, kind=resource.kind, metadata=metadata)


def _check_of_schema(change: SchemaChange) -> Callable[[Obj], dict[str, str]]:
    if not change.validating:  # the gate asks only what is pruned, also in executables that lack the library
        return lambda _: {}
    from kubectl_plugins.upgrades.validation import Validator

    return Validator(change.validating, change.old, applies_defaults=change.applies_defaults).faults


def _check_of_new_rules(change: SchemaChange) -> Callable[[Obj], tuple[dict[str, str], dict[str, str]]]:
    if not Counter(validation_rules(change.validating)) - Counter(validation_rules(change.old)):
        return lambda _: ({}, {})  # the library is slow to load
    from kubectl_plugins.upgrades.rules import Rules

    return Rules(change.validating, change.old).check


def check_resources(snapshot: Snapshot, kind: Kind, change: SchemaChange, question: str = "") -> Listing:
    resources: list[Obj] = []
    token = ""
    while True:
        page = snapshot.probe(CheckResources(path=kind.path(), token=token, question=question, change=change))
        resources += page.first.parts("resources")
        if not (token := page.first.text("next")):
            return Listing(tuple(resources), page.gap, page.error)


def pruning_schemas(crd: Obj, version: str) -> list[Obj]:
    """With no webhook, the next write only relabels a resource, and prunes it by the storage version."""
    versions = {version, version if converts_by_webhook(crd) else storage_version(crd)}
    return [schema for name in versions if (schema := schema_of(crd, name))]


def is_reported(path: str, crd: Obj) -> bool:
    """Whether the operator writes that field again."""
    return path.split(".")[0] == "status" and has_status_subresource(crd)


def lost_fields(resource: Obj, crd: Obj, schemas: Iterable[Obj]) -> list[str]:
    paths = {field_path(path) for schema in schemas for path in pruned(resource, schema)}
    return sorted(path for path in paths if not is_reported(path, crd))


def unserved_fields(crd: Obj, version: str) -> set[str]:
    """Those of a version that isn't served which the storage version lacks, so that nobody can read their values."""
    old, new = (
        {*field_paths(schema), *_open_paths(schema)}
        for schema in (schema_of(crd, version), schema_of(crd, storage_version(crd)))
    )
    return {path for path in old - new if not is_reported(path[1:], crd)}


def _open_paths(schema: Obj, path: str = "") -> set[str]:
    """Where any field may stand."""
    is_open = schema.get("x-kubernetes-preserve-unknown-fields") or schema.get("additionalProperties")
    children = {f"{path}.{name}": child for name, child in schema.part("properties").items()}
    children |= {f"{path}[]": schema.get(key) for key in ("items", "additionalProperties") if key in schema}
    below = (_open_paths(Obj(child), name) for name, child in children.items() if isinstance(child, dict))
    return ({f"{path}.*"} if is_open else set()).union(*below)
