"""Reads text, YAML and JSON as people really save them. Every file that we read comes through here."""

from __future__ import annotations

import base64
import itertools
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.go_scalars import as_key, plain_scalar

MAX_BYTES = 16 * 2**20  # for settings; dumps pass a larger limit
MAX_DEPTH = 200
MAX_ALIASED_NODES = 1_000_000

_TAG = "tag:yaml.org,2002:"
_PLAIN = "tag:kubectl-op:plain"
# What pasting and editors leave in a file, and the parser's own words don't name.
_SLIPS = {
    r" *\t(?!\s*[\"{}[\]/])": "it is indented with a tab, and YAML needs spaces",
    r"\s*```": "it holds the ``` of a Markdown code block",
    r" *\u00a0|.*:\u00a0": "it has a no-break space where a plain one belongs",
    r"\s*/[/*]": "it has a // or /* comment, which neither JSON nor YAML allows",
}


class FileError(Error):
    def __init__(self, source: object, cause: str, *, line: int | None = None, fix: str = "") -> None:
        super().__init__(f"{source}, line {line}: {cause}" if line else f"{source}: {cause}", fix=fix)


def read_bytes(path: str | Path, *, limit: int = MAX_BYTES) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(limit + 1)
        elif Path(path).stat().st_size > limit:
            raise too_large(path, limit)
        else:
            with open(path, "rb") as file:
                data = file.read(limit + 1)  # a pipe or a device has no size to ask for
    except OSError as error:
        raise FileError(path, (error.strerror or str(error)).lower()) from error
    if len(data) > limit:
        raise too_large(path, limit)
    return data


def write_private(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Writes a file that only its owner can read: whole or not at all, and if `durable` on the disk on return."""
    import tempfile

    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(data)
            return
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(descriptor)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> FileError:
    return FileError(path, f"it cannot be written: {(error.strerror or str(error)).lower()}")


def too_large(path: str | Path, limit: int) -> FileError:
    return FileError(path, f"it is larger than the limit of {limit // 2**20} MiB")


def decode(data: bytes, source: object) -> str:
    """Text with `\\n` line ends and no byte-order mark, from UTF-8, UTF-16 or UTF-32."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"it is not valid {error.encoding.upper()} text"
        raise FileError(source, cause, line=line, fix="Save it as UTF-8.") from None
    # Files joined with `cat` have a mark before each part.
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").replace("\n\ufeff", "\n")


def read_text(path: str | Path, *, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit=limit), path)


def read_documents(path: str | Path, *, limit: int = MAX_BYTES) -> Iterator[Any]:
    return parse_documents(read_text(path, limit=limit), "standard input" if path == "-" else path)


def read_document(path: str | Path) -> Any:
    return parse_document(read_text(path), path)


def parse_document(text: str, source: object, *, verbatim_numbers: bool = False) -> Any:
    """The one document in `text` that isn't empty, or None."""
    documents = list(parse_documents(text, source, verbatim_numbers=verbatim_numbers))
    if len(documents) > 1:
        raise FileError(source, f"it holds {len(documents)} documents, and one is expected")
    return documents[0] if documents else None


def parse_documents(
    text: str, source: object, *, verbatim_numbers: bool = False, repeats_allowed: bool = False
) -> Iterator[Any]:
    """The documents of a YAML or JSON stream, less the empty ones. Dates stay text.

    With `verbatim_numbers`, a number is a `Number`: text that keeps the digits as they were written.
    """
    found = numbered_documents(text, source, verbatim_numbers=verbatim_numbers, repeats_allowed=repeats_allowed)
    return (document for _, document in found)


def numbered_documents(
    text: str,
    source: object,
    *,
    verbatim_numbers: bool = False,
    repeats_allowed: bool = False,
    as_kubectl: bool = False,
) -> Iterator[tuple[int, Any]]:
    """The same, each after the number of its first line."""
    if re.match(r"\s*[{\[]", text) and (documents := _parse_json(text, source, verbatim_numbers)):
        yield from documents
        return
    with _explaining_errors(text, source):
        if _may_pass_the_limits(text):
            _check_limits(text, source)
        loader: _Loader
        if verbatim_numbers:
            loader = _VerbatimLoader(text)
        elif repeats_allowed:
            loader = _LenientLoader(text)
        elif as_kubectl:
            loader = _KubectlLoader(text)
        else:
            loader = _Loader(text)
        while loader.check_node():
            node = loader.get_node()
            if (document := loader.construct_document(node)) is not None:
                yield node.start_mark.line + 1, document


def count_values(text: str, source: object, most: int) -> int:
    """Of a YAML or JSON stream, without building them. It stops counting above `most`."""
    if re.match(r'\s*[{\[]\s*["{\[]', text):
        return sum(map(re.sub(r'"[^"\\]*(?:\\.[^"\\]*)*"', "", text).count, ",:[{"))
    with _explaining_errors(text, source):
        values = (event for event in yaml.parse(text, _Loader) if isinstance(event, yaml.NodeEvent))
        return sum(1 for _ in itertools.islice(values, most + 1))


def yaml_events(text: str, source: object) -> list[yaml.Event]:
    """For a file that another program reads: only its syntax is checked."""
    with _explaining_errors(text, source):
        return list(yaml.parse(text, _Loader))


@contextmanager
def _explaining_errors(text: str, source: object) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text, source) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise FileError(source, "it holds a control character", line=line) from None
    except (ValueError, LookupError, TypeError, ArithmeticError):
        raise FileError(source, "it holds a value that doesn't fit its YAML tag") from None


def _explain(error: yaml.MarkedYAMLError, text: str, source: object) -> FileError:
    """Only the position and the problem: the text around it may be a credential."""
    problem, mark = str(error.problem or error.context), error.problem_mark or error.context_mark
    if not mark:
        return FileError(source, problem)
    if "constructor for the tag" in problem:
        cause = 'a value begins with "!", which YAML reads as a tag'
        return FileError(source, cause, line=mark.line + 1, fix="Put it in quotes.")
    if isinstance(error, yaml.scanner.ScannerError | yaml.parser.ParserError):
        # The parser often stumbles only on the line after the slip.
        near = list(enumerate(text.split("\n", mark.line + 1)[: mark.line + 1], 1))[-2:]
        for (number, line), (pattern, cause) in itertools.product(reversed(near), _SLIPS.items()):
            if re.match(pattern, line):
                return FileError(source, cause, line=number)
    return FileError(source, problem, line=mark.line + 1)


class Number(str):
    """A number's digits, as they were written."""


def _parse_json(text: str, source: object, verbatim_numbers: bool) -> list[tuple[int, Any]]:
    """JSON values one after another. Nothing if this isn't JSON, so that YAML gets its turn."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            raise ValueError  # the YAML reader names the key and its line
        return mapping

    number = Number if verbatim_numbers else None
    decoder = json.JSONDecoder(parse_float=number, parse_int=number, object_pairs_hook=unique)
    documents, position, value_start = [], 0, re.compile(r"\S")
    line, previous = 1, 0
    try:
        while start := value_start.search(text, position):
            line += text.count("\n", previous, start.start())
            document, position = decoder.raw_decode(text, start.start())
            previous = start.start()
            documents.append((line, document))
    except (ValueError, RecursionError):
        return []
    level = [document for _, document in documents]
    for _ in range(MAX_DEPTH + 1):
        children = (node.values() if isinstance(node, dict) else node for node in level if _nests(node))
        level = [child for siblings in children for child in siblings if _nests(child)]
    if level:
        raise FileError(source, f"it nests deeper than the limit of {MAX_DEPTH} levels")
    return documents


def _nests(node: Any) -> bool:
    return isinstance(node, dict | list)


class _Size(NamedTuple):
    values: int = 0
    characters: int = 0
    height: int = 0

    def plus(self, part: _Size) -> _Size:
        return _Size(self.values + part.values, self.characters + part.characters, max(self.height, part.height + 1))


def _may_pass_the_limits(text: str) -> bool:
    """Most files have no alias, few brackets and little indentation, and need not be parsed twice to show it."""
    brackets = text.count("[") + text.count("{") - text.count("[]") - text.count("{}")
    return brackets > MAX_DEPTH // 2 or bool(re.search(r"\*[\w-]|[ \t?:-]{45}", text))


def _check_limits(text: str, source: object) -> None:
    """Refuses deep nesting and alias bombs from the event stream, before anything is built of them."""
    opened: list[tuple[str | None, _Size]] = [(None, _Size())]
    anchored: dict[str | None, _Size] = {}
    aliased = _Size()
    for event in yaml.parse(text, _Loader):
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
            elif aliased.values > MAX_ALIASED_NODES:
                cause = f"its aliases expand past the limit of {MAX_ALIASED_NODES:,} values"
            elif aliased.characters > MAX_BYTES:
                cause = f"its aliases expand past the limit of {MAX_BYTES // 2**20} MiB"
        if len(opened) - 1 + (size.height if size else 0) > MAX_DEPTH:
            cause = f"it nests deeper than the limit of {MAX_DEPTH} levels"
        if cause:
            raise FileError(source, cause, line=event.start_mark.line + 1 if event.start_mark else None)
        if size:
            opened[-1] = (opened[-1][0], opened[-1][1].plus(size))


_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_SafeLoader):  # type: ignore[misc]
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Merging rewrites the node, so each is checked once, before any merge has touched it.
        if not hasattr(node, "checked"):
            node.checked = True  # type: ignore[attr-defined]
            seen = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                    if key.value in seen:
                        problem = f'the key "{key.value}" appears twice'
                        raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                    seen.add(key.value)
            super().flatten_mapping(node)

    def text(self, node: yaml.ScalarNode) -> str:
        return str(node.value)

    def number(self, node: yaml.ScalarNode) -> Any:
        if ":" in node.value:  # 12:30 is text to Kubernetes, not base 60
            return node.value
        return (self.construct_yaml_int if node.tag.endswith("int") else self.construct_yaml_float)(node)


class _LenientLoader(_Loader):
    flatten_mapping = _SafeLoader.flatten_mapping


class _VerbatimLoader(_Loader):
    def number(self, node: yaml.ScalarNode) -> Any:
        return Number(node.value)


class _KubectlLoader(_Loader):
    def resolve(self, kind: type, value: str, implicit: Any) -> str:
        is_plain = kind is yaml.ScalarNode and implicit[0] and value != "<<"
        return _PLAIN if is_plain else str(super().resolve(kind, value, implicit))

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        return {as_key(key): value for key, value in super().construct_mapping(node, deep).items()}

    def binary(self, node: yaml.ScalarNode) -> str:
        return base64.b64decode(node.value).decode(errors="replace")


for _name in ("timestamp", "value", "binary"):
    _Loader.add_constructor(_TAG + _name, _Loader.text)
for _name in ("int", "float"):
    _Loader.add_constructor(_TAG + _name, lambda loader, node: loader.number(node))
_KubectlLoader.add_constructor(_PLAIN, lambda _, node: plain_scalar(node.value))
_KubectlLoader.add_constructor(_TAG + "binary", _KubectlLoader.binary)
