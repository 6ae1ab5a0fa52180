"""What a resource's spec refers to by name."""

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
from kubectl_plugins.health.causes.needs import Need
from kubectl_plugins.health.resources.vocabulary import words_of

BUILT_IN = {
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
AN_OUTPUT = re.compile(r"(?i)creat|generat|\bstored?\b|writ|populat|managed\b|will be|provision|\bdefaults? to")
_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")
_MOST_REFERENCES = 40

Path = tuple[str | int, ...]


class Reference(NamedTuple):
    need: Need
    path: Path  # to the name, or to the map that has it. Empty if only an error names it
    is_a_map: bool = False
    is_sure: bool = False  # its schema leaves no doubt that it has to exist

    @property
    def field(self) -> str:
        return ".".join(step for step in self.path if isinstance(step, str))


def spec_schema(crd: Obj, resource: Obj) -> Obj:
    return schema_of(crd, resource.text("apiVersion").rpartition("/")[2]).part("properties.spec")


def references_of(crd: Obj, resource: Obj, siblings: Sequence[Kind], others: Sequence[Kind]) -> list[Reference]:
    """`siblings` are the kinds of its operator, and `others` all that are served."""
    walk = _Walk(resource, siblings, others)
    return list(dict.fromkeys(walk.references(resource.get("spec"), spec_schema(crd, resource), ("spec",))))[
        :_MOST_REFERENCES
    ]


class _Walk(NamedTuple):
    resource: Obj
    siblings: Sequence[Kind]
    others: Sequence[Kind]

    def references(self, value: Any, schema: Obj, path: Path) -> Iterator[Reference]:
        if isinstance(value, list):
            items = schema and Obj(schema.part("items"), description=schema.text("description"))
            for index, item in enumerate(value):
                yield from self.references(item, items, (*path, index))
        elif reference := self._reference(value, schema, path):
            yield reference
        elif isinstance(value, dict) and value.get("optional") is not True:
            properties = schema.part("properties")
            for key in sorted(map(str, value)):
                yield from self.references(value.get(key), Obj(properties.get(key) or {}), (*path, key))

    def _reference(self, value: Any, schema: Obj, path: Path) -> Reference | None:
        target = Obj(value) if isinstance(value, dict) else Obj(name=value)
        if not _NAME.fullmatch(name := target.text("name")) or True in (target.get("optional"), target.get("generate")):
            return None
        words = words_of(next(step for step in reversed(path) if isinstance(step, str)))
        has_suffix = bool(words) and words[-1] in _SUFFIXES
        stem = [word.removesuffix("s") if word != "class" else word for word in (words[:-1] if has_suffix else words)]
        if not isinstance(value, dict) and stem[-1:] == ["key"] and words[-1] != "ref":
            return None  # such as secretKey, which is a key in a Secret, or even a credential
        kind = self._kind(stem, target, is_marked=has_suffix)
        if not kind and isinstance(value, dict) and target.keys() - {"optional"} == {"name", "key"}:
            kind, schema = SECRET, Obj()  # or a ConfigMap, so it counts only once an error names it
        namespace = target.text("namespace") or self.resource.namespace
        if not kind or (kind.namespaced and not namespace):
            return None
        if isinstance(value, dict):
            is_a_port = kind == SERVICE and "port" in value and not {"type", "spec"} & set(value)
            is_clear = words[-1:] == ["ref"] or set(value) <= _REFERENCE_KEYS or is_a_port
            if not is_clear:
                return None
            is_clear = has_suffix or kind != SERVICE or "port" in value
        else:  # a governing Service or a DNS name is often just called serviceName
            is_clear = kind == STORAGE_CLASS or (has_suffix and kind != SERVICE)
        described = schema.text("description")
        is_output = (
            kind not in (STORAGE_CLASS, SERVICE_ACCOUNT) and AN_OUTPUT.search(described) and words[-1:] != ["ref"]
        )
        is_undescribed = kind == SECRET and not isinstance(value, dict) and not described
        is_its_own = (
            kind == SERVICE_ACCOUNT and name == self.resource.name
        )  # which an operator fills in, and then makes
        is_sure = bool(schema) and is_clear and not (is_output or is_undescribed or is_its_own)
        key = target.text("key") if kind in (SECRET, CONFIG_MAP) else ""
        return Reference(
            Need(kind, namespace if kind.namespaced else "", name, key), path, isinstance(value, dict), is_sure
        )

    def _kind(self, stem: list[str], target: Obj, *, is_marked: bool) -> Kind | None:
        """The one that the reference states, or else that which the field's name ends with."""
        group = target.text("group") or target.text("apiGroup") or target.text("apiVersion").rpartition("/")[0]
        if target.kind:
            kinds = (*self.siblings, *BUILT_IN.values(), *self.others)
            return next((kind for kind in kinds if kind.name == target.kind and group in ("", kind.group)), None)
        for kind in self.siblings:
            if _is_called(kind, stem) and (is_marked or target.keys() == {"name"}) and group in ("", kind.group):
                return kind
        endings = (
            ending for ending in sorted(BUILT_IN, key=len, reverse=True) if tuple(stem[-len(ending) :]) == ending
        )
        if built_in := next((BUILT_IN[ending] for ending in endings if is_marked or ending != ("backend",)), None):
            return built_in
        foreign = (
            [kind for kind in self.others if _is_called(kind, stem[-1:]) and "." in kind.group] if is_marked else []
        )
        return foreign[0] if len(foreign) == 1 and "name" in target and len(target) > 1 else None


def _is_called(kind: Kind, stem: list[str]) -> bool:
    return "".join(stem) in (kind.name.lower(), kind.name.lower().removesuffix("s"))
