"""Keeps listings current: list, watch from the list's version, resume, and list again when that is too old."""

from __future__ import annotations

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.client import Cluster, retry_after, with_parameters
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.pace import Pace
from kubectl_plugins.cluster.queries import Gap, Listing, Query
from kubectl_plugins.cluster.threads import in_background
from kubectl_plugins.cluster.transport import NETWORK_ERRORS
from kubectl_plugins.support.errors import ApiError, Unreachable

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

_STALL_MARGIN = 5.0
_DISPENSABLE_SECONDS = 2.0
_HEALTHY_WATCH = 10.0  # one that lasted this long ends a series of failures
_MOST_REJECTED_LOGINS = 5  # a starting server rejects good credentials for a moment


class Feed:
    """One query, followed on a thread of its own."""

    def __init__(
        self,
        cluster: Cluster,
        query: Query,
        changed: threading.Event,
        pace: Pace,
        probes: Callable[[], int] = lambda: 0,
    ) -> None:
        self.last_used = time.monotonic()
        self._pace = pace
        self._probes = probes  # how many its view has
        self._listing: Listing | None = None
        self._is_stale = False  # `_objects` has changed since `_listing` was made of it
        self.trouble = ""  # why `listing` may be out of date
        self.polling = False
        self.failure: BaseException | None = None
        self._cluster = cluster.without_retries()
        self._query = query
        self._changed = changed
        self._objects: dict[tuple[str, str], Obj] = {}
        self._version = ""
        self._not_before = 0.0
        self._stream: BaseHTTPResponse | None = None
        self._closed = threading.Event()
        self._publishing = threading.RLock()
        in_background(self._run)

    @property
    def listing(self) -> Listing | None:
        """Made when it is read, and not for each of a thousand events."""
        with self._publishing:
            if self._is_stale:
                self._listing, self._is_stale = Listing(tuple(self._objects.values())), False
            return self._listing

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(Exception):  # it may be closing by itself just now
            if self._stream:
                self._stream.shutdown()

    def _run(self) -> None:
        try:
            if self._query.probe or self._query.kind.aggregated or self._query.since:
                self._poll()
                return
            if self._query.kind.dispensable:  # the first verdict waits only for a quick answer
                timer = threading.Timer(_DISPENSABLE_SECONDS, self._give_up_waiting)
                timer.daemon = True
                timer.start()
            self._follow()
        except BaseException as error:
            self.failure = error
            self._changed.set()

    def _poll(self) -> None:
        """For what has no watch. A probe's answer can always change; a list is kept once it has something."""
        query, pace, started = self._query, self._pace, time.monotonic()
        while True:
            try:
                listing = self._cluster.fetch(query)
            except Unreachable as error:
                listing = Listing(gap=Gap.UNAVAILABLE, error=error.message)
            if not listing.is_like(self._listing):
                self._publish(listing)
            is_final = query.probe.is_constant if query.probe else query.since or (listing and not pace.is_lasting)
            if listing.seen and is_final:
                return
            followed_for = time.monotonic() - started
            if self._closed.wait(pace.pause_before_polling(query, listing.gap, followed_for, self._probes())):
                return

    def _give_up_waiting(self) -> None:
        with self._publishing:
            if self.listing is None:
                self._publish(Listing(gap=Gap.UNAVAILABLE, error="no answer in time"))

    def _follow(self) -> None:
        failures = 0
        while not self._closed.is_set():
            started = time.monotonic()
            try:
                if self.polling or not self._version:
                    self._list()
                if not self.polling or self._pace.is_lasting:  # a server that is starting refuses it for a moment
                    self._watch()
                failures = 0
                # A proxy that ends every watch at once must not make us spin.
                pause = self._pace.first_poll if self.polling else 0.2 - (time.monotonic() - started)
            except (Unreachable, ApiError) as error:
                failures = (
                    1
                    if time.monotonic() - started > min(_HEALTHY_WATCH, self._pace.watch_seconds / 2)
                    else failures + 1
                )
                pause = min(0.05 * 2 ** min(failures, 12), self._absorb(error, failures))
            self._closed.wait(max(pause, self._not_before - time.monotonic(), 0.0))

    def _absorb(self, error: Unreachable | ApiError, failures: int) -> float:
        """Shows what a failed request means for the listing, and gives the longest pause before the next."""
        if isinstance(error, ApiError):
            gap = self._cluster.gap_for(self._query.kind, error)
            if error.status == 410 or classify(error.message).reason is Reason.VERSION_TOO_NEW:
                self._version = ""
                return 2.0
            if gap in (Gap.FORBIDDEN, Gap.NOT_SERVED):
                self._version = ""
                if not Listing(gap=gap).is_like(self._listing) or self.trouble:
                    self._publish(Listing(gap=gap))
                return self._pace.pause_after_refusal
            if not gap and (error.status != 401 or failures >= _MOST_REJECTED_LOGINS):
                raise error
        if failures <= 1:  # one failed request is everyday life
            return 2.0
        if self._query.kind.dispensable or (isinstance(error, ApiError) and error.status != 401):
            # The server is there, and fails this kind. Whether that matters is for the judge to say.
            self._version = ""
            self._publish(Listing(gap=Gap.UNAVAILABLE, error=error.message))
        else:
            self.trouble = error.message
            self._changed.set()
        return 2.0

    def _list(self) -> None:
        found, self._version = self._cluster.list(self._query)
        self._objects = {(item.namespace, item.name): item for item in found}
        self._publish(Listing(tuple(found)))

    def _watch(self) -> None:
        for event in self._events():
            item = event.part("object")
            if event.text("type") == "ERROR":
                raise ApiError(item.text("message"), status=item.number("code", 500), reason=item.text("reason"))
            self._version = item.resource_version or self._version
            if event.text("type") in ("ADDED", "MODIFIED", "DELETED"):
                self._record(item, is_gone=event.text("type") == "DELETED")

    def _record(self, item: Obj, *, is_gone: bool) -> None:
        with self._publishing:
            if is_gone:
                self._objects.pop((item.namespace, item.name), None)
            else:
                self._objects[item.namespace, item.name] = self._query.adopt(item)
            self._is_stale, self.trouble = True, ""
        self._changed.set()

    def _events(self) -> Iterator[Obj]:
        query, transport, seconds = self._query, self._cluster.transport, self._pace.watch_seconds
        watch = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        parameters = {**query.parameters, **watch, "resourceVersion": self._version}
        path = with_parameters(query.kind.path(query.namespace), parameters)
        headers = {"Accept": query.accept("PartialObjectMetadata"), "Accept-Encoding": "identity"}
        response = transport.send("GET", path, headers, None, seconds + _STALL_MARGIN, stream=True)
        if response.status in (403, 405):
            self.polling = True
            self._changed.set()
            return
        if response.status != 200:
            self._not_before = time.monotonic() + retry_after(response)
            raise self._cluster.refusal(response)
        self._stream = response
        if self.trouble or self.polling:
            self.trouble, self.polling = "", False
            self._changed.set()
        try:
            unfinished = b""
            while not self._closed.is_set() and (chunk := response.read1(2**16)):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from (Obj(json.loads(line)) for line in lines if line.strip())
        except (*NETWORK_ERRORS, ValueError, TypeError) as error:
            raise transport.explain(error) from None
        finally:
            self._stream = None
            response.close()
            response.release_conn()

    def _publish(self, listing: Listing) -> None:
        with self._publishing:
            self._listing, self._is_stale, self.trouble = listing, False, ""
        self._changed.set()
