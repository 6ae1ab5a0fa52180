"""Reads a user's health rules: a list of Flux's healthCheckExprs, alone or inside a Kustomization."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import yaml

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Blocked, DrainRule, HealthRule
from kubectl_plugins.support.cel import CelError, compiled
from kubectl_plugins.support.files import FileError, numbered_documents, read_text

_EXPRESSIONS = ("current", "inProgress", "failed")
_KEYS = ("apiVersion", "kind", *_EXPRESSIONS)
_FORM = "Each rule has apiVersion and current, and may have kind, inProgress, failed and drain."
_FORM_OF_DRAIN = "It takes movesOnceCordoned, and a list blocked with when, because, and perhaps advice and patch."


def read_rules(path: str) -> list[HealthRule]:
    text = read_text(path)
    entries = [(line, entry) for line, document in numbered_documents(text, path) for entry in _entries(document)]
    if not entries:
        raise FileError(path, "it holds no health rules", fix=_FORM)
    lines = list(_key_lines(text))
    if len(lines) != len(entries):
        lines = [{} for _ in entries]
    return [_rule(path, entry, line, keys) for (line, entry), keys in zip(entries, lines, strict=True)]


def _entries(document: Any) -> list[Any]:
    if isinstance(document, dict):
        document = document.get("healthCheckExprs") or Obj(document).at("spec.healthCheckExprs") or document
    return document if isinstance(document, list) else [document]


def _key_lines(text: str) -> Iterator[dict[str, int]]:
    """For each rule, the line of each of its keys."""

    def child(node: Any, name: str) -> Any:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        return next((value for key, value in pairs if key.value == name), None)

    with contextlib.suppress(yaml.YAMLError):  # JSON with tabs
        for root in yaml.compose_all(text):
            rules = child(root, "healthCheckExprs") or child(child(root, "spec"), "healthCheckExprs") or root
            for rule in rules.value if isinstance(rules, yaml.SequenceNode) else [rules]:
                if isinstance(rule, yaml.MappingNode):
                    yield {str(key.value): key.start_mark.line + 1 for key, _ in rule.value}


def _rule(path: str, entry: Any, line: int, lines: dict[str, int]) -> HealthRule:
    line = min(lines.values(), default=line)
    if not isinstance(entry, dict):
        raise FileError(path, "a rule has to be a map", line=line, fix=_FORM)
    values = {key: str(value).lower() if isinstance(value, bool) else value for key, value in entry.items()}
    drain = (
        _drain_rule(values.pop("drain"), partial(FileError, path, line=lines.get("drain", line)))
        if "drain" in values
        else None
    )
    for key, value in values.items():
        if key not in _KEYS or not isinstance(value, str | None):
            cause = f"{key} has to be text" if key in _KEYS else f"a rule has no field {key}"
            raise FileError(path, cause, line=lines.get(key, line), fix=_FORM)
    rule = Obj(values)
    if "/" not in rule.text("apiVersion") or not (rule.text("current").strip() or drain):
        cause = (
            "a rule lacks current"
            if "/" in rule.text("apiVersion")
            else "a rule lacks an apiVersion like example.com/v1"
        )
        raise FileError(path, cause, line=line, fix=_FORM)
    for key in filter(rule.text, _EXPRESSIONS):
        try:
            compiled(rule[key])
        except CelError as error:
            raise FileError(path, f"{key}: {error}", line=lines.get(key, line)) from None
    api_version, kind, current, in_progress, failed = map(rule.text, _KEYS)
    return HealthRule(f"the rule at {path}, line {line}", api_version, kind, current, in_progress, failed, drain)


def _drain_rule(entry: Any, error: Callable[..., FileError]) -> DrainRule:
    if not isinstance(entry, dict) or entry.keys() - {"movesOnceCordoned", "blocked"}:
        raise error("drain is not as it should be", fix=_FORM_OF_DRAIN)
    moves, cases = entry.get("movesOnceCordoned", False), entry.get("blocked", [])
    if not (isinstance(moves, bool) and isinstance(cases, list) and all(map(_is_blocked, cases))):
        raise error("drain is not as it should be", fix=_FORM_OF_DRAIN)
    blocked = []
    for case in cases:
        when = str(case["when"]).lower() if isinstance(case["when"], bool) else case["when"]
        try:
            compiled(when)
        except CelError as cause:
            raise error(f"when: {cause}") from None
        blocked.append(
            Blocked(when, case["because"], case.get("advice", ""), json.dumps(case["patch"]) if "patch" in case else "")
        )
    return DrainRule(moves, tuple(blocked))


def _is_blocked(case: Any) -> bool:
    types: dict[str, Any] = {"when": str | bool, "because": str, "advice": str, "patch": dict}
    is_whole = isinstance(case, dict) and {"when", "because"} <= case.keys() <= types.keys()
    return is_whole and all(isinstance(value, types[key]) for key, value in case.items())
