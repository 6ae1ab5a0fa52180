"""Validates a resource against a CRD's schema, as OLM does before it replaces the CRD."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import re2
from jsonschema import Draft4Validator, FormatChecker, ValidationError, validators

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.upgrades.schemas import NOT_EVALUATED, children, field_path

_LIMITS = {
    "type": "must be of type",
    "enum": "must be one of",
    "pattern": "must match",
    "format": "must have the format",
    "multipleOf": "must be a multiple of",
    "maximum": "is above the maximum of",
    "minimum": "is below the minimum of",
    **{f"max{what}": "is longer than" for what in ("Length", "Items", "Properties")},
    **{f"min{what}": "is shorter than" for what in ("Length", "Items", "Properties")},
}
_COPIED = (*_LIMITS, "exclusiveMaximum", "exclusiveMinimum")
_FORMATS = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
_DATE_TIME = r"(?i)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$"
# The server checks these too, and passes over any other.
_OTHER_FORMATS = "bsonobjectid byte cidr creditcard duration hexcolor hostname isbn.* k8s-.* mac rgbcolor ssn uri uuid."


class Validator:
    """`old` is the schema that the resources were admitted under."""

    def __init__(self, schema: Obj, old: Obj, *, applies_defaults: bool) -> None:
        self._applies_defaults = applies_defaults
        compiled = cache(_compiled)
        keywords = {
            "pattern": partial(_check_pattern, compiled),
            "format": partial(_check_format, compiled),
            "required": _check_required,
        }
        self._validator = validators.extend(Draft4Validator, keywords)(self._as_json_schema(schema, old))  # type: ignore[no-untyped-call]

    def faults(self, resource: Obj) -> dict[str, str]:
        """By field. They quote the schema, and never the resource."""
        return {field_path(error.absolute_path): _in_words(error) for error in self._validator.iter_errors(resource)}

    def _as_json_schema(self, schema: Obj, old: Obj) -> dict[str, Any]:
        result = {key: schema[key] for key in _COPIED if schema.get(key) not in (None, "", [])}
        if old.get("format") == result.get("format"):
            result.pop("format", None)
        if schema.get("x-kubernetes-int-or-string"):
            result["type"] = ["integer", "string"]
        if schema.get("nullable") and "type" in result:
            result["type"] = ["null", *(result["type"] if isinstance(result["type"], list) else [result["type"]])]
        properties, earlier = children(schema), children(old)
        result["properties"] = {
            name: self._as_json_schema(child, earlier.get(name, Obj())) for name, child in properties.items()
        }
        defaulted = {name for name, child in properties.items() if self._applies_defaults and "default" in child}
        result["required"] = [name for name in schema.texts("required") if name not in defaulted]
        for key in (key for key in ("items", "additionalProperties", "not") if schema.part(key)):
            result[key] = self._as_json_schema(schema.part(key), old.part(key))
        for key in (key for key in ("allOf", "anyOf", "oneOf") if schema.parts(key)):
            result[key] = [self._as_json_schema(child, old) for child in schema.parts(key)]
        return {key: value for key, value in result.items() if key == "not" or value not in ({}, [])}


def _compiled(pattern: str) -> Any:
    """With RE2, as in Go: the same syntax, and no pattern of a package can hang us."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None


def _check_pattern(
    compiled: Callable[[str], Any], _: object, pattern: str, value: object, __: object
) -> Iterator[ValidationError]:
    if isinstance(value, str) and not (compiled(pattern) and compiled(pattern).search(value)):
        yield ValidationError("")


def _check_format(
    compiled: Callable[[str], Any], _: object, name: str, value: object, __: object
) -> Iterator[ValidationError]:
    if not isinstance(value, str):
        return
    if not (compiled(_DATE_TIME).match(value) if name == "date-time" else _FORMATS.conforms(value, name)):
        yield ValidationError("")
    elif compiled(_OTHER_FORMATS.replace(" ", "|")).fullmatch(name):
        yield ValidationError(NOT_EVALUATED)


def _check_required(_: object, names: list[str], value: object, __: object) -> Iterator[ValidationError]:
    for name in names if isinstance(value, dict) else ():
        if name not in value:  # type: ignore[operator]
            yield ValidationError("is required", path=[name])


def _in_words(error: ValidationError) -> str:
    if error.validator == "required" or error.message == NOT_EVALUATED:
        return error.message
    if words := _LIMITS.get(str(error.validator)):
        limit = error.validator_value
        return f"{words} {limit if isinstance(limit, str) else json.dumps(limit)}"
    return f"doesn't satisfy its schema's {error.validator}"
