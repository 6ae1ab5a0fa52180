"""Label selectors, in both of their spellings: kubectl's text and an object's LabelSelector."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kubectl_plugins.cluster.objects import Obj

_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_WORD}"
_TERM = re.compile(
    r"(?P<absent>!)?\s*(?P<key>[^\s!=(),]+)\s*"
    r"(?:(?P<sign>==|=|!=)\s*(?P<value>[^\s!=(),]*)|(?<=\s)(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(_KEY, self.key):
            raise ValueError(f'"{self.key}" is not a label key')
        if self.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise ValueError(f'"{self.operator}" is not a selector operator')
        if bool(self.values) != self.operator.endswith("In"):
            raise ValueError(f'{self.operator} on "{self.key}" {"takes no" if self.values else "needs"} values')
        for value in self.values:
            if value and not re.fullmatch(_WORD, value):
                raise ValueError(f'"{value}" is not a label value')

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if not self.values:
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            return f"{self.key}{'=' if self.operator == 'In' else '!='}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(NamedTuple):
    """Matches everything when empty. The constructors raise ValueError for a malformed selector."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Selector:
        terms = re.split(r",(?![^(]*\))", text) if text.strip() else []
        return cls(tuple(_parse_term(term.strip()) for term in terms))

    @classmethod
    def from_object(cls, selector: Obj) -> Selector:
        labels = [Requirement(key, "In", (value,)) for key, value in sorted(selector.table("matchLabels").items())]
        expressions = [
            Requirement(term.text("key"), term.text("operator"), tuple(term.texts("values")))
            for term in selector.parts("matchExpressions")
        ]
        return cls((*labels, *expressions))

    def to_object(self) -> dict[str, Any]:
        labels: dict[str, str] = {}
        expressions = []
        for term in self.requirements:
            if term.operator == "In" and len(term.values) == 1 and term.key not in labels:
                labels[term.key] = term.values[0]
            else:
                values = {"values": list(term.values)} if term.values else {}
                expressions.append({"key": term.key, "operator": term.operator, **values})
        return {key: part for key, part in (("matchLabels", labels), ("matchExpressions", expressions)) if part}

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __bool__(self) -> bool:
        return bool(self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


EVERYTHING = Selector()


def _parse_term(term: str) -> Requirement:
    match = _TERM.fullmatch(term)
    if not match or (match["absent"] and (match["sign"] or match["set"])):
        raise ValueError(f'"{term}" is not a selector term like a=b, a!=b, a in (b,c), a or !a')
    if match["sign"]:
        return Requirement(match["key"], _OPERATORS[match["sign"]], (match["value"],))
    if match["set"]:
        values = tuple(value.strip() for value in match["values"].split(","))
        return Requirement(match["key"], _OPERATORS[match["set"]], values)
    return Requirement(match["key"], "DoesNotExist" if match["absent"] else "Exists")
