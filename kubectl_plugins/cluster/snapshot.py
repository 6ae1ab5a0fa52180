"""What a judge sees: the answers to its queries.

A judge declares its needs by reading. A query with no answer yet reads as unseen and is noted in `missing`;
the caller fetches those and judges again, until nothing is missing.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import CRD_NAMES, Gap, Listing, Probe, Query
from kubectl_plugins.cluster.selectors import EVERYTHING, Selector

T = TypeVar("T")
Memo = dict[Hashable, tuple[object, Any]]  # what one job has derived so far, and from which listings


@dataclass
class SettledAnswers:
    """What the earlier rounds of one look have settled. No answer changes between those."""

    answers: dict[Query, Listing] = field(default_factory=dict)
    results: dict[Hashable, tuple[Any, Mapping[Query, Listing]]] = field(default_factory=dict)  # with what each read


class Snapshot:
    """Answers queries from listings, and remembers in `asked` what was read."""

    def __init__(
        self,
        origin: Origin,
        listings: Mapping[Query, Listing],
        memo: Memo | None = None,
        progress: SettledAnswers | None = None,
    ) -> None:
        self.origin = origin
        self._memo = {} if memo is None else memo
        self.asked: dict[Query, Listing] = {}
        self.missing: MutableSequence[Query] = []
        self.drawn_on: set[Query] = set()  # the given listings that those answers came from
        self._answers = listings
        self._progress, self._unfinished = progress or SettledAnswers(), SettledAnswers()
        self._parent: Snapshot | None = None
        self._sources: dict[tuple[Kind, str | None], list[tuple[Query, Listing]]] = defaultdict(list)
        for query, listing in listings.items():
            if listing.seen and not query.probe:
                self._sources[query.kind, query.name].append((query, listing))

    def list(
        self,
        kind: Kind,
        namespace: str | None = None,
        *,
        name: str | None = None,
        labels: Selector = EVERYTHING,
        fields: Mapping[str, str] | None = None,
        metadata_only: bool = False,
        with_managers: bool = False,
    ) -> Listing:
        """No namespace means all of them."""
        scope = namespace if kind.namespaced and namespace else None
        terms = tuple((fields or {}).items())
        return self.read(Query(kind, scope, name, labels, terms, metadata_only, with_managers=with_managers))

    def probe(self, probe: Probe) -> Listing:
        return self.read(Query(probe.kind, probe.namespace or None, probe=probe))

    def read(self, query: Query) -> Listing:
        if (listing := self.asked.get(query)) is None:
            listing = self.asked[query] = self._parent.read(query) if self._parent else self._answer(query)
            if listing.gap is Gap.NOT_FETCHED:
                self.missing.append(query)
        return listing

    @property
    def root(self) -> Snapshot:
        """It has asked all that its branches have."""
        return self._parent.root if self._parent else self

    def once(self, key: Hashable, judge: Callable[[Snapshot], T]) -> T:
        """The same for all who ask. A result that lacked no answer is kept for the later rounds."""
        root = self.root
        if not (found := root._progress.results.get(key) or root._unfinished.results.get(key)):
            found = judge(view := root.branch()), view.asked
            (root._unfinished if view.missing else root._progress).results[key] = found
        for query in found[1]:
            self.read(query)
        result: T = found[0]
        return result

    def derived(self, key: Hashable, sources: Sequence[object], derive: Callable[[], T]) -> T:
        """What is costly to work out, kept while its `sources` stay the same: a judge runs once for each round."""
        if key not in self._memo or self._memo[key][0] != sources:
            self._memo[key] = sources, derive()
        result: T = self._memo[key][1]
        return result

    def branch(self) -> Snapshot:
        """The same answers with an `asked` of its own: what one operator's verdict rests on, among many."""
        branch = Snapshot(self.origin, {}, self._memo, self._progress)
        branch._parent = self
        return branch

    def _answer(self, query: Query) -> Listing:
        if query in self._answers:
            self.drawn_on.add(query)
            return self._answers[query]
        if query in self._progress.answers:
            return self._progress.answers[query]
        candidates = (self._sources.get((query.kind, name), ()) for name in dict.fromkeys([None, query.name]))
        for source, listing in itertools.chain(*candidates):
            if source.covers(query):
                self.drawn_on.add(source)
                return self._progress.answers.setdefault(query, listing.narrowed(query))
        return self._cached(query)

    def _cached(self, query: Query) -> Listing:
        head = self._answers.get(CRD_NAMES, Listing()).named(query.name or "")
        if (cache := self.origin.cache) and (key := query.cache_key(head)) and (item := cache.get(key)):
            self.drawn_on |= {CRD_NAMES} if head else set()  # so a wait follows their versions
            return self._progress.answers.setdefault(query, Listing((item if query.probe else query.adopt(item),)))
        return Listing(gap=Gap.NOT_FETCHED)
