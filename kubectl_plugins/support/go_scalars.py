"""What an unquoted YAML scalar means to kubectl, whose library differs from PyYAML on numbers and booleans."""

from __future__ import annotations

import re

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.capitalize(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[1-9][0-9]*)")
_OLD_OCTAL = re.compile(r"[-+]?0[0-7]*")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LARGEST_INTEGER = 2**63


def plain_scalar(text: str) -> str | bool | int | float | None:
    if not text or text in _WORDS:
        return _WORDS.get(text)
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OLD_OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return int(number) if number.is_integer() and abs(number) < _LARGEST_INTEGER else number
    return text


def as_key(value: object) -> str:
    """JSON has only text for keys."""
    return str(value).lower() if isinstance(value, bool) else str(value)
