"""Lists and counts for messages."""

from __future__ import annotations

from collections.abc import Iterable

_MOST_NAMES = 8
_CHECKS = {
    "PodLog": "logs",
    "ServiceProxy": "calls to Services",
    "DryRun": "dry runs",
    "APIResourceList": "API discovery",
    "ReleaseRecord": "release records",
    "CatalogContent": "catalog contents",
    "CustomResource": "custom resources",
    "UnpackedBundle": "unpacked bundles",
    "ServerVersion": "the server's version",
}


def listed(names: Iterable[str], most: int = _MOST_NAMES) -> str:
    """`a, b and 3 more`, so that a message stays readable whatever the count."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def plural(kind: str) -> str:
    """What to call the objects of a kind, or the probes that go by that name under `notChecked`."""
    return _CHECKS.get(kind, f"{kind}s")


def near_matches(name: str, known: Iterable[str]) -> list[str]:
    import difflib

    known = sorted(set(known))
    close = difflib.get_close_matches(name.lower(), known, n=3, cutoff=0.7)
    return list(dict.fromkeys([*close, *(other for other in known if name.lower() in other)]))[:5]


def shortened(text: str, most: int) -> str:
    """In the middle, since an error ends with its cause."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"
