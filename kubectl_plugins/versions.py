"""Semantic versions, read as leniently as operators write them."""

from semver import Version


def parse_version(text: str) -> Version | None:
    """`v1.2` reads as 1.2.0. None if `text` is no version."""
    try:
        return Version.parse(text.strip().removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:
        return None


def is_newer(version: str, than: str) -> bool:
    """False also when either can't be read: nothing is known to be newer then."""
    left, right = parse_version(version), parse_version(than)
    return left is not None and right is not None and left > right


def is_same(version: str, other: str) -> bool:
    """Unlike semver's equality this tells builds apart, since each build is a bundle of its own."""
    left, right = parse_version(version), parse_version(other)
    return str(left) == str(right) if left and right else version == other != ""
