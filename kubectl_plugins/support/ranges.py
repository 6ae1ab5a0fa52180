"""Version ranges as OLM v1 reads them: `1.2.3`, `1.2.x`, `>=1.2 <2`, `~1.2`, `^1`, `!=1.3.0 || 2.x`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from semver import Version

from kubectl_plugins.support.versions import parse_version

_PART = r"(?:0|[1-9][0-9]{0,17}|[xX*])"
_TERM = re.compile(
    rf"\s*(?P<sign>!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*v?(?P<numbers>{_PART}(?:\.{_PART}){{0,2}})"
    r"(?:-(?P<prerelease>[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*))?(?:\+[0-9A-Za-z.-]+)?(?:\s*,(?=\s*\S)|\s+|$)"
)
_SPELLINGS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}


@dataclass(frozen=True)
class _Term:
    sign: str
    version: Version
    given: int  # how many of its three numbers were written, and no wildcard

    def allows(self, version: Version) -> bool:
        ours, theirs = self.version.to_tuple()[:3], version.to_tuple()[:3]

        def agree(count: int) -> bool:
            return ours[:count] == theirs[:count]

        is_it = version == self.version if self.given == 3 else agree(self.given)
        not_below = version >= self.version
        if self.sign == "~":
            return not_below and (agree(min(self.given, 2)) or (self.given == 3 and not any(ours)))
        if self.sign == "^":
            return not_below and agree(min(self.given, next((index + 1 for index in range(3) if ours[index]), 3)))
        outcomes = {
            "=": is_it and not_below,
            "!=": not is_it,
            ">": not_below and not is_it,
            ">=": not_below,
            "<": not not_below,
            "<=": is_it or not not_below,
        }
        return outcomes[self.sign]


@dataclass(frozen=True)
class Range:
    alternatives: tuple[tuple[_Term, ...], ...]

    @classmethod
    def parse(cls, text: str) -> Range | None:
        alternatives = tuple(map(_terms, text.split("||")))
        return cls(alternatives) if all(alternatives) else None

    def allows(self, text: str) -> bool:
        version = parse_version(text)
        return version is not None and any(_all_allow(terms, version) for terms in self.alternatives)

    def lies_below(self, text: str) -> bool:
        """Whether each version that it allows is older than this one."""
        if (floor := parse_version(text)) is None:
            return False
        # The lowest version from `floor` on that it allows, if any, is at one of its edges or just past it.
        edges = [floor, *(term.version for terms in self.alternatives for term in terms)]
        candidates = (
            candidate
            for edge in edges
            for candidate in (edge, edge.finalize_version(), edge.bump_patch(), edge.bump_minor(), edge.bump_major())
        )
        return not any(candidate >= floor and self.allows(str(candidate)) for candidate in candidates)


def _all_allow(terms: tuple[_Term, ...], version: Version) -> bool:
    takes_prereleases = any(term.version.prerelease for term in terms)
    return (takes_prereleases or not version.prerelease) and all(term.allows(version) for term in terms)


def _terms(text: str) -> tuple[_Term, ...]:
    """Nothing if it is malformed."""
    terms, position, text = [], 0, text.strip()
    while position < len(text):
        if not (match := _TERM.match(text, position)):
            return ()
        numbers = [int(digits) for digits in re.split(r"[xX*]", match["numbers"])[0].split(".") if digits]
        major, minor, patch = [*numbers, 0, 0, 0][:3]
        sign = _SPELLINGS.get(match["sign"], match["sign"])
        terms.append(_Term(sign, Version(major, minor, patch, match["prerelease"]), len(numbers)))
        position = match.end()
    return tuple(terms)
