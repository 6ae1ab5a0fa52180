"""Text from a cluster or a package, made safe for a terminal and a shell."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable

# Controls, line separators, lone surrogates, and the marks that reorder what a terminal shows.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def shell_line(words: Iterable[str]) -> str:
    """One line, whatever the words hold, which means the same once it is shown and pasted."""
    return " ".join(map(_word, words))


def _word(word: str) -> str:
    if not UNSAFE.search(word):
        return shlex.quote(word)
    data = word.encode(errors="replace")
    return (
        "$'" + "".join(chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\{byte:03o}" for byte in data) + "'"
    )
