"""Follows whatever a judge reads."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import widen
from kubectl_plugins.cluster.pace import BRISK, Pace
from kubectl_plugins.cluster.probes import Heartbeat
from kubectl_plugins.cluster.queries import Gap, Listing, Query
from kubectl_plugins.cluster.snapshot import Memo, Snapshot
from kubectl_plugins.cluster.watching import Feed
from kubectl_plugins.support.errors import Error

T = TypeVar("T")

_CHEAP_VERDICT = 0.01
_NOTICE = 1.0  # of a cancellation, while nothing changes
_UNUSED_SECONDS = 60.0
_MEMO_SECONDS = 600.0  # it has entries for Pods that are long gone


class LiveView:
    """It follows for as long as its `with` block lasts."""

    def __init__(self, cluster: Cluster, pace: Pace | None = None) -> None:
        self._cluster = cluster.until(float("inf"))
        self._pace = pace or BRISK
        self._changed = threading.Event()
        self._feeds: dict[Query, Feed] = {}
        self._heartbeat: Feed | None = None
        self._probes = 0
        self._memo: Memo = {}
        self._memo_started = time.monotonic()
        self._rests_until = 0.0
        self.sources: list[Query] = []  # the followed queries that the last verdict drew on

    def __enter__(self) -> LiveView:
        if self._pace.is_lasting:
            query = Query(Heartbeat.kind, probe=Heartbeat())
            self._heartbeat = Feed(self._cluster, query, self._changed, self._pace)
        return self

    def __exit__(self, *_: object) -> None:
        for feed in self._all_feeds:
            feed.close()

    @property
    def _all_feeds(self) -> list[Feed]:
        return [*self._feeds.values(), *filter(None, [self._heartbeat])]

    def judge(self, judge: Callable[[Snapshot], T]) -> T | None:
        """The verdict on the latest state, or None while a first answer is outstanding."""
        self._changed.clear()
        started = time.thread_time()
        for feed in self._all_feeds:
            if feed.failure:
                raise feed.failure
        listings = {query: listing for query, feed in self._feeds.items() if (listing := feed.listing) is not None}
        snapshot = Snapshot(self._cluster.origin, listings, self._memo)
        verdict = None
        try:
            verdict = judge(snapshot)
        except Error:
            if not snapshot.missing:
                raise
        outstanding = [query for query in self._feeds if query not in listings]
        unasked = [query for query in snapshot.missing if not any(wide.covers(query) for wide in outstanding)]
        for query in widen(unasked, self._feeds):
            self._feeds[query] = Feed(self._cluster, query, self._changed, self._pace, lambda: self._probes)
        self.sources = [source for source in self._feeds if source in snapshot.drawn_on]
        self._probes = sum(1 for query in self._feeds if query.probe)
        if snapshot.missing:
            return None
        self._drop_unused(snapshot)
        if (cost := time.thread_time() - started) > _CHEAP_VERDICT or self._pace.is_lasting:
            rest = min(cost * self._pace.rest_for_each_second_of_work, self._pace.longest_rest)
            self._rests_until = time.monotonic() + rest
        return verdict

    def _drop_unused(self, snapshot: Snapshot) -> None:
        now, is_lasting = time.monotonic(), self._pace.is_lasting
        for query, feed in list(self._feeds.items()):
            if query in snapshot.drawn_on:
                feed.last_used = now
            elif query.probe or (is_lasting and now - feed.last_used > _UNUSED_SECONDS):
                self._feeds.pop(query).close()
        if is_lasting and now - self._memo_started > _MEMO_SECONDS:
            self._memo, self._memo_started = {}, now

    def wait(self, seconds: float) -> None:
        """Sleeps until something changes or it is time to judge again, and for at most `seconds`."""
        now = time.monotonic()
        end = min(now + seconds, max(now + self._pace.tick, self._rests_until))
        self._cluster.cancellation.sleep(min(self._rests_until, end) - now)
        while (left := end - time.monotonic()) > 0 and not self._changed.wait(min(left, _NOTICE)):
            self._cluster.cancellation.check()

    @property
    def trouble(self) -> str:
        beat = self._heartbeat.listing if self._heartbeat else None
        silence = beat.error if beat is not None else ""
        return next((feed.trouble for feed in self._feeds.values() if feed.trouble), silence)

    @property
    def failing(self) -> dict[Query, Listing]:
        """What the server fails to list just now, which another read would only wait for in vain."""
        listings = ((query, feed.listing) for query, feed in self._feeds.items())
        return {query: listing for query, listing in listings if listing is not None and listing.gap is Gap.UNAVAILABLE}

    @property
    def polled_kinds(self) -> list[str]:
        return sorted({query.kind.plural for query, feed in self._feeds.items() if feed.polling})
