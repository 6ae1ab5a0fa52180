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
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.effects import Creation, Deletion, Effect, Update
from kubectl_plugins.model.finding import Severity
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.safety.gate import with_losses

SomePlan = TypeVar("SomePlan", bound=Plan)
_DEEPEST = 3


def with_reactions(cluster: Cluster, plan: SomePlan) -> SomePlan:
    diffs, others = reactions_to(cluster, [] if plan.is_offline else plan.own_effects)
    findings = (finding for diff in diffs if _effects_in([diff]) for finding in diff.findings)
    warnings = [*plan.warnings, *(as_warning(each) for each in findings if each.severity is not Severity.INFO)]
    return replace(plan, effects=[*plan.effects, *others, *_effects_in(diffs)], warnings=list(dict.fromkeys(warnings)))


def reactions_to(cluster: Cluster, effects: Sequence[Effect], depth: int = _DEEPEST) -> tuple[list[Diff], list[Effect]]:
    """A diff for each HelmRelease that they set off, and all other effects. A chart may have a HelmRelease in turn."""
    if not (effects and depth):
        return [], []
    diffs, others = flux.preview_owners(cluster, effects)
    engines = (olm, olm_v1, kudo)
    others += gather(cluster, lambda seen: [each for engine in engines for each in engine.reactions(seen, effects)])
    writes = [each for each in (*others, *_effects_in(diffs)) if isinstance(each, Creation | Update | Deletion)]
    later_diffs, later = reactions_to(cluster, writes, depth - 1)
    return [*diffs, *later_diffs], [*others, *later]


def _effects_in(diffs: Sequence[Diff]) -> list[Effect]:
    return [effect for diff in diffs if diff.plan for effect in diff.plan.effects]


def as_the_gate_sees_it(cluster: Cluster, diff: Diff) -> Diff:
    """A preview gets the answer that its write would."""
    followed = replace(diff, plan=diff.plan and with_reactions(cluster, diff.plan))
    return gather(cluster, lambda snapshot: with_losses(snapshot, followed))
