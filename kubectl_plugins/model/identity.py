"""Tells when reports from different clusters are about one operator, whatever installed it and under any name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.model.report import Report, api_groups_of
from kubectl_plugins.support.versions import is_newer, parse_version

Crds = frozenset[str]


def is_same_operator(crds: Crds, others: Crds) -> bool:
    """A release may add a group. But some operators share one, and some also control a CRD of another's."""
    if crds.isdisjoint(others):
        return False
    groups, other_groups = api_groups_of(crds), api_groups_of(others)
    if groups == other_groups:
        return True
    return (groups < other_groups or other_groups < groups) and 2 * len(crds & others) > len(crds | others)


def version_of(report: Report) -> str:
    """The operator's own, rather than its chart's, and spelt in one way."""
    text = report.app_version or report.version or ""
    return text.removeprefix("v") if text.startswith("v") and parse_version(text) else text


@dataclass(frozen=True)
class FleetOperator:
    """One operator, with its report from each cluster."""

    reports: tuple[Report, ...]

    @property
    def name(self) -> str:
        """That which most clusters call it."""
        names = Counter(report.name for report in self.reports)
        return min(names, key=lambda name: (-names[name], len(name), name))

    @property
    def versions(self) -> dict[str, list[str]]:
        """The contexts that have each version, of those that are known."""
        contexts: dict[str, list[str]] = {}
        for report in self.reports:
            if version := version_of(report):
                contexts.setdefault(version, []).append(report.context)
        return contexts

    @property
    def newest(self) -> str:
        newest = ""
        for version in filter(parse_version, self.versions):
            if not newest or is_newer(version, newest):
                newest = version
        return newest

    def to_dict(self) -> dict[str, Any]:
        groups = {group for report in self.reports for group in report.api_groups}
        return {"name": self.name, "apiGroups": sorted(groups), "versions": self.versions}


def fleet_operators(reports: Iterable[Report]) -> list[FleetOperator]:
    """By their APIs. One that has none yet, or none that we can see, goes by its name."""
    by_crds: dict[Crds, list[Report]] = {}
    for report in reports:
        by_crds.setdefault(report.crds, []).append(report)
    without_crds = by_crds.pop(frozenset(), [])
    groups: dict[Crds, list[Report]] = {}
    for crds in sorted(by_crds, key=lambda crds: (-len(crds), sorted(crds))):
        known = next((known for known in groups if is_same_operator(crds, known)), crds)
        groups.setdefault(known, []).extend(by_crds[crds])
    operators = list(groups.values())
    by_name = {report.name: members for members in operators for report in members}
    for report in without_crds:
        if report.name not in by_name:
            operators.append(by_name.setdefault(report.name, []))
        by_name[report.name].append(report)
    return sorted((FleetOperator(tuple(members)) for members in operators), key=lambda operator: operator.name)
