"""Reads a user's health rules: a list of Flux's healthCheckExprs, alone or inside a Kustomization."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import yaml

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import HealthRule
from kubectl_plugins.support.cel import CelError, compiled
from kubectl_plugins.support.files import FileError, numbered_documents, read_text

_EXPRESSIONS = ("current", "inProgress", "failed")
_KEYS = ("apiVersion", "kind", *_EXPRESSIONS)
_FORM = "Each rule has apiVersion and current, and may have kind, inProgress and failed."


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
    for key, value in values.items():
        if key not in _KEYS or not isinstance(value, str | None):
            cause = f"{key} has to be text" if key in _KEYS else f"a rule has no field {key}"
            raise FileError(path, cause, line=lines.get(key, line), fix=_FORM)
    rule = Obj(values)
    if "/" not in rule.text("apiVersion") or not rule.text("current").strip():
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
    return HealthRule(f"the rule at {path}, line {line}", *map(rule.text, _KEYS))
