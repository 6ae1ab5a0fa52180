"""Reads text, YAML and JSON as people really save them. Every file that we read comes through here."""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.yaml_reading import MAX_DEPTH, TOO_DEEP, Documents, Number, Parser

MAX_BYTES = 16 * 2**20  # for settings; dumps pass a larger limit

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
        yield from Documents(
            text, verbatim_numbers=verbatim_numbers, repeats_allowed=repeats_allowed, as_kubectl=as_kubectl
        )


def count_values(text: str, source: object, most: int) -> int:
    """Of a YAML or JSON stream, without building them. It stops counting above `most`."""
    if re.match(r'\s*[{\[]\s*["{\[]', text):
        return sum(map(re.sub(r'"[^"\\]*(?:\\.[^"\\]*)*"', "", text).count, ",:[{"))
    with _explaining_errors(text, source):
        values = (event for event in yaml.parse(text, Parser) if isinstance(event, yaml.NodeEvent))
        return sum(1 for _ in itertools.islice(values, most + 1))


def yaml_events(text: str, source: object) -> list[yaml.Event]:
    """For a file that another program reads: only its syntax is checked."""
    with _explaining_errors(text, source):
        return list(yaml.parse(text, Parser))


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
        raise FileError(source, TOO_DEEP)
    return documents


def _nests(node: Any) -> bool:
    return isinstance(node, dict | list)
