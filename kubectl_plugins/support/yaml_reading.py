"""Builds values straight from the YAML parser's events. For CRDs, that is five times as fast as PyYAML's way."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from kubectl_plugins.support.go_scalars import as_key, plain_scalar

MAX_DEPTH = 200
TOO_DEEP = f"it nests deeper than the limit of {MAX_DEPTH} levels"
Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_MAX_ALIASED_VALUES, _MAX_ALIASED_BYTES = 1_000_000, 16 * 2**20
_TAG = "tag:yaml.org,2002:"
_COLLECTION_TAGS = (None, "!", *(_TAG + name for name in ("map", "seq", "set", "omap", "pairs")))


class Number(str):
    """A number's digits, as they were written."""


class Documents:
    """Those that aren't empty, each after the number of its first line. It raises PyYAML's errors."""

    def __init__(self, text: str, *, verbatim_numbers: bool, repeats_allowed: bool, as_kubectl: bool) -> None:
        self._text, self._parser = text, Parser(text)
        self._verbatim_numbers, self._repeats_allowed, self._as_kubectl = verbatim_numbers, repeats_allowed, as_kubectl
        self._plain: dict[str, Any] = {}  # most words come many times
        self._anchored: dict[str, Any] = {}
        self._has_aliases = False

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        while event := self._parser.get_event():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchored, first = {}, self._parser.get_event()
                if (document := self._value(first, 1)) is not None:
                    yield first.start_mark.line + 1, document

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._aliased(event)
        if kind is not yaml.ScalarEvent:
            value = self._collection(event, depth)
        elif event.tag:
            value = self._scalar(event)
        elif not event.implicit[0]:
            value = event.value
        elif (value := self._plain.get(event.value)) is None:
            value = self._plain[event.value] = self._scalar(event)
        if event.anchor:
            self._anchored[event.anchor] = value
        return value

    def _collection(self, start: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _fault(TOO_DEEP, start)
        if start.tag not in _COLLECTION_TAGS:
            raise _fault("there is no constructor for the tag", start)
        if type(start) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        items = []
        while type(event := self._parser.get_event()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[Any, Any]:
        next_event = self._parser.get_event
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        spellings = set()  # as in kubectl, `yes` and `on` may both be keys, and the last holds
        while type(event := next_event()) is not yaml.MappingEndEvent:
            key, value = self._value(event, depth), self._value(next_event(), depth)
            if type(key) is not str:
                if isinstance(key, dict | list):
                    raise _fault("a key is a list or a map, as in a {{ template }} that was not rendered", event)
                key = as_key(key) if self._as_kubectl else key
            if key == "<<" and not getattr(event, "style", None):
                for other in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise _fault("only maps can be merged with <<", event)
                    merged |= other
            elif (spelling := getattr(event, "value", key)) in spellings and not self._repeats_allowed:
                raise _fault(f'the key "{spelling}" appears twice', event)
            else:
                spellings.add(spelling)
                own[key] = value
        return merged | own if merged else own

    def _scalar(self, event: Any) -> Any:
        """One that is unquoted or has a tag."""
        text, tag = event.value, event.tag
        if tag in (None, "!"):
            if self._as_kubectl and event.implicit[0]:
                return plain_scalar(text)
            tag = self._parser.resolve(yaml.ScalarNode, text, event.implicit)
        name = tag.removeprefix(_TAG)
        if name == "binary" and self._as_kubectl:
            return base64.b64decode(text).decode(errors="replace")
        if name in ("int", "float") and self._verbatim_numbers:
            return Number(text)
        is_a_time = name in ("int", "float") and ":" in text  # 12:30 is text to Kubernetes, not base 60
        if is_a_time or name in ("str", "timestamp", "value", "binary", "merge"):
            return text
        return self._parser.construct_document(yaml.ScalarNode(tag, text, event.start_mark))

    def _aliased(self, event: Any) -> Any:
        if not self._has_aliases:
            self._has_aliases = True
            _check_aliases(self._text)
        if event.anchor not in self._anchored:
            raise _fault("an alias refers to an anchor of another document", event)
        return self._anchored[event.anchor]


def _fault(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _Size(NamedTuple):
    values: int = 0
    characters: int = 0
    height: int = 0

    def plus(self, part: _Size) -> _Size:
        return _Size(self.values + part.values, self.characters + part.characters, max(self.height, part.height + 1))


def _check_aliases(text: str) -> None:
    """Aliases can make a small text very large or very deep."""
    opened: list[tuple[str | None, _Size]] = [(None, _Size())]
    anchored: dict[str | None, _Size] = {}
    aliased = _Size()
    for event in yaml.parse(text, Parser):
        cause, size = "", None
        if isinstance(event, yaml.ScalarEvent):
            size = anchored[event.anchor] = _Size(1, len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            anchored.pop(event.anchor, None)
            opened.append((event.anchor, _Size(1, 0, 1)))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size = opened.pop()
            anchored[anchor] = size
        elif isinstance(event, yaml.AliasEvent):
            size = anchored.get(event.anchor)
            aliased = aliased.plus(size or _Size())
            if not size:
                cause = "an alias refers to itself or to no anchor"
            elif aliased.values > _MAX_ALIASED_VALUES:
                cause = f"its aliases expand past the limit of {_MAX_ALIASED_VALUES:,} values"
            elif aliased.characters > _MAX_ALIASED_BYTES:
                cause = f"its aliases expand past the limit of {_MAX_ALIASED_BYTES // 2**20} MiB"
        if len(opened) - 1 + (size.height if size else 0) > MAX_DEPTH:
            cause = TOO_DEEP
        if cause:
            raise _fault(cause, event)
        if size:
            opened[-1] = (opened[-1][0], opened[-1][1].plus(size))
