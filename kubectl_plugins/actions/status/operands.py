"""op-status --operands: an operator's resources, however the operator fares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.actions.status.judging import RulesFile, judging
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.operand import Operand
from kubectl_plugins.model.report import NotChecked, Report
from kubectl_plugins.model.summary import summary_of


@dataclass(frozen=True)
class Operands:
    operator: Report
    items: Sequence[Operand]
    not_checked: Sequence[NotChecked]

    def __iter__(self) -> Iterator[Operand]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


def list_operands(
    cluster: Source, name: str | None = None, *, probe: bool = True, health_rules: RulesFile = None, **scope: Any
) -> Operands:
    """An operator's custom resources in every namespace, each with its state. It takes the keywords of `status`.

    With no `name`, it has those of every operator in scope, and all in the namespace, the troubled ones first.
    """
    source, search = judging(cluster, probe, health_rules), Search.of(cluster, name, all_events=False, **scope)

    def judge(snapshot: Snapshot) -> Operands:
        now = source.now()
        operator = search.one(snapshot, now) if name else None
        found = search.find(snapshot, now) if name else search.all(snapshot, now)
        items = found.resources if name else sorted(found.resources, key=lambda operand: operand.urgency)
        return Operands(operator or summary_of(snapshot.origin.context, found), items, found.resources_not_checked)

    return gather(source, judge)
