"""op-status --operands: an operator's resources, however the operator fares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kubectl_plugins.actions.status.explain.owners import trace_all
from kubectl_plugins.actions.status.judging import RulesFile, judging
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import RECONCILE_FAILS, RESOURCE_FAILING
from kubectl_plugins.health.resources.verdict import Judged, judge_all, resources_of, with_operators_word
from kubectl_plugins.model.operand import Operand
from kubectl_plugins.model.report import NotChecked, Ref, Report, State, not_checked
from kubectl_plugins.model.summary import summary_of
from kubectl_plugins.ownership.controllers import CrdUser, crds_of

_OWN_WORDS = (RESOURCE_FAILING.code, RECONCILE_FAILS.code)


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

    With no `name`, it has those of every operator in scope, the troubled ones first.
    """
    source, search = judging(cluster, probe, health_rules), Search.of(cluster, name, all_events=False, **scope)

    def judge(snapshot: Snapshot) -> Operands:
        now = source.now()
        # A wait judges each operator in full, which a listing doesn't.
        operators = [search.one(snapshot, now)] if name else replace(search, waiting=True).all(snapshot, now)
        assessment = Assessment(snapshot, now)
        items = [operand for operator in operators for operand in operands_of(assessment, operator)]
        if name:
            return Operands(operators[0], items, not_checked(assessment.snapshot))
        items.sort(key=lambda operand: operand.urgency)
        return Operands(summary_of(snapshot.origin.context, operators), items, not_checked(assessment.snapshot))

    return gather(source, judge)


def operands_of(assessment: Assessment, operator: Report) -> list[Operand]:
    watched: dict[Ref, Judged] = {}
    operands = {}
    for name, user in crds_of(assessment.snapshot, engines(operator.engine)[0], operator).items():
        for crd in assessment.snapshot.list(CRD, name=name):
            for kind, resource, verdict in _resources(assessment.snapshot, crd, user, operator.namespace):
                ref = Ref.to(resource)
                is_watched = not resource.namespace or user.may_serve(resource.namespace)
                if is_watched:
                    watched[ref] = Judged(kind, resource, with_operators_word(verdict, resource, operator))
                outside = State.STUCK, "outside the operator's target namespaces"
                operands[ref] = Operand(ref, kind.api_version, *outside, is_watched, operator.name)
    unready = {ref: judged for ref, judged in watched.items() if judged.verdict.state is not State.READY}
    traces = trace_all(assessment, operator, list(unready.values()))
    verdicts = {ref: judged.verdict for ref, judged in watched.items()}
    verdicts |= {ref: traced.verdict for ref, traced in zip(unready, traces, strict=True)}
    return [
        replace(operand, state=verdicts[ref].state, message=_reason(verdicts[ref])) if ref in verdicts else operand
        for ref, operand in operands.items()
    ]


def _reason(verdict: Verdict) -> str:
    is_traced = verdict.finding and verdict.state is State.STUCK and verdict.finding.code not in _OWN_WORDS
    return verdict.finding.message if verdict.finding and is_traced else verdict.message


def _resources(snapshot: Snapshot, crd: Obj, user: CrdUser, own_namespace: str) -> list[Judged]:
    listings = resources_of(snapshot, crd, [*(user.targets or ()), own_namespace])
    judged = (judged for listing in listings for judged in judge_all(snapshot, crd, listing))
    return sorted(judged, key=lambda judged: (judged.resource.namespace, judged.resource.name))
