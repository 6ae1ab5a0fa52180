"""Semantic versions, read as leniently as operators write them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from semver import Version


def parse_version(text: str) -> Version | None:
    """`v1.2` reads as 1.2.0. None if `text` is no version."""
    from semver import Version  # most verdicts compare only equal texts, and need not load it

    try:
        return Version.parse(text.strip().removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:
        return None


def is_newer(version: str, than: str) -> bool:
    """False also when either can't be read: nothing is known to be newer then."""
    both = _parse_if_different(version, than)
    return both is not None and both[0] > both[1]


def is_same(version: str, other: str) -> bool:
    """Unlike semver's equality this tells builds apart, since each build is a bundle of its own."""
    both = _parse_if_different(version, other)
    return str(both[0]) == str(both[1]) if both else version == other != ""


def _parse_if_different(first: str, second: str) -> tuple[Version, Version] | None:
    if first and second and first != second and (left := parse_version(first)) and (right := parse_version(second)):
        return left, right
    return None
