"""What controllers do about a plan's writes. It is the same whichever command has planned them."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.engines.helm import reactions as flux
from kubectl_plugins.engines.kudo import reactions as kudo
from kubectl_plugins.engines.olm import reactions as olm
from kubectl_plugins.engines.olm_v1 import reactions as olm_v1
from kubectl_plugins.model.plan import Plan

SomePlan = TypeVar("SomePlan", bound=Plan)


def with_reactions(cluster: Cluster, plan: SomePlan) -> SomePlan:
    own = [] if plan.is_offline else plan.own_effects
    by_engines = gather(
        cluster, lambda seen: [each for engine in (olm, olm_v1, kudo) for each in engine.reactions(seen, own)]
    )
    by_flux = flux.foresee(cluster, own)
    warnings = dict.fromkeys([*plan.warnings, *by_flux.warnings])
    return replace(plan, effects=[*plan.effects, *by_engines, *by_flux.effects], warnings=list(warnings))
