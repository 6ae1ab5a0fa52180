"""Rules for one kind of resource, in the form of Flux's healthCheckExprs. Ours have the same form as users'."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import HealthRule, Origin
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.resources.reading import failing, not_understood
from kubectl_plugins.model.finding import State

BUILT_IN_RULES = (
    # A Gateway is Accepted long before it serves. A route's status needs no rule.
    HealthRule(
        source="the built-in rule",
        api_version="gateway.networking.k8s.io/v1",
        kind="Gateway",
        failed="status.conditions.exists(c, c.type in ['Accepted', 'Programmed'] && c.status == 'False'"
        " && !(c.reason in ['Pending', 'NotReconciled'])) || (has(status.listeners) && status.listeners.exists(l,"
        " has(l.conditions) && l.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False')))",
        current="status.conditions.exists(c, c.type == 'Programmed' && c.status == 'True')",
    ),
)


def rule_for(origin: Origin, kind: Kind) -> HealthRule | None:
    return best_rule(kind, [rule for rule in origin.health_rules if rule.current], BUILT_IN_RULES)


def best_rule(kind: Kind, users: Sequence[HealthRule], ours: Sequence[HealthRule]) -> HealthRule | None:
    """By group, whatever the version. One for the kind outranks one for its whole group, and a user's outranks ours."""
    for rules in (users, ours):
        fitting = [rule for rule in rules if rule.group == kind.group and rule.kind in ("", kind.name)]
        if fitting:
            return max(fitting, key=lambda rule: bool(rule.kind))
    return None


def by_rule(rule: HealthRule, resource: Obj) -> Verdict:
    """As in Flux, the first expression that holds decides, and with none it is in progress."""
    from kubectl_plugins.support.cel import CelError, evaluate

    said = "\n".join(
        f"{entry.text('type')}={entry.get('status')}: {entry.text('message') or entry.text('reason')}"
        for entry in resource.parts("status.conditions")
    )
    outcomes = (
        (rule.in_progress, Verdict(State.PROGRESSING, f"in progress, by {rule.source}")),
        (rule.failed, failing(resource, f"a failure (by {rule.source})", said)),
        (rule.current, Verdict(State.READY, f"current, by {rule.source}")),
    )
    for expression, verdict in outcomes:
        try:
            if expression and evaluate(expression, resource):
                return verdict
        except CelError as error:
            if error.lacks_a_field and not resource.part("status"):
                return Verdict(State.PROGRESSING, "no status yet")
            return not_understood(
                resource, "its rule cannot be evaluated", f"{rule.source} cannot be evaluated: {error}"
            )
    return Verdict(State.PROGRESSING, f"not current yet, by {rule.source}")
