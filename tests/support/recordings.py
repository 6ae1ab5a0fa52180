"""Recordings of real controllers: read one, fold it into a state, or make a new one.

A line is an event: `t` in seconds, a `type`, and an `object`, or for STEP a `note`. To keep the files small,
a later event of an object holds its `uid` and a merge `patch` against the one before.
"""

import json
import threading
import time
from dataclasses import dataclass, field
from functools import cache

from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, merge_patch
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.pace import BRISK
from kubectl_plugins.cluster.queries import Gap, Listing, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.watching import Feed
from tests.support.programs import ROOT

RECORDINGS = ROOT / "tests" / "data" / "recordings"


@dataclass(frozen=True)
class Event:
    t: float
    type: str
    object: Obj = field(default_factory=Obj)
    before: Obj = field(default_factory=Obj)
    note: str = ""


@cache
def load(name, folder=RECORDINGS):
    events, latest = [], {}
    for line in (folder / f"{name}.jsonl").read_text().splitlines():
        raw = json.loads(line)
        if raw["type"] == "STEP":
            events.append(Event(raw["t"], "STEP", note=raw["note"]))
            continue
        item = Obj(raw.get("object") or apply_merge_patch(latest[raw["uid"]], raw["patch"]))
        events.append(Event(raw["t"], raw["type"], item, latest.get(item.uid, Obj())))
        latest[item.uid] = item
    return tuple(events)


def save(path, events):
    latest, lines = {}, []
    for event in _namespaces_first(events):
        line, item = {"t": round(event.t, 3), "type": event.type}, event.object
        if event.type == "STEP":
            line["note"] = event.note
        elif item.uid in latest:
            line |= {"uid": item.uid, "patch": merge_patch(latest[item.uid], item)}
        else:
            line["object"] = item
        latest[item.uid] = item
        lines.append(json.dumps(line, separators=(",", ":")) + "\n")
    path.write_text("".join(lines))


def _namespaces_first(events):
    """Each kind has a watch of its own, so an object can be seen before the namespace that it is in."""
    events = list(events)
    for made in [event for event in events if (event.type, event.object.kind) == ("ADDED", "Namespace")]:
        first = next(i for i, event in enumerate(events) if event is made or event.object.namespace == made.object.name)
        events.insert(first, events.pop(events.index(made)))
    return events


def states(events):
    """Each event, with the objects that exist after it."""
    objects = {}
    for event in events:
        if event.type == "DELETED":
            objects.pop(event.object.uid, None)
        elif event.object:
            objects[event.object.uid] = event.object
        yield event, list(objects.values())


def final_state(events):
    *_, (_, objects) = states(events)
    return objects


def before_step(events, words):
    """The events before the first STEP whose note has these words."""
    return events[: next(index for index, event in enumerate(events) if words in event.note)]


class World(Snapshot):
    """A cluster in which whatever isn't among `objects` is absent. `hidden` maps kinds to gaps.

    As a snapshot it knows everything at once. Through `gather` it is asked round by round, as a server is.
    """

    namespace = "demo"

    def __init__(self, objects, hidden=None, now=0.0):
        super().__init__(Origin("test", ("--context", "test")), {})
        self.hidden = hidden or {}
        self.now = lambda: now
        self.by_kind = {}
        self.probes = lambda probe: Listing(gap=Gap.SKIPPED)
        self.rounds = []  # the queries of each
        self._fetched = []
        for item in map(Obj, objects):
            self.by_kind.setdefault((item.text("apiVersion").rpartition("/")[0], item.kind), []).append(item)

    def gather(self, judge):
        def after_a_round(snapshot):
            self.rounds += [self._fetched] if self._fetched else []
            self._fetched = []
            return judge(snapshot)

        return gather(self, after_a_round)

    def fetch(self, query):
        self._fetched.append(query)
        return self._answer(query)

    def _answer(self, query):
        if gap := self.hidden.get(query.kind.name):
            return Listing(gap=gap)
        if query.probe:
            return self.probes(query.probe)
        found = filter(query.matches, self.by_kind.get((query.kind.group, query.kind.name), ()))
        return Listing(tuple(map(query.adopt, found)))


class Recorder:
    """Records the objects of `kinds` that `keep` accepts, for the length of a `with` block."""

    def __init__(self, cluster, kinds, keep=lambda item: True):
        self.events = []
        self._cluster, self._kinds, self._keep = cluster, kinds, keep

    def __enter__(self):
        self._started, recorder, listed = time.monotonic(), self, threading.Semaphore(0)

        class Tap(Feed):
            def _list(self):
                super()._list()
                for item in self._objects.values():
                    recorder._add("EXISTING", item)
                listed.release()

            def _events(self):
                for event in super()._events():
                    if event["type"] in ("ADDED", "MODIFIED", "DELETED"):
                        recorder._add(event["type"], self._query.adopt(event.part("object")))
                    yield event

        self._feeds = [Tap(self._cluster, Query(kind), threading.Event(), BRISK) for kind in self._kinds]
        assert all(listed.acquire(timeout=60) for _ in self._feeds)
        return self

    def __exit__(self, *_):
        for feed in self._feeds:
            feed.close()

    def step(self, note):
        self.events.append(Event(time.monotonic() - self._started, "STEP", note=note))

    def _add(self, type_, item):
        if self._keep(item):
            self.events.append(Event(0 if type_ == "EXISTING" else time.monotonic() - self._started, type_, item))
