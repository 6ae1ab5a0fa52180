"""The plan for checked manifests. What needs an operator or a catalog to work first is left to the wait."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import (
    API_SERVICE,
    CLUSTER_ROLE_BINDING,
    CRD,
    MUTATING_WEBHOOKS,
    NAMESPACE,
    ROLE_BINDING,
    VALIDATING_WEBHOOKS,
)
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.manifests.api import NAME
from kubectl_plugins.engines.manifests.applying.change import AppliedManifests
from kubectl_plugins.engines.manifests.applying.checks import Input
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.engines.manifests.applying.step import ApplyManifest
from kubectl_plugins.engines.manifests.applying.workloads import follow_workloads
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.finding import Named, Ref
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.plan import HandOver, RequireServed, Results, Step, Together

_RANKS = {
    NAMESPACE: 0,
    CRD: 1,
    ROLE_BINDING: 3,
    CLUSTER_ROLE_BINDING: 3,
    API_SERVICE: 5,
    MUTATING_WEBHOOKS: 5,
    VALIDATING_WEBHOOKS: 5,
}


def plan_manifests(cluster: Cluster, checked: Input) -> ChangePlan:
    later = [entry for entry in checked.entries if entry.is_left_to_the_wait]
    steps: list[Step] = []
    for _, of_rank in itertools.groupby(
        sorted((entry for entry in checked.entries if not entry.is_left_to_the_wait), key=_rank), _rank
    ):
        tier = list(of_rank)
        crds = [entry.object for entry in tier if entry.manifest.is_a(CRD) and entry.is_changed]
        steps += [Together(list(map(ApplyManifest, tier))), RequireServed(crds)]

    def change(_: Results) -> Change:
        written = [(entry, entry.written.after) for entry in checked.entries if entry.written]
        for entry, item in written:
            if entry.applier:
                entry.change = entry.applier.follow_catalog(item)
        workloads = [item for entry, item in written if entry.is_operator]
        return AppliedManifests(
            checked=checked, workloads=gather(cluster, lambda snapshot: follow_workloads(snapshot, workloads))
        )

    return ChangePlan(
        steps=[*steps, HandOver(), *map(ApplyManifest, later)],
        label=NAME,
        change=change,
        operators=partial(_operators_in, checked),
        is_changing=any(entry.is_changed or entry.applier for entry in checked.entries if not entry.is_custom),
    )


def _operators_in(checked: Input, snapshot: Snapshot) -> Iterable[tuple[str, Named]]:
    found: dict[tuple[str, Ref], tuple[str, Named]] = {}
    for entry in (entry for entry in checked.entries if entry.is_operator and entry.live):
        engine = entry.applier.engine if entry.applier else NAME
        place = entry.applier.identify(entry.live) if entry.applier else (entry.live.name, entry.live.namespace)
        found |= {(engine, Ref.to(each)): (engine, each) for each in engines(engine)[0].find(snapshot, *place)}
    return found.values()


def _rank(entry: Entry) -> int:
    """A webhook comes after its server, and after all that it might refuse while that starts. Catalogs are last."""
    if entry.applier:
        return 6
    return 4 if entry.is_operator else next((rank for kind, rank in _RANKS.items() if entry.manifest.is_a(kind)), 2)
