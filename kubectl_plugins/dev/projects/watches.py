"""Reads watches.yaml as ansible-operator and helm-operator do, but names the line of what they would stop at."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.support.durations import parse_duration
from kubectl_plugins.support.files import FileError, parse_document, read_text

Schema = Mapping[str, type]

COMMON_KEYS: Schema = {
    **dict.fromkeys(("group", "version", "kind"), str),
    "selector": dict,
    "reconcilePeriod": object,
    "watchDependentResources": bool,
}
_TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", dict: "a mapping", list: "a list"}


@dataclass(frozen=True)
class Watch:
    """One entry, with its keys in their documented case."""

    entry: Obj
    source: Path
    lines: Mapping[str, int]  # by lower-case key; "" is the entry's own

    @property
    def api_version(self) -> str:
        return f"{self.entry.text('group')}/{self.entry.text('version')}".lstrip("/")

    @property
    def period(self) -> float | None:
        written = self.entry.get("reconcilePeriod")
        return None if written is None else parse_duration(str(written))

    def error(self, key: str, cause: str, fix: str = "") -> FileError:
        return FileError(self.source, cause, line=self.lines.get(key.lower(), self.lines.get("")), fix=fix)


def read_watches(path: Path, schema: Schema, variables: Mapping[str, str] | None = None) -> list[Watch]:
    """`variables` are expanded over the whole text first, as ansible-operator does."""
    text = read_text(path)
    if variables is not None:
        text = re.sub(
            r"\$(?:\{(\w+)\}|(\w+))", lambda ref: variables.get(ref[1] or ref[2], f"${{{ref[1] or ref[2]}}}"), text
        )
    entries = parse_document(text, path)
    if not entries:
        raise FileError(path, "it lists nothing to watch", fix="Add an entry with a group, a version and a kind.")
    node = next(node for node in yaml.compose_all(text.replace("\t", " "), yaml.SafeLoader) if node.value)
    if not isinstance(entries, list):
        raise FileError(path, "it must be a list", line=node.start_mark.line + 1, fix='Start each entry with "- ".')
    watches = [_watch(entry, place, path, schema) for entry, place in zip(entries, node.value, strict=True)]
    seen = set()
    for watch in watches:
        if (key := (watch.api_version, watch.entry.kind)) in seen:
            raise watch.error("kind", f"{watch.entry.kind} of {watch.api_version} is listed twice")
        seen.add(key)
    return watches


def _watch(written: Any, node: yaml.Node, path: Path, schema: Schema) -> Watch:
    if not isinstance(written, dict):
        raise FileError(path, "an entry must be a mapping", line=node.start_mark.line + 1)
    spelling = {key.lower(): key for key in schema}
    entry = Obj(
        {spelling.get(str(key).lower(), str(key)): value for key, value in written.items() if value is not None}
    )
    lines = {str(key.value).lower(): key.start_mark.line + 1 for key, _ in node.value}
    watch = Watch(entry, path, {"": node.start_mark.line + 1, **lines})
    for key, value in entry.items():
        if not isinstance(value, wanted := schema.get(key, object)):
            raise watch.error(key, f"{key} must be {_TYPE_NAMES[wanted]}")
    for key in ("version", "kind"):
        if not entry.get(key):
            raise watch.error(key, f"the entry has no {key}")
    try:
        key = "reconcilePeriod"
        _ = watch.period
        key = "selector"
        Selector.from_object(entry.part(key))
    except ValueError as error:
        raise watch.error(key, f"{key}: {error}") from None
    return watch


def unknown_keys(watch: Watch, schema: Schema) -> list[FileError]:
    """The operators drop these without a word."""
    guesses = {key: difflib.get_close_matches(key, schema, 1) for key in watch.entry if key not in schema}
    return [
        watch.error(key, f'the key "{key}" has no effect', f"Did you mean {guess[0]}?" if guess else "")
        for key, guess in guesses.items()
    ]


def as_overlay(entries: list[Obj]) -> str:
    """JSON is YAML too, and lets us spell `$` so that the operator doesn't expand anything a second time."""
    return json.dumps(entries, ensure_ascii=False, indent=2).replace("$", r"\u0024")
