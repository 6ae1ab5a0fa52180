"""What the operator of one API does about a drain. Users add such rules to their file of health rules."""

from __future__ import annotations

import contextlib

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Blocked, DrainRule, HealthRule, Origin
from kubectl_plugins.health.resources.rules import best_rule

_BUILT_IN_RULES = (
    HealthRule(
        "the built-in rule",
        "postgresql.cnpg.io/v1",
        "Cluster",
        drain=DrainRule(
            moves_once_cordoned=True,
            blocked=(
                Blocked(
                    when="spec.instances == 1",
                    because="it has a single instance",
                    advice="To drain with no downtime, run a second instance on another node. Or accept downtime:",
                    patch='{"spec": {"enablePDB": false}}',
                ),
                Blocked(
                    when="metadata.annotations['cnpg.io/reconciliationLoop'] == 'disabled'",
                    because="it is paused, so nothing moves its primary",
                    advice="Resume it:",
                    patch='{"metadata": {"annotations": {"cnpg.io/reconciliationLoop": null}}}',
                ),
            ),
        ),
    ),
    HealthRule(
        "the built-in rule",
        "elasticsearch.k8s.elastic.co/v1",
        "Elasticsearch",
        drain=DrainRule(
            blocked=(
                Blocked(
                    when="status.health != 'green'",
                    because="its health is not green",
                    advice="Repair its health. Or risk its shards, with an empty spec.podDisruptionBudget:",
                    patch='{"spec": {"podDisruptionBudget": {}}}',
                ),
                Blocked(
                    when="true",
                    because="it has a single master, data or ingest node, or a budget of your own",
                    advice="Raise spec.nodeSets[].count. Or accept downtime, with an empty spec.podDisruptionBudget:",
                    patch='{"spec": {"podDisruptionBudget": {}}}',
                ),
            ),
        ),
    ),
)


def drain_rule_for(origin: Origin, kind: Kind) -> DrainRule | None:
    rule = best_rule(kind, [rule for rule in origin.health_rules if rule.drain], _BUILT_IN_RULES)
    return rule.drain if rule else None


def what_blocks(rule: DrainRule, resource: Obj) -> Blocked | None:
    """The first that holds. One that reads a field which isn't there doesn't."""
    from kubectl_plugins.support.cel import CelError, evaluate

    for blocked in rule.blocked:
        with contextlib.suppress(CelError):
            if evaluate(blocked.when, resource):
                return blocked
    return None
