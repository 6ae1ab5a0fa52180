"""Every state that some objects pass through, for a while."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.pace import BRISK
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.cluster.watching import Feed


class Sighting(NamedTuple):
    moment: float  # monotonic
    object: Obj
    is_gone: bool = False


class _Tap(Feed):
    def __init__(self, cluster: Cluster, query: Query, on_sighting: Callable[[Sighting], None]) -> None:
        self._on_sighting = on_sighting
        super().__init__(cluster, query, threading.Event(), BRISK)

    def _list(self) -> None:
        super()._list()
        for item in self._objects.values():
            self._on_sighting(Sighting(time.monotonic(), item))

    def _record(self, item: Obj, *, is_gone: bool) -> None:
        self._on_sighting(Sighting(time.monotonic(), self._query.adopt(item), is_gone))


def record(
    cluster: Cluster, queries: Iterable[Query], seconds: float, on_sighting: Callable[[Sighting], None]
) -> dict[Query, Gap]:
    """`on_sighting` is called from several threads. Returns what could not be followed."""
    taps = {query: _Tap(cluster.until(float("inf")), query, on_sighting) for query in queries}
    try:
        cluster.cancellation.sleep(seconds)
    finally:
        for tap in taps.values():
            tap.close()
    gaps = {}
    for query, tap in taps.items():
        if tap.listing is None or tap.trouble or tap.failure:
            gaps[query] = Gap.UNAVAILABLE
        elif gap := tap.listing.gap:
            gaps[query] = gap
    return gaps
