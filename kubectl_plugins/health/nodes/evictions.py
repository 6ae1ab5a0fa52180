"""What the API server would answer to evictions, by its own rules."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import DAEMON_SET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector

_MIRROR = "kubernetes.io/config.mirror"
_OUTSIDE_BUDGETS = ("Pending", "Succeeded", "Failed")


class Answer(Enum):
    EVICTED = "it is evicted"
    SEVERAL_BUDGETS = "it has several budgets"
    BUDGET_STALE = "its budget's status is out of date"
    NONE_ALLOWED = "its budget allows no disruption"
    SPENT = "the node's other Pods use its budget up"


class Eviction(NamedTuple):
    pod: Obj
    answer: Answer
    budgets: Sequence[Obj] = ()  # that it counts against


class Budgets:
    """Indexed by one label of each, since a namespace can have hundreds."""

    def __init__(self, budgets: Iterable[Obj]) -> None:
        self._index: dict[tuple[str, ...], list[tuple[Selector, Obj]]] = defaultdict(list)
        for budget in budgets:
            if (selector := selector_of(budget)) is not None:
                labels = budget.table("spec.selector.matchLabels").items()
                keys: list[tuple[str, ...]] = [(budget.namespace, *label) for label in labels]
                keys = keys or [(budget.namespace,)]
                self._index[min(keys, key=lambda key: len(self._index.get(key, ())))].append((selector, budget))

    def of(self, pod: Obj) -> list[Obj]:
        labels, namespace = pod.labels, pod.namespace
        keys = ((namespace,), *((namespace, *label) for label in labels.items()))
        return [budget for key in keys for selector, budget in self._index.get(key, ()) if selector.matches(labels)]


def selector_of(budget: Obj) -> Selector | None:
    """With no selector it matches nothing, and with an empty one its whole namespace."""
    with contextlib.suppress(ValueError):
        return None if budget.at("spec.selector") is None else Selector.from_object(budget.part("spec.selector"))
    return None


def is_drained(pod: Obj) -> bool:
    """A drain leaves the Pods of DaemonSets, and those that the kubelet runs from files."""
    return controller_of(pod).kind != DAEMON_SET.name and _MIRROR not in pod.part("metadata.annotations")


def controller_of(pod: Obj) -> Obj:
    return next((owner for owner in pod.parts("metadata.ownerReferences") if owner.get("controller")), Obj())


def is_ready(pod: Obj) -> bool:
    return bool(pod.condition("Ready", "True")) and not pod.deleting


def evictions(pods: Iterable[Obj], budgets: Budgets) -> Iterator[Eviction]:
    """One after the other, with no time between them for a budget to recover."""
    spent: Counter[str] = Counter()
    for pod in pods:
        own = [] if pod.deleting or pod.text("status.phase") in _OUTSIDE_BUDGETS else budgets.of(pod)
        if len(own) > 1:
            yield Eviction(pod, Answer.SEVERAL_BUDGETS, own)
        elif not own or (not is_ready(pod) and _lets_unready_go(own[0])):
            yield Eviction(pod, Answer.EVICTED)
        elif own[0].number("status.observedGeneration") < own[0].number("metadata.generation"):
            yield Eviction(pod, Answer.BUDGET_STALE, own)
        elif (allowed := own[0].number("status.disruptionsAllowed")) <= 0:
            yield Eviction(pod, Answer.NONE_ALLOWED, own)
        else:
            spent[own[0].uid] += 1
            yield Eviction(pod, Answer.EVICTED if spent[own[0].uid] <= allowed else Answer.SPENT, own)


def _lets_unready_go(budget: Obj) -> bool:
    policy = budget.text("spec.unhealthyPodEvictionPolicy") or "IfHealthyBudget"
    is_healthy = budget.number("status.currentHealthy") >= budget.number("status.desiredHealthy") > 0
    return policy == "AlwaysAllow" or (policy == "IfHealthyBudget" and is_healthy)
