"""What a resource's spec refers to by name, and whether that exists. Only where its schema leaves no doubt."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kubectl_plugins.cluster.crds import schema_of
from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STORAGE_CLASS,
    VOLUME_CLAIM,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import REFERENCE_MISSING
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.report import Finding, Ref

_BUILT_IN = {
    ("secret",): SECRET,
    ("secret", "key"): SECRET,
    ("config", "map"): CONFIG_MAP,
    ("config", "map", "key"): CONFIG_MAP,
    ("storage", "class"): STORAGE_CLASS,
    ("service", "account"): SERVICE_ACCOUNT,
    ("persistent", "volume", "claim"): VOLUME_CLAIM,
    ("claim",): VOLUME_CLAIM,
    ("service",): SERVICE,
    ("backend",): SERVICE,
}
_REFERENCE_KEYS = {"name", "namespace", "key", "kind", "group", "apiGroup", "apiVersion", "optional", "port", "weight"}
_SUFFIXES = ("ref", "refs", "reference", "name", "names")
# The operator makes that object itself, so it need not exist yet.
_AN_OUTPUT = re.compile(r"(?i)creat|generat|\bstored?\b|writ|populat|managed by|will be|provision|\bdefaults? to")
_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")
_MOST_REFERENCES = 40


class Reference(NamedTuple):
    field: str
    kind: Kind
    namespace: str
    name: str


def missing_reference(assessment: Assessment, crd: Obj, resource: Obj, siblings: Sequence[Kind]) -> Finding | None:
    """`siblings` are the other kinds of its operator."""
    schema = schema_of(crd, resource.text("apiVersion").rpartition("/")[2]).part("properties.spec")
    found = _Walk(resource.namespace, siblings).references(resource.get("spec"), schema, ("spec",))
    references = list(dict.fromkeys(found))[:_MOST_REFERENCES]
    absent = [
        reference
        for reference in references
        if assessment.snapshot.list(reference.kind, reference.namespace, name=reference.name, metadata_only=True).absent
    ]
    if not absent:
        return None
    field, kind, namespace, name = absent[0]
    where = f" in namespace {namespace}" if kind.namespaced else ""
    return REFERENCE_MISSING.at(
        Ref(kind.name, name, namespace if kind.namespaced else ""),
        f"{field} of {resource.kind} {resource.name} names {kind.name} {name}, which does not exist{where}",
        advice="Create it, or name another. To see those that exist:",
        fix=assessment.origin.kubectl("get", kind.resource, namespace=namespace if kind.namespaced else ""),
    )


class _Walk(NamedTuple):
    namespace: str
    siblings: Sequence[Kind]

    def references(self, value: Any, schema: Obj, path: tuple[str, ...]) -> Iterator[Reference]:
        if isinstance(value, list):
            items = Obj(schema.part("items"), description=schema.text("description"))
            for item in value:
                yield from self.references(item, items, path)
            return
        if reference := self._reference(value, schema, path):
            yield reference
        elif isinstance(value, dict) and value.get("optional") is not True:
            properties = schema.part("properties")
            for key in sorted(value.keys() & properties.keys()):
                yield from self.references(value[key], Obj(properties[key]), (*path, key))

    def _reference(self, value: Any, schema: Obj, path: tuple[str, ...]) -> Reference | None:
        words = words_of(path[-1])
        has_suffix = bool(words) and words[-1] in _SUFFIXES
        stem = [word.removesuffix("s") if word != "class" else word for word in (words[:-1] if has_suffix else words)]
        target = Obj(value) if isinstance(value, dict) else Obj(name=value)
        kind = self._kind(stem, target, is_marked=has_suffix)
        if not kind or target.get("optional") is True or not _NAME.fullmatch(target.text("name")):
            return None
        if isinstance(value, dict):
            is_clear = set(value) <= _REFERENCE_KEYS or (
                kind == SERVICE and "port" in value and not {"type", "spec"} & set(value)
            )
            is_clear = is_clear and (has_suffix or kind != SERVICE or "port" in value)
        else:
            # A governing Service or a DNS name is often just called serviceName.
            is_clear = kind == STORAGE_CLASS or (has_suffix and kind != SERVICE)
        described = schema.text("description")
        is_output = kind not in (STORAGE_CLASS, SERVICE_ACCOUNT) and _AN_OUTPUT.search(described) and words[-1] != "ref"
        if not is_clear or is_output or (kind == SECRET and not isinstance(value, dict) and not described):
            return None
        namespace = target.text("namespace") or self.namespace
        return Reference(".".join(path), kind, namespace, target["name"]) if namespace or not kind.namespaced else None

    def _kind(self, stem: list[str], target: Obj, *, is_marked: bool) -> Kind | None:
        """The one that the reference states, or else that which the field's name ends with."""
        group = target.text("group") or target.text("apiGroup") or target.text("apiVersion").rpartition("/")[0]
        if target.kind:
            kinds = (*self.siblings, *_BUILT_IN.values())
            return next((kind for kind in kinds if kind.name == target.kind and group in ("", kind.group)), None)
        for kind in self.siblings:
            if words_of(kind.name) == stem and (is_marked or target.keys() == {"name"}) and group in ("", kind.group):
                return kind
        endings = (
            ending for ending in sorted(_BUILT_IN, key=len, reverse=True) if tuple(stem[-len(ending) :]) == ending
        )
        return next((_BUILT_IN[ending] for ending in endings if is_marked or ending != ("backend",)), None)
