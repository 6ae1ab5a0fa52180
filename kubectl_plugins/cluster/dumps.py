"""Reads a cluster from files: kubectl's output, a must-gather folder, or a dump of our own."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.kinds import LEASE, NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap, Listing, Probe, Query
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.support.files import FileError, decode, parse_documents, read_bytes, read_documents, read_text

FORMAT_VERSION = 1
OWN_KEY = "kubectl-op"
MAX_FILE_BYTES = 2**30
_SUFFIXES = (".yaml", ".yml", ".json")
_KIND = re.compile(r"""kind["']?[ \t]*:\s*["']?([A-Z]\w*)""")

_BULKY = {"ClusterServiceVersion", "CustomResourceDefinition"}
# The spec or status of an object, or of a list's item, as kubectl lays them out.
_BODY = re.compile(r"(?m)^(|  )(?:spec|status):\n(?:\1 .*\n|\n)*")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_COUNT = re.compile("[rR]eplicas$|^observedGeneration$|[nN]umber")
_PAST_MOMENTS = (
    "metadata.creationTimestamp",
    "lastTimestamp",
    "spec.renewTime",
    "status.lastUpdated",
    "status.lastUpdateTime",
    "status.latestImageRegistryPoll",
    "status.connectionState.lastConnect",
)

GroupKind = tuple[str, str]


class Dump:
    """A Source. What the files give no sign of having looked for is a gap, not an absence."""

    def __init__(self, paths: Iterable[str], *, on_skip: Callable[[str], object] = lambda why: None) -> None:
        self.origin = Origin()
        self.namespace = ""
        self._taken_at: float | None = None
        self._latest_seen = ""  # of the timestamps in its objects
        self._probes: list[Obj] = []
        self._spans_minutes = False
        self._objects: dict[GroupKind, dict[tuple[str, str], Obj]] = defaultdict(dict)
        self._listings: dict[GroupKind, Listing] = {}
        self._questions: list[Obj] = []  # what a dump of our own asked the cluster
        self._collected: set[GroupKind] = set()  # the kinds that other files hold
        self._places: set[tuple[str, str]] = set()  # and where: an API group, and a namespace
        self._unread: dict[Path, set[str]] = {}
        self._skimmed: dict[Path, list[Obj]] = {}  # with the metadata of their objects
        self._lock = threading.Lock()
        for path in paths:
            if path != "-" and Path(path).is_dir():
                self._index(Path(path), on_skip)
                self._spans_minutes = not self._questions
            elif not self._load(path):
                fix = "Give the output of kubectl get -o yaml or -o json."
                raise FileError("standard input" if path == "-" else path, "it holds no Kubernetes objects", fix=fix)

    def now(self) -> float:
        """A dump that doesn't say when it was taken is judged as of the last moment that it shows."""
        return self._taken_at or Obj(at=self._latest_seen).time("at") or 0.0

    def fetch(self, query: Query) -> Listing:
        if query.probe:
            return self._answer(query.probe)
        key = (query.kind.group, query.kind.name)
        with self._lock:
            relevant = [path for path, kinds in self._unread.items() if kinds & {query.kind.name, NAMESPACE.name}]
            for path in relevant:
                if not (self._unread.pop(path) & _BULKY and self._skim(path)):
                    self._load(path)
            for path in [] if query.metadata_only else self._skimmed_files(query):
                del self._skimmed[path]
                self._load(path)
            if gap := self._gap(query):
                return Listing(gap=gap)
            if key not in self._listings:
                self._listings[key] = Listing(tuple(item for _, item in sorted(self._objects[key].items())))
            return Listing(tuple(map(query.adopt, self._listings[key].narrowed(query))))

    def _answer(self, probe: Probe) -> Listing:
        asked = probe.to_dict()
        saved = next(
            (answer for answer in self._probes if answer.get("probe") == asked), Obj(gap=Gap.NOT_IN_DUMP.value)
        )
        return Listing(tuple(saved.parts("answer")), next((gap for gap in Gap if gap.value == saved.get("gap")), None))

    def _gap(self, query: Query) -> Gap | None:
        if query.kind == LEASE and self._spans_minutes:  # each would look as if it had run out
            return Gap.NOT_IN_DUMP
        group, namespace = query.kind.group, query.namespace
        if (group, query.kind.name) in self._collected and (
            namespace is None or (group, namespace) in self._places or ("", namespace) in self._objects["", "Namespace"]
        ):
            return None
        gaps = [question.text("gap") for question in self._questions if _asked(question, query)]
        return None if "" in gaps else next((gap for gap in Gap if gap.value in gaps), Gap.NOT_IN_DUMP)

    def _index(self, folder: Path, on_skip: Callable[[str], object]) -> None:
        """A must-gather is mostly of kinds that we never ask for, so a file is parsed only once it is needed."""
        before = len(self._unread)
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() in _SUFFIXES and path.is_file() and not path.name.startswith("._"):
                data = read_bytes(path, limit=MAX_FILE_BYTES)
                try:
                    text = decode(data, path)
                except FileError as error:
                    if b"kind" in data:
                        raise
                    on_skip(error.message)
                    continue
                if OWN_KEY in text and "formatVersion" in text:
                    self._load(path)
                elif kinds := {name for kind in _KIND.findall(text) for name in (kind, kind.removesuffix("List"))}:
                    self._unread[path] = kinds
        if len(self._unread) == before and not self._questions:
            raise FileError(folder, f"it has no {', '.join(_SUFFIXES)} file with Kubernetes objects")

    def _skim(self, path: Path) -> bool:
        """Parses only its objects' metadata, which is all that is asked of most copied CSVs and CRDs."""
        text = read_text(path, limit=MAX_FILE_BYTES)
        try:
            documents = list(parse_documents(_BODY.sub("", text), path))
        except FileError:  # reading it whole gives the error its right line
            return False
        self._skimmed[path] = list(_flatten(documents))
        return self._load(path, documents)

    def _skimmed_files(self, query: Query) -> list[Path]:
        by_metadata = query._replace(fields=())
        return [
            path
            for path, heads in self._skimmed.items()
            if any(head.get("kind") == query.kind.name and by_metadata.matches(head) for head in heads)
        ]

    def _load(self, path: str | Path, documents: Iterable[Any] | None = None) -> bool:
        """Whether the file held objects, or a list that could have."""
        found = False
        for document in read_documents(path, limit=MAX_FILE_BYTES) if documents is None else documents:
            own = Obj(document).part(OWN_KEY) if isinstance(document, dict) else Obj()
            if own:
                self._adopt_own(own, path)
            for item in _flatten(document):
                found = True
                key = (item.text("apiVersion").rpartition("/")[0], item.kind)
                if not own:
                    self._collected.add(key)
                    self._places.add((key[0], item.namespace))
                if item.name:
                    _check_counts(item, path)
                    self._keep(key, item)
        return found

    def _keep(self, key: GroupKind, item: Obj) -> None:
        """Of an object that was saved twice, the later state."""
        self._latest_seen = max([self._latest_seen, *_timestamps(item)])
        known = self._objects[key].get((item.namespace, item.name))
        if known is None or _age(item) >= _age(known):
            self._objects[key][item.namespace, item.name] = item
            self._listings.pop(key, None)

    def _adopt_own(self, own: Obj, path: str | Path) -> None:
        if own.number("formatVersion") != FORMAT_VERSION:
            cause = f"it is a dump of format {own.get('formatVersion')}, and this release reads format {FORMAT_VERSION}"
            raise FileError(path, cause, fix="Upgrade kubectl-op.")
        context = own.text("context")
        self.origin = Origin(context, ("--context", context) if context else ())
        self.namespace = own.text("namespace")
        self._taken_at = own.time("takenAt")
        self._questions += own.parts("queries")
        self._probes += own.parts("probes")


def _flatten(document: Any, api_version: str = "", kind: str = "") -> Iterator[Obj]:
    """The objects in a document. A list yields one with no name as well, as a sign that its kind was collected."""
    if isinstance(document, list):
        for item in document:
            yield from _flatten(item, api_version, kind)
    elif isinstance(document, dict):
        item = Obj({"apiVersion": api_version, "kind": kind, **document})
        if item.kind.endswith("List") and "items" in item:
            identity = item.text("apiVersion"), item.kind.removesuffix("List")
            yield Obj(apiVersion=identity[0], kind=identity[1])
            yield from _flatten(item["items"], *identity)
        elif item.kind and item.name:
            yield item


def _check_counts(item: Obj, path: str | Path) -> None:
    """A converter or a spreadsheet can turn numbers into text, which would then read as zero."""
    counts = [(item, "metadata.generation")]
    if item.text("apiVersion") in ("v1", "apps/v1"):
        counts += [
            (item, f"{part}.{key}") for part in ("spec", "status") for key in item.part(part) if _COUNT.search(str(key))
        ]
        counts += [(container, "restartCount") for container in item.parts("status.containerStatuses")]
    for holder, field in counts:
        if isinstance(holder.at(field), str):
            cause = f"{field} of {item.kind} {item.name} is text, where a number belongs"
            raise FileError(
                "standard input" if path == "-" else path, cause, fix="Save it again with kubectl get -o yaml."
            )


def _timestamps(item: Obj) -> Iterator[str]:
    """Those that say when something happened, never when it will: a deletionTimestamp can lie ahead."""
    yield from filter(_TIMESTAMP.match, map(item.text, _PAST_MOMENTS))
    for container in item.parts("status.containerStatuses"):
        yield from filter(
            _TIMESTAMP.match, map(container.text, ("state.running.startedAt", "state.terminated.finishedAt"))
        )
    for condition in item.parts("status.conditions"):
        yield from filter(
            _TIMESTAMP.match, map(condition.text, ("lastTransitionTime", "lastUpdateTime", "lastHeartbeatTime"))
        )


def _age(item: Obj) -> tuple[int, str, bool]:
    version = str(item.at("metadata.resourceVersion") or "")
    return len(version), version, "spec" in item


def describe_query(query: Query, gap: Gap | None) -> dict[str, Any]:
    description = {
        "group": query.kind.group,
        "kind": query.kind.name,
        "namespace": query.namespace,
        "name": query.name,
        "labels": str(query.labels),
        "fields": dict(query.fields),
        "metadataOnly": query.metadata_only,
        "gap": gap and gap.value,
    }
    return {key: value for key, value in description.items() if value}


def describe_probe(probe: Probe, listing: Listing) -> dict[str, Any]:
    return {"probe": probe.to_dict(), **({"gap": listing.gap.value} if listing.gap else {"answer": list(listing)})}


def _asked(question: Obj, query: Query) -> bool:
    if (question.text("group"), question.kind) != (query.kind.group, query.kind.name):
        return False
    try:
        labels = Selector.parse(question.text("labels"))
    except ValueError:
        return False
    scope = question.text("namespace") or None, question.text("name") or None
    fields = tuple(question.table("fields").items())
    is_metadata_only = question.get("metadataOnly") is True
    return Query(query.kind, *scope, labels, fields, is_metadata_only, with_managers=True).covers(query)
