"""What can be asked of a cluster, and the answers, in which "absent" and "couldn't look" are different things."""

from __future__ import annotations

import json
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import Enum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from kubectl_plugins.cluster.cache import CacheKey
from kubectl_plugins.cluster.failures import Failure, Reason, classify
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Metadata, MetadataWithManagers, Obj, WithoutManagers, parse_object
from kubectl_plugins.cluster.selectors import EVERYTHING, Selector


class Gap(str, Enum):
    """Why a query has no objects to show."""

    FORBIDDEN = "Forbidden"
    NOT_SERVED = "NotServed"
    UNAVAILABLE = "Unavailable"
    NOT_IN_DUMP = "NotInDump"
    NOT_FETCHED = "NotFetched"
    SKIPPED = "Skipped"  # a probe, where the caller wants none


BLINDING = (Gap.FORBIDDEN, Gap.UNAVAILABLE)  # the objects may well be there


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
        """The object as this query gives it, from whichever source. Reading what it leaves out raises LeftOut."""
        metadata = dict(item.part("metadata"))
        identity = {"apiVersion": self.kind.api_version, "kind": self.kind.name}  # a list's items lack these
        if not self.with_managers:
            metadata.pop("managedFields", None)  # often half of an object's size
        if not self.metadata_only:
            whole = {**identity, **item, **identity, "metadata": metadata}
            return Obj(whole) if self.with_managers else WithoutManagers(whole)
        if metadata.get("annotations"):  # thousands of copies share the same long ones
            metadata["annotations"] = {key: sys.intern(value) for key, value in item.annotations.items()}
        return (MetadataWithManagers if self.with_managers else Metadata)(identity, metadata=metadata)

    def cache_key(self, crd: Obj) -> CacheKey | None:
        """None unless its answer may be cached. For a query about CRDs, it is the key of the one with that metadata."""
        if self.probe:
            return self.probe.cache_key
        return CacheKey.of(crd) if crd and self in (Query(CRD), Query(CRD, name=crd.name)) else None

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


CRD_NAMES = Query(CRD, metadata_only=True)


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

    @property
    def failure(self) -> Failure:
        return classify(self.error)

    def is_like(self, other: Listing | None) -> bool:
        return other is not None and (self.items, self.gap, self.error) == (other.items, other.gap, other.error)

    def named(self, name: str) -> Obj:
        return next(iter(self._by_name.get(name, ())), Obj())

    def owned_by(self, owner: Obj) -> Sequence[Obj]:
        return self._by_owner.get(owner.uid, ())

    def narrowed(self, query: Query) -> Listing:
        candidates: Iterable[Obj] = self.items
        if query.name is not None:
            candidates = self._by_name.get(query.name, ())
        elif query.namespace is not None:
            candidates = self._by_namespace.get(query.namespace, ())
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
    def _by_owner(self) -> dict[str, list[Obj]]:
        index = defaultdict(list)
        for item in self.items:
            for uid in item.owner_uids:
                index[uid].append(item)
        return index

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


class Reply(NamedTuple):
    status: int
    data: bytes

    @property
    def document(self) -> Obj:
        return parse_object(self.data)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def error(self) -> str:
        """Empty unless it is the API server that refuses, and not a server behind its proxy."""
        return "" if self.ok or (status := self.document).kind != "Status" else status.text("message")

    @property
    def failure(self) -> Failure:
        return classify(self.error)

    @property
    def gap(self) -> Gap | None:
        if self.status == 403 and self.failure.reason is Reason.NOT_AUTHORIZED:
            return Gap.FORBIDDEN
        return Gap.UNAVAILABLE if self.status >= 500 or self.status == 429 else None


@dataclass(frozen=True, kw_only=True)
class Probe(ABC):
    """Its `kind` is the name that it has under `notChecked`."""

    kind: ClassVar[Kind]
    accept: ClassVar[str] = "application/json, */*"
    seconds: ClassVar[float] = 15.0
    slowness: ClassVar[int] = 1  # a view that lasts asks it this many times more rarely than others
    is_private: ClassVar[bool] = False  # its answer stays out of dumps
    is_constant: ClassVar[bool] = False  # so a wait asks only once
    is_read: ClassVar[bool] = False  # of API objects after all, so --no-probe allows it
    namespace: str = ""

    @abstractmethod
    def request(self) -> tuple[str, Any]:
        """The path with its parameters, and a body to POST, or bytes to apply, or a JSON patch, or else None."""

    @abstractmethod
    def answer(self, reply: Reply) -> Listing: ...

    @property
    def cache_key(self) -> CacheKey | None:
        return None

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps({"kind": self.kind.name, **asdict(self)})))


@dataclass(frozen=True, kw_only=True)
class PodCall(Probe):
    """A gRPC call. Its `request` gives the method and the message. One that fails counts as forbidden."""

    kind = Kind("v1", "PortForward", "pods/portforward")
    pod: str
    port: int
