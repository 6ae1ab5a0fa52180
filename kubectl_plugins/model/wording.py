"""Lists and counts for messages."""

from __future__ import annotations

import re
from collections.abc import Iterable

_MOST_NAMES = 8
_LONGEST_IN_A_HEADLINE = 200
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
    return f"{count} {noun if count == 1 else _pluralized(noun)}"


def plural(kind: str) -> str:
    """What to call the objects of a kind, or the probes that go by that name under `notChecked`."""
    return _CHECKS.get(kind, _pluralized(kind))


def _pluralized(noun: str) -> str:
    """By the rules that the API's own plurals follow."""
    if noun.endswith("Endpoints"):
        return noun
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def near_matches(name: str, known: Iterable[str]) -> list[str]:
    import difflib

    known = sorted(set(known))
    close = difflib.get_close_matches(name.lower(), known, n=3, cutoff=0.7)
    return list(dict.fromkeys([*close, *(other for other in known if name.lower() in other)]))[:5]


def misspelt(name: str, known: Iterable[str]) -> str:
    """The one of these that a slip of a letter or two would turn into that name, if there is one."""
    import difflib

    close = difflib.get_close_matches(name, sorted({*known} - {name}), n=1, cutoff=0.75)
    is_a_slip = close and sum(step[0] != " " for step in difflib.ndiff(name, close[0])) <= 2
    return close[0] if is_a_slip else ""


def in_brief(message: str, evidence: str) -> str:
    """With as much of the evidence as fits a headline. An error ends with its cause, so it loses its start."""
    parts = evidence.strip().rpartition("\n")[2].strip(" \t*").split(": ")
    endings = (": ".join(parts[start:]) for start in range(len(parts)))
    ending = next((text for text in endings if len(text) <= _LONGEST_IN_A_HEADLINE), "")
    return f"{message}: {ending}" if ending else message


def shortened(text: str, most: int) -> str:
    """In the middle, since an error ends with its cause."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"


def flag_for(option: str) -> str:
    flags = {"parameters": "-p", "parameter_files": "-P", "set_values": "--set"}
    return flags.get(option, f"--{option.replace('_', '-')}")
