"""Evaluates the CEL rules that a new schema gains against a live resource."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.cel import CelError, evaluate
from kubectl_plugins.upgrades.schemas import children, field_path

_RULES = "x-kubernetes-validations"
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_RESERVED = "as break const continue else false for function if import in let loop namespace null package return true"
_RESERVED += " var void while"
_TYPED_FORMAT = re.compile(r'"format": "(duration|date|date-time|byte)"')
_UNORDERED_LIST = re.compile(r'"x-kubernetes-list-type": "(set|map)"')


class Outcomes(NamedTuple):
    """By field. They quote the schema, and never the resource."""

    failed: dict[str, str]
    unevaluated: dict[str, str]


class Rules:
    def __init__(self, schema: Obj, old: Obj) -> None:
        self._schema, self._old = schema, old
        self._known: dict[tuple[str, str], bool | None] = {}  # most resources share most values

    def check(self, resource: Obj) -> Outcomes:
        outcomes = Outcomes({}, {})
        for path, rule, schema, value in _new_rules(resource, self._schema, self._old, ()):
            holds = self._holds(rule.text("rule"), schema, _as_cel_sees_it(value, schema))
            if holds is None:
                outcomes.unevaluated[path] = f"has the rule {rule.text('rule')}"
            elif not holds:
                outcomes.failed[path] = f"breaks a rule: {rule.text('message') or rule.text('rule')}"
        return outcomes

    def _holds(self, expression: str, schema: Obj, value: Any) -> bool | None:
        """None if we can't tell. A rule that has oldSelf is about an edit, which there isn't yet."""
        key = expression, json.dumps(value)
        if key not in self._known:
            try:
                self._known[key] = None if "oldSelf" in expression else evaluate(expression, {"self": value})
            except CelError:
                self._known[key] = None
        if self._known[key] is False and _means_something_else(expression, schema):
            return None
        return self._known[key]


def _means_something_else(expression: str, schema: Obj) -> bool:
    """The server compares durations and dates as such, and some lists in any order. We have only their JSON."""
    named = [child for name, child in children(schema).items() if name in expression]
    used = json.dumps(named or schema)
    compares_lists = re.search(r"[=!]= *(self|\[)", expression) and _UNORDERED_LIST.search(used)
    return bool(compares_lists or (re.search(r"[<>]|[=!]=", expression) and _TYPED_FORMAT.search(used)))


def _new_rules(value: Any, schema: Obj, old: Obj, path: tuple[str | int, ...]) -> Iterator[tuple[str, Obj, Obj, Any]]:
    if value is None or not schema:
        return
    known = {rule.text("rule") for rule in old.parts(_RULES)}
    for rule in schema.parts(_RULES):
        if rule.text("rule") not in known:
            yield field_path(path), rule, schema, value
    if isinstance(value, list):
        for index, element in enumerate(value):
            yield from _new_rules(element, schema.part("items"), old.part("items"), (*path, index))
    elif isinstance(value, dict):
        for name, member in _with_defaults(value, schema).items():
            yield from _new_rules(member, _schema_of(schema, name), _schema_of(old, name), (*path, name))


def _schema_of(schema: Obj, name: str) -> Obj:
    child = (schema.get("properties") or {}).get(name)
    return Obj(child) if isinstance(child, dict) else schema.part("additionalProperties")


def _with_defaults(value: dict[str, Any], schema: Obj) -> dict[str, Any]:
    defaults = {name: child["default"] for name, child in children(schema).items() if "default" in child}
    return defaults | {name: member for name, member in value.items() if member is not None}


def _as_cel_sees_it(value: Any, schema: Obj) -> Any:
    if isinstance(value, list):
        return [_as_cel_sees_it(element, schema.part("items")) for element in value]
    if not isinstance(value, dict):
        return float(value) if schema.get("type") == "number" and isinstance(value, int) else value
    properties = schema.part("properties")
    return {
        spelling: _as_cel_sees_it(member, _schema_of(schema, name))
        for name, member in _with_defaults(value, schema).items()
        for spelling in (_spellings(name) if name in properties else [name])
    }


def _spellings(name: str) -> list[str]:
    if name in _RESERVED.split():
        return [name, f"__{name}__"]
    return [re.sub(r"__|[./-]", lambda match: _ESCAPES[match[0]], name)]
