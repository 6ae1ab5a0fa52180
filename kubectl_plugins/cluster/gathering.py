"""Fetches what a judge asks for, in a number of requests that doesn't grow with the number of objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol, TypeVar

from kubectl_plugins.cluster.cache import Cache
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Listing, Query
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Memo, SettledAnswers, Snapshot
from kubectl_plugins.cluster.threads import READS_AT_ONCE, in_parallel
from kubectl_plugins.support.errors import Error

T = TypeVar("T")
_MOST_NARROW_QUERIES = 4  # of one kind; more of them become one wide query
_MOST_BULKY_QUERIES = 48


class Source(Protocol):
    """A cluster, or a dump of one."""

    origin: Origin
    namespace: str

    def fetch(self, query: Query) -> Listing: ...

    def now(self) -> float:
        """The time to judge by, in seconds since the epoch."""


def gather(
    source: Source,
    judge: Callable[[Snapshot], T],
    *,
    expecting: Iterable[Query] = (),
    known: Mapping[Query, Listing] | None = None,
    most_narrow: int = _MOST_NARROW_QUERIES,
    meanwhile: Callable[[], object] = lambda: None,
    at_once: int = READS_AT_ONCE,
) -> T:
    """Judges until the judge has all that it reads. What it is `expecting` to read is fetched in the first round.

    What is `known` is not fetched again. A judge may raise, which counts only once it has been shown everything.
    `meanwhile` runs while requests are under way.
    """
    listings = dict(known or {})
    memo: Memo = {}
    progress = SettledAnswers()
    wanted = [query for query in expecting if query not in listings]
    while True:
        listings.update(zip(wanted, in_parallel(source.fetch, wanted, meanwhile, at_once=at_once), strict=True))
        if cache := source.origin.cache:
            _keep(cache, {query: listings[query] for query in wanted})
        snapshot = Snapshot(source.origin, listings, memo, progress)
        try:
            verdict = judge(snapshot)
        except Error:
            if not snapshot.missing:
                raise
        if not snapshot.missing:
            return verdict
        wanted = widen(snapshot.missing, listings, most_narrow)


def _keep(cache: Cache, fetched: Mapping[Query, Listing]) -> None:
    for query, listing in fetched.items():
        # One query's objects are all cached or none is, so logs and long lists are passed over at once.
        if query.cache_key(listing.first):
            for item in listing:
                if key := query.cache_key(item):
                    cache.put(key, item)


def widen(missing: Iterable[Query], tried: Mapping[Query, object], usually: int = _MOST_NARROW_QUERIES) -> list[Query]:
    """The queries to send. If a wide one was tried and they are still missing, it was refused: go narrow."""
    by_kind: dict[tuple[Kind, bool, bool], list[Query]] = defaultdict(list)
    wanted: list[Query] = []
    for query in missing:
        if query.probe:
            wanted.append(query)
        else:
            by_kind[query.kind, query.metadata_only, query.with_managers].append(query)
    for queries in by_kind.values():
        wide = _union(queries)
        most = _MOST_BULKY_QUERIES if wide.kind.bulky and not wide.metadata_only else usually
        are_many = len(queries) > most or len({query.namespace for query in queries}) > usually
        wanted += [wide] if are_many and wide not in tried else queries
    return wanted


def _union(queries: list[Query]) -> Query:
    first = queries[0]
    labels = tuple(
        requirement
        for requirement in first.labels.requirements
        if all(requirement in query.labels.requirements for query in queries)
    )
    return Query(
        first.kind,
        first.namespace if all(query.namespace == first.namespace for query in queries) else None,
        labels=Selector(labels),
        fields=tuple(term for term in first.fields if all(term in query.fields for query in queries)),
        metadata_only=first.metadata_only,
        with_managers=first.with_managers,
    )
