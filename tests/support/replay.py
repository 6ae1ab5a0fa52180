"""Plays a recording onto a real API server. It decides nothing: it writes what the real controllers wrote."""

import json
import re
import threading
import time

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, contains, merge_patch
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.engines.olm.api.subscription import pin_of
from kubectl_plugins.support.errors import ApiError
from kubectl_plugins.support.files import read_documents
from tests.support.programs import ROOT

REAL_CRDS = ROOT.parent / "shared" / "upstream" / "crds"
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SERVER_OWNS_STATUS = ("Namespace", "CustomResourceDefinition")
_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "ownerReferences", "finalizers")


def eventually(check, what="the condition", timeout=60):
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)  # most checks are requests, which take the server's time from other tests
    return result


def kind_of(item):
    return Kind(item["apiVersion"], item["kind"], item["kind"].lower() + "s", bool(Obj(item).namespace))


def stand_in_crd(kind, *, status=True):
    """A CRD that takes any object, for checkouts that lack the real ones."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": kind.api_version.rpartition("/")[2], "served": True, "storage": True, "schema": schema}
    return {
        "apiVersion": kinds.CRD.api_version,
        "kind": kinds.CRD.name,
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [version | ({"subresources": {"status": {}}} if status else {})],
        },
    }


def install_crds(cluster, folder, wanted):
    """Serves the `wanted` kinds: by the real CRDs of `folder` where those are present, else by stand-ins."""
    real = {
        crd["metadata"]["name"]: crd for path in (REAL_CRDS / folder).glob("*.yaml") for crd in read_documents(path)
    }
    for kind in wanted:
        cluster.request("POST", kinds.CRD.path(), body=real.get(kind.resource) or stand_in_crd(kind))
    for kind in wanted:
        eventually(lambda kind=kind: cluster.get(kinds.CRD, kind.resource).condition("Established", "True"), kind.name)
        eventually(lambda kind=kind: cluster.fetch(Query(kind)).seen, kind.name)


def put(cluster, item):
    """Creates an object with its status."""
    item, kind = Obj(item), kind_of(item)
    stored = cluster.request("POST", kind.path(item.namespace), body=_body(item))
    return _patch_status(cluster, kind, stored, item, item.get("status"))


def _ensure(cluster, item):
    try:
        return put(cluster, item)
    except ApiError as error:
        if error.status != 409:
            raise
        return cluster.get(kind_of(item), item.name, item.namespace)


def remove(cluster, kind, item):
    """Deletes at once, since no controller is there to finish a graceful deletion."""
    path = kind.path(item.namespace, item.name)
    try:
        if item.at("metadata.finalizers") and kind != kinds.CRD:
            cluster.request("PATCH", path, body={"metadata": {"finalizers": None}})
        left = cluster.request("DELETE", path, body={"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        if kind == kinds.NAMESPACE:
            cluster.request("PUT", f"{path}/finalize", body=left | {"spec": {}})
    except ApiError as error:
        if error.status != 404:
            raise


class Replay:
    """`users` picks the events that the test's own user causes: the replay waits for those instead of writing them."""

    def __init__(self, cluster, events, *, users=lambda event: False, speed=None):
        self._cluster = cluster
        self._pending = [event for event in events if event.type != "STEP" or event.note]
        self._pending.sort(key=lambda e: (e.type != "EXISTING", e.type == "EXISTING" and e.object.kind != "Namespace"))
        self._users = users
        self.speed = speed
        self._uids = {}
        self._stopped = threading.Event()
        self._task = None
        self.written_at = {}  # when each event was sent, by its id, on the perf_counter

    def run(self, until=lambda event: False):
        """Plays up to the first event that `until` accepts, leaving that one for later."""
        clock = None
        while self._pending and not until(event := self._pending[0]) and not self._stopped.is_set():
            if self.speed and clock is not None:
                self._stopped.wait(min(event.t - clock, 2.0) / self.speed)
            clock = event.t
            if event.object and self._users(event):
                self._await_user(event)
            elif event.object:
                self.written_at[id(event)] = time.perf_counter()
                self._apply(event)
            self._pending.pop(0)
        return self

    def run_to_user(self):
        return self.run(until=lambda event: event.object and self._users(event))

    def start(self, until=lambda event: False):
        self._task = Task(lambda: self.run(until))
        return self

    def finish(self):
        self._task.result(time.monotonic() + 120)

    def stop(self):
        self._stopped.set()
        if self._task:
            self.finish()

    def _await_user(self, event):
        item, kind = event.object, kind_of(event.object)
        # Of a change, the user must make the very one; a new object's spec is the user's own choice.
        change = merge_patch(event.before.part("spec"), item.part("spec")) if event.before else {}
        is_new_pin = bool(event.before) and pin_of(event.before) != pin_of(item)

        def done():
            live = self._cluster.get(kind, item.name, item.namespace)
            if event.type == "DELETED" or item.deleting:
                return not live or live.deleting
            self._uids[item.uid] = live.uid or item.uid
            return live and contains(live.part("spec"), change) and (not is_new_pin or pin_of(live) == pin_of(item))

        eventually(lambda: self._stopped.is_set() or done(), f"the user's write to {item.kind} {item.name}", 100)

    def _apply(self, event):
        item, before = (Obj(json.loads(self._with_live_uids(each))) for each in (event.object, event.before))
        kind, cluster = kind_of(item), self._cluster
        path = kind.path(item.namespace, item.name)
        if event.type == "DELETED":
            return remove(cluster, kind, cluster.get(kind, item.name, item.namespace) or item)
        if not before:
            self._uids[event.object.uid] = (_ensure if event.type == "EXISTING" else put)(cluster, item).uid
            return None
        if item.deleting and not before.deleting and kind != kinds.POD:
            cluster.request("DELETE", path)
        try:
            patch = merge_patch(_body(before), _body(item))
            live = cluster.request("PATCH", path, body=patch) if patch else None
            if status := merge_patch(before.part("status"), item.part("status")):
                _patch_status(cluster, kind, live or cluster.request("GET", path), item, status)
        except ApiError as error:
            if error.status != 404 or not item.deleting:
                raise
        return None

    def _with_live_uids(self, item):
        return _UID.sub(lambda uid: self._uids.get(uid[0], uid[0]), json.dumps(item))


def _body(item):
    if item.kind == "Job":  # or the server insists on making up the selector itself
        item = Obj(item, spec=item["spec"] | {"manualSelector": True})
    metadata = {key: value for key, value in item.part("metadata").items() if key in _KEPT_METADATA}
    return {key: value for key, value in item.items() if key != "status"} | {"metadata": metadata}


def _patch_status(cluster, kind, live, recorded, status):
    if not status or kind.name in _SERVER_OWNS_STATUS:
        return live
    if "observedGeneration" in recorded.part("status"):  # as far behind the live generation as it was behind its own
        lag = recorded.number("metadata.generation") - recorded.number("status.observedGeneration")
        status = status | {"observedGeneration": live.number("metadata.generation") - lag}
    return cluster.request("PATCH", kind.path(live.namespace, live.name) + "/status", body={"status": status})
