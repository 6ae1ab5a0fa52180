"""Lists and counts for messages."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

_MOST_NAMES = 8


def listed(names: Iterable[str], most: int = _MOST_NAMES) -> str:
    """`a, b and 3 more`, so that a message stays readable whatever the count."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def near_matches(name: str, known: Iterable[str]) -> list[str]:
    known = sorted(set(known))
    close = difflib.get_close_matches(name.lower(), known, n=3, cutoff=0.7)
    return list(dict.fromkeys([*close, *(other for other in known if name.lower() in other)]))[:5]
