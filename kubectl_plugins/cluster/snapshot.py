"""What a judge sees: the answers to its queries, in which "absent" and "couldn't look" are different things.

A judge declares its needs by reading. A query with no answer yet reads as unseen and is noted in `missing`;
the caller fetches those and judges again, until nothing is missing.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.selectors import EVERYTHING, Selector

if TYPE_CHECKING:
    from kubectl_plugins.cluster.probes import Probe


class Gap(str, Enum):
    """Why a query has no objects to show."""

    FORBIDDEN = "Forbidden"
    NOT_SERVED = "NotServed"
    UNAVAILABLE = "Unavailable"
    NOT_IN_DUMP = "NotInDump"
    NOT_FETCHED = "NotFetched"
    SKIPPED = "Skipped"  # a probe, where the caller wants none


class Query(NamedTuple):
    kind: Kind
    namespace: str | None = None
    name: str | None = None
    labels: Selector = EVERYTHING
    fields: tuple[tuple[str, str], ...] = ()
    metadata_only: bool = False
    since: str = ""  # a resourceVersion: asks for each state that the objects have had after it, oldest first
    probe: Probe | None = None  # asks for its answer, in place of objects
    with_managers: bool = False  # keeps managedFields

    @property
    def parameters(self) -> dict[str, str]:
        fields = self.fields if self.name is None else (("metadata.name", self.name), *self.fields)
        escapes = {ord(special): f"\\{special}" for special in "\\,="}
        selector = ",".join(f"{path}={value.translate(escapes)}" for path, value in fields)
        return {"labelSelector": str(self.labels), "fieldSelector": selector}

    def accept(self, partial_kind: str) -> str:
        partial = f"application/json;as={partial_kind};g=meta.k8s.io;v=v1," if self.metadata_only else ""
        return partial + "application/json"

    def adopt(self, item: Obj) -> Obj:
        """A list's items lack their kind, and carry bookkeeping that is often half their size."""
        metadata = item.part("metadata")
        if not self.with_managers:
            metadata.pop("managedFields", None)
        if self.metadata_only and metadata.get("annotations"):  # thousands of copies share the same long ones
            metadata["annotations"] = {key: sys.intern(value) for key, value in item.annotations.items()}
        identity = {"apiVersion": self.kind.api_version, "kind": self.kind.name}
        return Obj({**identity, **item, **identity, "metadata": dict(metadata)})

    def covers(self, other: Query) -> bool:
        """Whether the answer to `other` is a part of the answer to this."""
        return (
            (self.kind, self.since, self.probe) == (other.kind, other.since, other.probe)
            and self.namespace in (None, other.namespace)
            and self.name in (None, other.name)
            and self.metadata_only <= other.metadata_only
            and self.with_managers >= other.with_managers
            and all(term in other.labels.requirements for term in self.labels.requirements)
            and all(term in other.fields for term in self.fields)
        )

    def matches(self, item: Obj) -> bool:
        return (
            self.namespace in (None, item.namespace)
            and self.name in (None, item.name)
            and (not self.labels or self.labels.matches(item.labels))
            and all(item.text(path) == value for path, value in self.fields)
        )


@dataclass(frozen=True, eq=False)
class Listing:
    """The answer to a query. If it isn't `seen`, its being empty says nothing."""

    items: tuple[Obj, ...] = ()
    gap: Gap | None = None
    error: str = ""  # the server's words for the gap

    @property
    def seen(self) -> bool:
        return self.gap is None

    @property
    def first(self) -> Obj:
        return self.items[0] if self.items else Obj()

    @property
    def absent(self) -> bool:
        """We looked, and there is none."""
        return self.seen and not self.items

    def named(self, name: str) -> Obj:
        return next(iter(self._by_name.get(name, ())), Obj())

    def narrowed(self, query: Query) -> Listing:
        candidates: Iterable[Obj] = self.items
        if query.namespace is not None:
            candidates = self._by_namespace.get(query.namespace, ())
        elif query.name is not None:
            candidates = self._by_name.get(query.name, ())
        elif exact := [term for term in query.labels.requirements if term.operator == "In" and len(term.values) == 1]:
            candidates = self._by_label.get((exact[-1].key, exact[-1].values[0]), ())
        return Listing(tuple(filter(query.matches, candidates)), self.gap)

    def __iter__(self) -> Iterator[Obj]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def _by_name(self) -> dict[str, list[Obj]]:
        return self._index("metadata.name")

    @cached_property
    def _by_namespace(self) -> dict[str, list[Obj]]:
        return self._index("metadata.namespace")

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], list[Obj]]:
        index = defaultdict(list)
        for item in self.items:
            for label in item.labels.items():
                index[label].append(item)
        return index

    def _index(self, path: str) -> dict[str, list[Obj]]:
        index = defaultdict(list)
        for item in self.items:
            index[item.text(path)].append(item)
        return index


class Snapshot:
    """Answers queries from listings, and remembers in `asked` what was read."""

    def __init__(self, origin: Origin, listings: Mapping[Query, Listing]) -> None:
        self.origin = origin
        self.asked: dict[Query, Listing] = {}
        self.drawn_on: set[Query] = set()  # the given listings that those answers came from
        self._answers = listings
        self._parent: Snapshot | None = None
        self._sources: dict[Kind, list[tuple[Query, Listing]]] = defaultdict(list)
        for query, listing in listings.items():
            if listing.seen and not query.probe:
                self._sources[query.kind].append((query, listing))

    def list(
        self,
        kind: Kind,
        namespace: str | None = None,
        *,
        name: str | None = None,
        labels: Selector = EVERYTHING,
        fields: Mapping[str, str] | None = None,
        metadata_only: bool = False,
    ) -> Listing:
        """No namespace means all of them."""
        scope = namespace if kind.namespaced and namespace else None
        return self.read(Query(kind, scope, name, labels, tuple((fields or {}).items()), metadata_only))

    def probe(self, probe: Probe) -> Listing:
        return self.read(Query(probe.kind, probe.namespace or None, probe=probe))

    def read(self, query: Query) -> Listing:
        if query not in self.asked:
            self.asked[query] = self._parent.read(query) if self._parent else self._answer(query)
        return self.asked[query]

    def branch(self) -> Snapshot:
        """The same answers with an `asked` of its own: what one operator's verdict rests on, among many."""
        branch = Snapshot(self.origin, {})
        branch._parent = self
        return branch

    @property
    def missing(self) -> tuple[Query, ...]:
        return tuple(query for query, listing in self.asked.items() if listing.gap is Gap.NOT_FETCHED)

    def _answer(self, query: Query) -> Listing:
        if query in self._answers:
            self.drawn_on.add(query)
            return self._answers[query]
        for source, listing in self._sources.get(query.kind, ()):
            if source.covers(query):
                self.drawn_on.add(source)
                return listing.narrowed(query)
        return Listing(gap=Gap.NOT_FETCHED)
