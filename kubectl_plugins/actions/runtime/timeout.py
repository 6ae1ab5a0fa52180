"""The time that an action may take."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from kubectl_plugins.cluster.client import Cluster


@dataclass(frozen=True)
class Timeout:
    """It covers a whole action, not only its wait. With 0 seconds, requests have no limit and a wait checks once."""

    seconds: float = 0.0
    started: float = field(default_factory=time.monotonic)

    def bound(self, cluster: Cluster) -> Cluster:
        return cluster.until(self.started + self.seconds) if self.seconds else cluster

    @property
    def left(self) -> float:
        return self.seconds and max(0.001, self.started + self.seconds - time.monotonic())

    @property
    def is_over(self) -> bool:
        """There is no time for another request."""
        return bool(self.seconds) and self.left < 1
