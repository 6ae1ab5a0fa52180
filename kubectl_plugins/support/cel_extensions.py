"""What Flux's CEL has and our library lacks: optional fields, and the functions for strings, sets and base64."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from typing import Any

from celpy.celtypes import BoolType, BytesType, IntType, ListType, MapType, StringType

_STEP = r"\.\??(\w+)\b(?!\s*\()|\[\??([^\]]*)\]"
_LITERAL = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_EXTENDED = re.compile(rf"{_LITERAL}|(?P<optional>(?=\.\?|\[\?)(?:{_STEP})+)|\b(?P<library>sets|base64)\.(?=\w+\()")


class _Optional(ListType):
    """It holds its value, or nothing."""


def in_plain_cel(expression: str) -> str:
    """Once a field is optional, so are those below it."""

    def rewritten(found: re.Match[str]) -> str:
        if found["optional"]:
            return re.sub(_STEP, lambda step: f".optional_at({step[2] or repr(step[1])})", found[0])
        return f"{found['library']}_" if found["library"] else found[0]

    return _EXTENDED.sub(rewritten, expression)


def _optional_at(holder: Any, key: Any) -> _Optional:
    holder = next(iter(holder), None) if isinstance(holder, _Optional) else holder
    keys = list(holder) if isinstance(holder, MapType) else range(len(holder)) if isinstance(holder, list) else ()
    return _Optional([holder[key]] if (key if isinstance(key, str) else int(key)) in keys else [])


def _value(optional: _Optional) -> Any:
    (value,) = optional
    return value


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "optional_at": _optional_at,
    "hasValue": lambda optional: BoolType(len(optional) > 0),
    "value": _value,
    "orValue": lambda optional, otherwise: next(iter(optional), otherwise),
    "or": lambda optional, other: optional if len(optional) else other,
    "lowerAscii": lambda text: StringType(text.encode().lower().decode()),
    "upperAscii": lambda text: StringType(text.encode().upper().decode()),
    "trim": lambda text: StringType(text.strip()),
    "charAt": lambda text, index: StringType(str(text)[index : index + 1]),
    "substring": lambda text, start, end=None: StringType(str(text)[start:end]),
    "indexOf": lambda text, part, start=0: IntType(text.find(part, start)),
    "lastIndexOf": lambda text, part: IntType(text.rfind(part)),
    "replace": lambda text, old, new, most=-1: StringType(text.replace(old, new, most)),
    "split": lambda text, mark, most=0: ListType(map(StringType, text.split(mark, most - 1) if mark else text)),
    "join": lambda texts, mark="": StringType(str(mark).join(texts)),
    "sets_contains": lambda whole, part: BoolType(all(item in whole for item in part)),
    "sets_intersects": lambda one, other: BoolType(any(item in one for item in other)),
    "sets_equivalent": lambda one, other: BoolType(all(item in one and item in other for item in [*one, *other])),
    "base64_decode": lambda text: BytesType(base64.b64decode(text)),
    "base64_encode": lambda data: StringType(base64.b64encode(data).decode()),
}
