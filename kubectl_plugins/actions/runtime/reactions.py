"""What controllers do about a plan's writes. It is the same whichever command has planned them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.engines.helm import reactions as flux
from kubectl_plugins.engines.kudo import reactions as kudo
from kubectl_plugins.engines.olm import reactions as olm
from kubectl_plugins.engines.olm_v1 import reactions as olm_v1
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.safety.gate import with_losses

SomePlan = TypeVar("SomePlan", bound=Plan)


def with_reactions(cluster: Cluster, plan: SomePlan) -> SomePlan:
    own = [] if plan.is_offline else plan.own_effects
    by_flux = flux.foresee(cluster, own)
    warnings = dict.fromkeys([*plan.warnings, *by_flux.warnings])
    return replace(plan, effects=[*plan.effects, *by_engines(cluster, own), *by_flux.effects], warnings=list(warnings))


def by_engines(cluster: Cluster, effects: Sequence[Effect]) -> list[Effect]:
    engines = (olm, olm_v1, kudo)
    return gather(cluster, lambda seen: [each for engine in engines for each in engine.reactions(seen, effects)])


def as_the_gate_sees_it(cluster: Cluster, diff: Diff) -> Diff:
    """A preview gets the answer that its write would."""
    followed = replace(diff, plan=diff.plan and with_reactions(cluster, diff.plan))
    return gather(cluster, lambda snapshot: with_losses(snapshot, followed))
