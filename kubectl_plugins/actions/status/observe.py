"""op-status NAME --observe: watches an operator's resources and what they own, to find loops and fights."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kubectl_plugins.actions.verdicts.owners import workloads_in
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD, ENDPOINT_SLICE, LEASE, POD, VOLUME, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.cluster.recording import record
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.codes import HOT_LOOP
from kubectl_plugins.health.operators.churn import History, findings_on
from kubectl_plugins.health.operators.copies import Rival
from kubectl_plugins.health.operators.metrics import findings_in, metrics_probe
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.health.resources.verdict import resources_of
from kubectl_plugins.model.codes import NOT_VISIBLE
from kubectl_plugins.model.finding import Finding, Ref, in_order, worst
from kubectl_plugins.model.report import Component, NotChecked, Report
from kubectl_plugins.model.wording import counted, listed, plural
from kubectl_plugins.ownership.controllers import crds_of, unseen_in
from kubectl_plugins.ownership.dependents import Dependents
from kubectl_plugins.support.durations import format_duration

# These change by design, or only follow their Pods.
_RESTLESS = (LEASE.name, ENDPOINT_SLICE.name, "Endpoints", POD.name, VOLUME.name)
_MOST_NAMESPACES = 4  # with more, one watch covers them all


class _Subjects(NamedTuple):
    uids: set[str]
    resources: int
    queries: list[Query]
    pods: list[Obj]  # the operator's
    unseen: tuple[NotChecked, ...]


def observe(cluster: Cluster, report: Report, seconds: float) -> Report:
    """The report, with what that long a look adds to it."""
    subjects = gather(cluster, lambda snapshot: _subjects(snapshot, report))
    probes = [
        (pod, Query(probe.kind, probe.namespace, probe=probe)) for pod in subjects.pods if (probe := metrics_probe(pod))
    ]
    before = in_parallel(cluster.fetch, [query for _, query in probes])
    history, start = History(subjects.uids), time.monotonic()
    gaps = record(cluster, subjects.queries, seconds, history.add)
    after = in_parallel(cluster.fetch, [query for _, query in probes])
    found = list(findings_on(history.churn(start, seconds), report.findings))
    for (pod, query), first, second in zip(probes, before, after, strict=True):
        from_metrics = gather(
            cluster,
            partial(findings_in, pod=pod, before=first, after=second, seconds=seconds, resources=subjects.resources),
        )
        found += [finding for finding in from_metrics if not found or finding.code != HOT_LOOP.code]
        gaps |= {query: second.gap} if second.gap is Gap.FORBIDDEN else {}
    if failed := [query.kind.name for query, gap in gaps.items() if gap is Gap.UNAVAILABLE]:
        found.append(NOT_VISIBLE.at(Ref(failed[0], ""), f"{listed(map(plural, failed))} could not be watched"))
    is_fight = any(isinstance(finding.facts, Rival) for finding in found)
    findings = [
        *(finding for finding in report.findings if not (is_fight and isinstance(finding.facts, Rival))),
        *found,
    ]
    unwatched = (NotChecked(query.kind.name, query.namespace or "", gap.value) for query, gap in gaps.items())
    return replace(
        report,
        state=worst(report.state, *(finding.state for finding in found)),
        findings=in_order(findings),
        components=(*report.components, _as_step(subjects, seconds, found)),
        not_checked=tuple(sorted({*report.not_checked, *subjects.unseen, *unwatched})),
    )


def _subjects(snapshot: Snapshot, report: Report) -> _Subjects:
    view, owners = snapshot.branch(), []
    for name, user in crds_of(snapshot, engines(report.engine)[0], report).items():
        for crd in view.list(CRD, name=name):
            listings = resources_of(view, crd, [*(user.targets or ()), report.namespace])
            owners += [
                (defined_kind(crd), item)
                for listing in listings
                for item in listing
                if user.may_serve(item.namespace) or not item.namespace
            ]
    dependents = Dependents(view, snapshot).below(owners)
    watched = [*owners, *((item.kind, item.object) for item in dependents if item.kind.name not in _RESTLESS)]
    places: dict[Kind, set[str]] = defaultdict(set)
    for kind, item in watched:
        places[kind].add(item.namespace)
    queries = [
        Query(kind, place or None, with_managers=True)
        for kind, namespaces in places.items()
        for place in (sorted(namespaces) if len(namespaces) <= _MOST_NAMESPACES else [""])
    ]
    pods = [pod for workload in workloads_in(snapshot, report) for pod in pods_of(snapshot, workload)]
    return _Subjects({item.uid for _, item in watched}, len(owners), queries, pods, tuple(unseen_in(view)))


def _as_step(subjects: _Subjects, seconds: float, found: Sequence[Finding]) -> Component:
    state = worst(*(finding.state for finding in found))
    outcome = "" if found else ": no loop and no fight"
    return Component(
        Ref("Observed", ""), state, f"{counted(len(subjects.uids), 'object')} for {format_duration(seconds)}{outcome}"
    )
