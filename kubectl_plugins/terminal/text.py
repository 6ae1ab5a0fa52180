"""Text that is safe to show, and colour where it is wanted."""

from __future__ import annotations

import os
from typing import TextIO

from kubectl_plugins.support.masking import masked
from kubectl_plugins.support.quoting import UNSAFE

_COLOURS = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}


def visible(text: object) -> str:
    """One line with no credential, in which nothing from a cluster or a package can drive the terminal."""
    return UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), masked(str(text)))


def visible_lines(text: str, indent: str = "") -> list[str]:
    return [indent + visible(line) for line in masked(text.strip()).split("\n") if line.strip()]


def takes_escapes(stream: TextIO) -> bool:
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # The old Windows console prints escapes as they are; its successors set one of these.
    return os.name != "nt" or any(name in os.environ for name in ("WT_SESSION", "TERM", "TERM_PROGRAM"))


def paint(text: str, colour: str, stream: TextIO) -> str:
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if colour and takes_escapes(stream) else text
