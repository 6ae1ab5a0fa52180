"""What is known of a running operator's work: its Pods, its logs and its resources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.health.operators.logs import Log
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.operators.pods import running_since
from kubectl_plugins.health.operators.workloads import Rollout
from kubectl_plugins.health.resources.verdict import Judged


@dataclass(frozen=True)
class Work:
    parts: Parts
    rollouts: Sequence[Rollout]
    crds: Sequence[Obj]  # whole
    resources: Sequence[Judged]  # those in the namespaces that it serves
    listings: Sequence[tuple[Kind, Listing]] = ()  # from which they came

    @cached_property
    def pods(self) -> list[Obj]:
        """Those of the workloads that control its resources, where that is known."""
        return [pod for rollout in self.controllers for pod in rollout.pods]

    @property
    def controllers(self) -> list[Rollout]:
        chosen = [rollout for rollout in self.rollouts if rollout.workload.name not in self.parts.may_be_idle]
        return chosen or list(self.rollouts)

    @property
    def logs(self) -> list[Log]:
        return [log for rollout in self.rollouts for logs in rollout.logs.values() for log in logs]

    @cached_property
    def started(self) -> float:
        made = (pod.time("metadata.creationTimestamp") or 0.0 for pod in self.pods)
        return max([0.0, *made, *map(running_since, self.pods)])

    def of_kind(self, crd: Obj) -> list[Judged]:
        kind = defined_kind(crd)
        return [judged for judged in self.resources if judged.kind == kind]
