"""Reads a cluster from files: kubectl's output, a support bundle, or a dump of our own."""

from __future__ import annotations

import io
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.bundles.contents import (
    MAX_FILE_BYTES,
    OWN_KEY,
    SUFFIXES,
    Contents,
    File,
    not_enough,
    read_member,
)
from kubectl_plugins.cluster.bundles.layouts import matching
from kubectl_plugins.cluster.bundles.logs import lines_of
from kubectl_plugins.cluster.bundles.repairs import REDACTED, daemon_sets_of, without_null_text, without_redactions
from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import CRD, DAEMON_SET, LEASE, NAMESPACE, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.probes import ReadLog
from kubectl_plugins.cluster.queries import Gap, Listing, Probe, Query
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.support.archives import (
    ArchivedFile,
    file_as_member,
    is_archive,
    members_of_archive,
    members_of_folder,
)
from kubectl_plugins.support.files import FileError, parse_documents, read_bytes
from kubectl_plugins.support.masking import masked_object

FORMAT_VERSION = 1

_BULKY = {"ClusterServiceVersion", "CustomResourceDefinition"}
# The spec or status of an object, or of a list's item, as kubectl lays them out.
_BODY = re.compile(r"(?m)^(|  )(?:spec|status):\n(?:\1 .*\n|\n)*")
_OWN_KIND = re.compile(r"(?m)^(?:- |  )?kind: (\w+)")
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
        self.question = Obj()  # what a dump of our own was saved to answer
        self._on_skip = on_skip
        self._contents = Contents(on_skip)
        self._broken: set[str] = set()  # the names of kinds that a file could not give
        self._taken_at: float | None = None
        self._latest_seen = ""  # of the timestamps in its objects
        self._probes: list[Obj] = []
        self._objects: dict[GroupKind, dict[tuple[str, str], Obj]] = defaultdict(dict)
        self._listings: dict[GroupKind, Listing] = {}
        self._questions: list[Obj] = []  # what a dump of our own asked the cluster
        self._collected: set[GroupKind] = set()  # the kinds that other files hold
        self._places: set[tuple[str, str]] = set()  # and where: an API group, and a namespace
        self._skimmed: dict[File, list[Obj]] = {}  # with the metadata of their objects
        self._lock = threading.Lock()
        for path in paths:
            self._open(path)
        self._unread = dict.fromkeys(self._contents.files)
        self._broken.update(kind.name for kind, _ in self._contents.failures if kind)
        for file in [file for file in self._unread if file.is_ours]:
            del self._unread[file]
            self._load(file)
        self._spans_minutes = bool(self._unread) and not self._questions

    def _open(self, path: str) -> None:
        label, before = "standard input" if path == "-" else path, len(self._contents.files)
        if path != "-" and Path(path).is_dir():
            self._contents.add(members_of_folder(Path(path)), label)
        elif is_archive((whole := _as_member(path, label)).start):
            self._contents.add(members_of_archive(whole), label)
        else:
            data = read_member(whole)
            if b"\n==== START logs for container " in data:
                raise not_enough(label)
            if not self._load(File(label, lambda: data)):
                raise FileError(
                    label, "it holds no Kubernetes objects", fix="Give the output of kubectl get -o yaml or -o json."
                )
            return
        if len(self._contents.files) == before:
            raise FileError(label, f"it has no {', '.join(SUFFIXES)} file with Kubernetes objects")

    def now(self) -> float:
        """A dump that doesn't say when it was taken is judged as of the last moment that it shows."""
        return self._taken_at or Obj(at=self._latest_seen).time("at") or 0.0

    def fetch(self, query: Query) -> Listing:
        if query.probe:
            return self._answer(query.probe)
        key = (query.kind.group, query.kind.name)
        with self._lock:
            self._read(query)
            if gap := self._gap(query):
                return Listing(gap=gap)
            if key not in self._listings:
                self._listings[key] = Listing(tuple(item for _, item in sorted(self._objects[key].items())))
            return Listing(tuple(map(query.adopt, self._listings[key].narrowed(query))))

    def _read(self, query: Query) -> None:
        for file in [file for file in self._unread if file.kinds & {query.kind.name, NAMESPACE.name}]:
            del self._unread[file]
            if not (file.kinds & _BULKY and self._skim(file)):
                self._load(file)
        for file in [] if query.metadata_only else self._skimmed_files(query):
            del self._skimmed[file]
            self._load(file)
        if (
            query.kind == DAEMON_SET
            and self._spans_minutes
            and (DAEMON_SET.group, DAEMON_SET.name) not in self._collected
        ):
            self._read(Query(POD))
            for inferred in daemon_sets_of(self._objects["", POD.name].values()):
                self._add(inferred, is_ours=False)

    def _answer(self, probe: Probe) -> Listing:
        if isinstance(probe, ReadLog):
            keys = ((place, probe.pod, probe.container, probe.previous) for place in (probe.namespace, ""))
            if read := next(filter(None, map(self._contents.logs.get, keys)), None):
                with self._lock:
                    return Listing(tuple(lines_of(read(), self.now(), start=probe.start)))
        asked = probe.to_dict(), masked_object(probe.to_dict())
        saved = next(
            (answer for answer in self._probes if answer.get("probe") in asked), Obj(gap=Gap.NOT_IN_DUMP.value)
        )
        return Listing(tuple(saved.parts("answer")), next((gap for gap in Gap if gap.value == saved.get("gap")), None))

    def _gap(self, query: Query) -> Gap | None:
        # Each Lease would look as if it had run out.
        if query.kind.name in self._broken or (query.kind == LEASE and self._spans_minutes):
            return Gap.NOT_IN_DUMP
        group, namespace = query.kind.group, query.namespace
        if ((group, query.kind.name) in self._collected or self._has_all_of(query.kind)) and (
            namespace is None or (group, namespace) in self._places or ("", namespace) in self._objects["", "Namespace"]
        ):
            return None
        gaps = [question.text("gap") for question in self._questions if _asked(question, query)]
        return None if "" in gaps else next((gap for gap in Gap if gap.value in gaps), Gap.NOT_IN_DUMP)

    def _has_all_of(self, kind: Kind) -> bool:
        """Some collectors write no file for a CRD that has no resources."""
        if is_built_in(kind.group) or not self._contents.has_all_custom:
            return False
        self._read(Query(CRD, metadata_only=True))
        has_failed = any(kind.resource in words for _, words in self._contents.failures)
        return ("", kind.resource) in self._objects[CRD.group, CRD.name] and not has_failed

    def _skim(self, file: File) -> bool:
        """Parses only its objects' metadata, which is all that is asked of most copied CSVs and CRDs."""
        if (lean := _BODY.sub("", text := file.text)) == text:
            return False
        try:
            documents = list(parse_documents(lean, file.label))
        except FileError:  # reading it whole gives the error its right line
            return False
        self._skimmed[file] = list(_flatten(documents))
        return self._load(file, documents)

    def _skimmed_files(self, query: Query) -> list[File]:
        by_metadata = query._replace(fields=())
        return [
            file
            for file, heads in self._skimmed.items()
            if any(head.get("kind") == query.kind.name and by_metadata.matches(head) for head in heads)
        ]

    def _load(self, file: File, documents: Iterable[Any] | None = None) -> bool:
        """Whether the file held objects, or a list that could have."""
        found, identity = False, file.kind[:2] if file.kind else ()
        for document in self._parsed(file) if documents is None else documents:
            own = Obj(document).part(OWN_KEY) if isinstance(document, dict) else Obj()
            if own:
                self._adopt_own(own, file.label)
            for item in _flatten(document, *identity):
                found = True
                _check_counts(item, file.label)
                self._add(item, is_ours=bool(own))
        return found

    def _parsed(self, file: File) -> list[Any]:
        is_redacted = REDACTED in (text := file.text)
        try:
            documents = list(parse_documents(text, file.label))
        except FileError as error:
            if not (is_redacted and file.name):
                raise
            self._on_skip(f"{error.message}, which redaction may have caused")
            self._broken |= {own[1] for own in _OWN_KIND.finditer(text)} or file.kinds
            return []
        documents = without_redactions(documents) if is_redacted else documents
        return list(without_null_text(documents) if matching("text_for_null", file.name) else documents)

    def _add(self, item: Obj, *, is_ours: bool) -> None:
        key = (item.text("apiVersion").rpartition("/")[0], item.kind)
        if not is_ours:
            self._collected.add(key)
            self._places.add((key[0], item.namespace))
        if item.name:
            self._keep(key, item)

    def _keep(self, key: GroupKind, item: Obj) -> None:
        """Of an object that was saved twice, the later state."""
        self._latest_seen = max([self._latest_seen, *_timestamps(item)])
        known = self._objects[key].get((item.namespace, item.name))
        if known is None or _age(item) >= _age(known):
            self._objects[key][item.namespace, item.name] = item
            self._listings.pop(key, None)

    def _adopt_own(self, own: Obj, path: str) -> None:
        if own.number("formatVersion") != FORMAT_VERSION:
            cause = f"it is a dump of format {own.get('formatVersion')}, and this release reads format {FORMAT_VERSION}"
            raise FileError(path, cause, fix="Upgrade kubectl-op.")
        context = own.text("context")
        self.origin = Origin(context, ("--context", context) if context else ())
        self.namespace = own.text("namespace")
        self.question = own.part("question")
        self._taken_at = own.time("takenAt")
        self._questions += own.parts("queries")
        self._probes += own.parts("probes")


def _as_member(path: str, label: str) -> ArchivedFile:
    """A pipe can be read only once."""
    if path != "-" and Path(path).is_file():
        return file_as_member(Path(path))._replace(label=label)
    data = read_bytes(path, limit=MAX_FILE_BYTES)
    return ArchivedFile(path, label, len(data), partial(io.BytesIO, data))


def _flatten(document: Any, api_version: str = "", kind: str = "") -> Iterator[Obj]:
    """The objects in a document. A list yields one with no name as well, as a sign that its kind was collected."""
    if isinstance(document, list):
        for item in document:
            yield from _flatten(item, api_version, kind)
    elif isinstance(document, dict):
        item = Obj({"apiVersion": api_version, "kind": kind, **document})
        if "items" in item and (item.kind.endswith("List") or (kind and not document.get("kind"))):
            identity = item.text("apiVersion"), item.kind.removesuffix("List")
            yield Obj(apiVersion=identity[0], kind=identity[1])
            yield from _flatten(item["items"], *identity)
        elif item.kind and item.name:
            yield item


def _check_counts(item: Obj, path: str) -> None:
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
            raise FileError(path, cause, fix="Save it again with kubectl get -o yaml.")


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
