"""Keeps what looks like a credential out of what we print."""

from __future__ import annotations

import base64
import re
from functools import reduce

HIDDEN = "***"
_SHORTEST_VALUE_TO_HIDE = 6  # shorter ones would match ordinary words
_WORDS = r"password|passwd|passphrase|token|secret|credentials?|(?:api|access|private|licen[sc]e)[_.-]?key"
_URL_USER = r"://[^/\s:@]*:(?!\d+\b(?![^\s\"']*@))"  # and not a host before its port
_IN_A_LINE = re.compile(rf"""(?i)({_URL_USER}|\bbearer |(?:{_WORDS})\\?"?(?:=|":|\\":) ?\\?"?)[^\s@"\\,&]+""")
_IN_A_SETTING = re.compile(rf"""(?im)((?:{_WORDS})(?:[_.-]?key)?["']?[ \t]*[=:][ \t]*)\S.*$""")
_NAME = re.compile(rf"(?i){_WORDS}|(?:^|[_.-])(?:key|pass|pwd|auth|dsn|salt)(?:$|[_.-])")
_NAME_OF_A_REFERENCE = re.compile(r"(?i)(?:names?|namespace|refs?|path|file|dir|secrets)$|^key$")


def without_credentials_in(line: str) -> str:
    """For a line of prose, such as a log's."""
    return _IN_A_LINE.sub(rf"\1{HIDDEN}", line)


def without_secret_settings(text: str) -> str:
    """For a flag or a file of settings, where a credential takes the rest of its line."""
    if "PRIVATE KEY-----" in text:
        return HIDDEN
    return without_credentials_in(_IN_A_SETTING.sub(rf"\1{HIDDEN}", text))


def names_a_credential(name: str) -> bool:
    """Such as DB_PASSWORD or apiKey, and not secretName."""
    return bool(_NAME.search(name)) and not _NAME_OF_A_REFERENCE.search(name)


def without_values(text: str, values: object) -> str:
    """An error can quote any of them."""
    if isinstance(values, dict | list):
        return reduce(without_values, values.values() if isinstance(values, dict) else values, text)
    if not (isinstance(values, str) and values):
        return text
    if len(values) < _SHORTEST_VALUE_TO_HIDE:
        return text.replace(f'"{values}"', f'"{HIDDEN}"').replace(f"'{values}'", f"'{HIDDEN}'")
    return text.replace(values, HIDDEN).replace(base64.b64encode(values.encode(errors="replace")).decode(), HIDDEN)
