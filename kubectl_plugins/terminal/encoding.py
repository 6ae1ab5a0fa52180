"""Output in an encoding that lacks our marks, as a pipe's is on Windows."""

import codecs
import sys

_PLAIN = {"✔": "+", "✗": "x", "◎": "*", "►": ">", "→": "->", "…": "..."}


def use_plain_marks_where_needed() -> None:
    """They still differ from each other, and from the "?" of an unknown state."""
    codecs.register_error("plain-marks", _plain)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="plain-marks")


def _plain(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_PLAIN.get(character, "?") for character in error.object[error.start : error.end]), error.end
