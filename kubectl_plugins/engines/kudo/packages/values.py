"""Parameter values. In the cluster each is text, whatever its type."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.files import FileError, parse_document, read_text
from kubectl_plugins.support.yaml_reading import Number
from kubectl_plugins.support.yaml_writing import to_yaml

STRUCTURED = {"array": list, "map": dict}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_BOOLEANS = ("1", "t", "T", "TRUE", "true", "True", "0", "f", "F", "FALSE", "false", "False")


def plain_text(value: Any) -> str:
    """A value as Go prints it, except that numbers keep their digits."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{' '.join(map(plain_text, value))}]"
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{plain_text(item)}' for key, item in _sorted(value).items())}]"
    return "<nil>" if value is None else str(value)


def yaml_text(value: Any) -> str:
    return re.sub(r"(?m)^\.\.\.\n\Z", "", to_yaml(_sorted(value)))  # a lone scalar gets an end-of-document line


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {plain_text(key): _sorted(value[key]) for key in sorted(value, key=plain_text)}
    return [_sorted(item) for item in value] if _nests(value) else value


def given_values(
    files: Sequence[str | os.PathLike[str]] | None, parameters: Mapping[str, Any] | None
) -> dict[str, str | None]:
    """Later files beat earlier ones, and `parameters` beat them all. None removes a value."""
    if isinstance(files, str | os.PathLike):
        raise InvalidRequest("parameter_files must be a list of files")
    values: dict[str, Any] = {}
    for path in files or ():
        values |= _read_file(os.fspath(path))
    values |= parameters or {}
    return {name: _as_text(value) for name, value in values.items()}


def _as_text(value: Any) -> str | None:
    if value is None:
        return None
    return yaml_text(value) if _nests(value) else plain_text(value)


def _read_file(path: str) -> dict[str, Any]:
    source = "standard input" if path == "-" else path
    document = parse_document(read_text(path), source, verbatim_numbers=True)
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise FileError(source, "it is not a map of parameters", fix="Write one `NAME: value` a line.")
    for name, value in document.items():
        if value is None:
            fix = f'Write "" for an empty value, or remove the present one with -p {name}-.'
            raise FileError(source, f"parameter {name} has no value", fix=fix)
    return {plain_text(name): value for name, value in document.items()}


def expectation(value: str, value_type: str) -> str:
    """What a value of this type must be, if `value` isn't that."""
    if value_type == "integer" and not (re.fullmatch(r"[-+]?[0-9]{1,30}", value) and -(2**63) <= int(value) < 2**63):
        return "a whole number of up to 64 bits"
    if value_type == "number" and not (_NUMBER.fullmatch(value) and abs(float(value)) != float("inf")):
        return "a number"
    if value_type == "boolean" and value not in _BOOLEANS:
        return "true or false"
    if value_type in STRUCTURED and not isinstance(_parsed(value), STRUCTURED[value_type] | None):
        return "a YAML list, such as [a, b]" if value_type == "array" else "a YAML map, such as {a: b}"
    return ""


def is_same_value(one: str | None, other: str | None, value_type: str) -> bool:
    """Whether templates get the same from both: lists and maps reach them parsed."""
    if one is None or other is None or value_type not in STRUCTURED:
        return one == other
    return repr(_sorted(_parsed(one))) == repr(_sorted(_parsed(other)))


def as_kudo_keeps(text: str, value_type: str) -> Any:
    """What is left of a default once KUDO's own client has read it: of a number, only its value."""
    if value_type in STRUCTURED:
        return _by_value(_parsed(text, verbatim_numbers=True))
    return _by_value(Number(text))


def _by_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {plain_text(key): _by_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_by_value(item) for item in value]
    return float(value) if isinstance(value, Number) and _NUMBER.fullmatch(value) else value


def _parsed(text: str, *, verbatim_numbers: bool = False) -> Any:
    try:
        return parse_document(text, "", verbatim_numbers=verbatim_numbers)
    except FileError:
        return text
