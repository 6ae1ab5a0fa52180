"""Requests to one cluster, on plain dicts, with retries and our own errors."""

from __future__ import annotations

import contextlib
import copy
import itertools
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode

from kubectl_plugins.cluster.cache import Cache
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.kubeconfig import Connection, Flags, resolve
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import CRD_NAMES, Gap, Listing, PodCall, Probe, Query, Reply
from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.cluster.transport import Transport
from kubectl_plugins.support.cancellation import Cancellation
from kubectl_plugins.support.errors import ApiError, Error, TimedOut, Unreachable

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

SomeSource = TypeVar("SomeSource")
SomeCluster = TypeVar("SomeCluster", bound="Cluster")

PAGE_SIZE = 5000  # ten times kubectl's, since each page is a round trip
_REQUEST_TIMEOUT = 65.0  # the server gives up on a request after 60 s
_THROTTLED_RETRIES = 10  # as in client-go
_FAILED_RETRIES = 4
_ADD_ON_TIMEOUT = 20.0
_DISPENSABLE_TIMEOUT = 3.0
_FIRST_CONTACT = 5.0  # a server that has never answered gets a few tries, unless they are slow to fail
_OUTAGE = 30.0  # how long a server that has answered before may be away, as in a restart


def connect(**flags: Any) -> Cluster:
    """The cluster that kubectl would reach with these flags, such as `context=` and `kubeconfig=`.

    It reads the kubeconfig and makes no request yet.
    """
    given = Flags(**flags)
    return Cluster(resolve(given), request_timeout=given.request_timeout)


def probing(source: SomeSource, probe: bool) -> SomeSource:
    """The source, which without `probe` is judged by its API objects alone."""
    return source if probe or not isinstance(source, Cluster) else source.without_probes()


class Cluster:
    """One server and identity. `context` and `namespace` are those that kubectl would use."""

    def __init__(self, connection: Connection, *, request_timeout: float | None = None) -> None:
        self.connection = connection
        self.origin = connection.origin
        self.context = connection.origin.context
        self.namespace = connection.namespace
        self.transport = Transport(connection)
        self._request_timeout = request_timeout or _REQUEST_TIMEOUT
        self.cancellation = Cancellation()
        self._deadline = float("inf")
        self._retries = True
        self._probes = True
        self._lists_crds_as_served = False

    def until(self, deadline: float) -> Cluster:
        """The same cluster, on which no request outlasts `deadline` (monotonic), whatever the server does."""
        bounded = copy.copy(self)
        bounded._deadline = deadline
        return bounded

    @property
    def deadline(self) -> float:
        return self._deadline

    def cancelled_by(self: SomeCluster, cancellation: Cancellation) -> SomeCluster:
        """The same cluster, on which any call can be called off from another thread."""
        cancellable = copy.copy(self)
        cancellable.cancellation = cancellation
        return cancellable

    def without_retries(self) -> Cluster:
        """The same cluster, for callers that retry by themselves or would rather have no answer than a late one."""
        hasty = copy.copy(self)
        hasty._retries = False
        return hasty

    def without_probes(self: SomeCluster) -> SomeCluster:
        """The same cluster, judged by its API objects alone: no log is read, and no dry run made."""
        quiet = copy.copy(self)
        quiet._probes = False
        return quiet

    def for_looking(self: SomeCluster) -> SomeCluster:
        """The same cluster, for a job that writes nothing, which may use our cache.

        It lists the names of CRDs from the server's cache, by which the server serves their resources too.
        From etcd, that list takes as long as all other requests together.
        """
        looking = copy.copy(self)
        looking._lists_crds_as_served = True
        looking.origin = self.origin._replace(cache=Cache.of(self.connection.server, self.connection.cache_dir))
        return looking

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Obj:
        """The object, or an empty Obj if there is none."""
        try:
            return self.request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status != 404:
                raise
            return Obj()

    def fetch(self, query: Query) -> Listing:
        """The answer to a query. What we may not or cannot see is a gap, not an error."""
        if query.probe and not (self._probes or query.probe.is_read):
            return Listing(gap=Gap.SKIPPED)
        limit = _own_time_limit(query)
        asker = self if limit is None else self.until(min(self._deadline, time.monotonic() + limit))
        try:
            if query.probe:
                return asker._probe(query.probe)
            asker = asker.without_retries() if query.kind.dispensable else asker
            return Listing(tuple(asker._history(query) if query.since else asker.list(query)[0]))
        except ApiError as error:
            if gap := self.gap_for(query.kind, error):
                return Listing(gap=gap, error=error.message)
            raise
        except Unreachable as error:
            out_of_time = time.monotonic() >= self._deadline and not query.kind.dispensable
            if limit is None or out_of_time or not self.transport.has_answered:
                raise
            return Listing(
                gap=Gap.UNAVAILABLE, error="no answer in time" if isinstance(error, TimedOut) else error.message
            )

    def _probe(self, probe: Probe) -> Listing:
        """It is tried twice, since a 5xx can be the very answer that it looks for."""
        if isinstance(probe, PodCall):
            return self._call_pod(probe)
        path, body = probe.request()
        method = "GET" if body is None else "PATCH" if isinstance(body, bytes | list) else "POST"

        def ask() -> Listing:
            response = self._send(method, path, _headers(method, probe.accept, body), body)
            return probe.answer(Reply(response.status, response.data))

        with contextlib.suppress(Unreachable):
            if (answer := ask()).gap is not Gap.UNAVAILABLE:
                return answer
        self.cancellation.sleep(0.2)
        return ask()

    def _call_pod(self, probe: PodCall) -> Listing:
        from kubectl_plugins.cluster.forwarding import call_pod

        answer = call_pod(self.connection, probe, self._deadline, self.cancellation)
        return Listing(gap=Gap.FORBIDDEN) if answer is None else probe.answer(Reply(200, answer))

    def gap_for(self, kind: Kind, error: ApiError) -> Gap | None:
        """The gap that a refused list leaves. None for an error that must end the job."""
        if error.status >= 500 or error.status == 429:
            return Gap.UNAVAILABLE
        if error.status == 403 and "." in kind.group and not self._may_serve(kind):
            return Gap.NOT_SERVED  # the server checks permissions first, even for an API that it doesn't have
        return {403: Gap.FORBIDDEN, 404: Gap.NOT_SERVED}.get(error.status)

    def _may_serve(self, kind: Kind) -> bool:
        try:
            resources = self.without_retries().request("GET", f"/apis/{kind.api_version}").parts("resources")
        except (ApiError, Unreachable) as error:
            return not (isinstance(error, ApiError) and error.status == 404)
        return any(resource.get("name") == kind.plural for resource in resources)

    def now(self) -> float:
        return self.transport.clock.now()

    def _history(self, query: Query) -> Iterator[Obj]:
        """As much as the server remembers. A short watch replays it; where that fails, none of it is known."""
        watch = {**query.parameters, "watch": "true", "resourceVersion": query.since, "timeoutSeconds": 1}
        path = with_parameters(query.kind.path(query.namespace), watch)
        with contextlib.suppress(ValueError, TypeError):
            for line in self._send("GET", path, {"Accept": "application/json"}, None).data.splitlines():
                if (event := Obj(json.loads(line))).text("type") in ("ADDED", "MODIFIED"):
                    yield query.adopt(event.part("object"))

    def list(self, query: Query) -> tuple[list[Obj], str]:
        """All pages of a list, and the resourceVersion to watch from."""
        for page_size in (PAGE_SIZE, PAGE_SIZE):
            try:
                return self._list(query, page_size)
            except ApiError as error:
                if error.status != 410:  # the continue token expired: start over
                    raise
        return self._list(query, 0)

    def _list(self, query: Query, page_size: int) -> tuple[Any, str]:
        found: Any = []
        token = ""
        version = "0" if self._lists_crds_as_served and query == CRD_NAMES else ""
        while True:
            page = self.request(
                "GET",
                query.kind.path(query.namespace),
                params={
                    **query.parameters,
                    "limit": page_size,
                    "continue": token,
                    "resourceVersion": not token and version,
                },
                accept=query.accept("PartialObjectMetadataList"),
                retries=1 if query.kind.aggregated else _FAILED_RETRIES,
            )
            if "items" not in page:
                raise Error(f"{self.transport.address} did not answer with a list of {query.kind.plural}")
            found += map(query.adopt, page.parts("items"))
            token = page.text("metadata.continue")
            if not token:
                return found, page.resource_version

    def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, object] | None = None,
        body: Any = None,
        accept: str = "application/json",
        retries: int = _FAILED_RETRIES,
    ) -> Obj:
        """A PATCH is a merge patch, or with bytes of YAML a server-side apply.

        A failed request is sent again, so a write must be safe to repeat: see Writer.
        """
        headers = _headers(method, accept, body)
        started, pauses, throttled = time.monotonic(), backoff(), 0
        for attempt in itertools.count():
            pause = next(pauses)
            try:
                response = self._send(method, with_parameters(path, params), headers, body)
                return self._decode(response)
            except Unreachable as error:
                failure: Error = error
                again = self.transport.has_answered and (attempt == 0 or time.monotonic() - started < _OUTAGE)
                again = again or (attempt < 3 and time.monotonic() - started < _FIRST_CONTACT)
            except ApiError as error:
                failure, error.repeated = error, attempt > throttled
                throttled += error.status == 429
                again = throttled <= _THROTTLED_RETRIES if error.status == 429 else error.status >= 500
                again = again and (error.status == 429 or attempt - throttled < retries)
                pause = retry_after(response) or pause
            if not (again and self._retries) or time.monotonic() + pause >= self._deadline:
                break
            self.cancellation.sleep(pause)
        raise failure

    def _send(self, method: str, path: str, headers: dict[str, str], body: Any) -> BaseHTTPResponse:
        left = self._deadline - time.monotonic()
        timeout = min(self._request_timeout, left)
        guard = nullcontext if method == "GET" else self.cancellation.writing
        self.cancellation.check()
        try:
            if left <= 0:
                raise TimeoutError
            # Socket timeouts don't bound a server that drips bytes, or a credential plugin that hangs.
            sending = Task(lambda: self.transport.send(method, path, headers, body, timeout, guard=guard))
            return sending.result(self._deadline, self.cancellation.check)
        except (TimeoutError, Unreachable) as error:
            if time.monotonic() < self._deadline and isinstance(error, Unreachable):
                raise
            if self.transport.seems_to_work:
                message = f"time ran out while waiting for an answer from context {self.context}"
                raise TimedOut(message, fix="Allow more time with --timeout.") from None
            raise self.transport.explain(TimeoutError("no answer in time")) from None

    def _decode(self, response: BaseHTTPResponse) -> Obj:
        if not 200 <= response.status < 300:
            raise self.refusal(response)
        try:
            return Obj(json.loads(response.data))
        except (ValueError, TypeError):
            fix = "Check the server's address, and any proxy on the way."
            raise Error(f"{self.transport.address} did not answer as a Kubernetes API does", fix=fix) from None

    def refusal(self, response: BaseHTTPResponse) -> ApiError:
        try:
            status = Obj(json.loads(response.data))
        except (ValueError, TypeError):
            status = Obj()
        reason = status.text("reason") or (response.reason or "").replace(" ", "")
        if response.status == 401:
            message = f"the server of context {self.context} does not accept your credentials"
            return ApiError(message, status=401, reason="Unauthorized", fix="Log in again, then retry.")
        message = status.text("message") or f"the server answered {response.status} {response.reason}"
        is_not_authorized = response.status == 403 and classify(message).reason is Reason.NOT_AUTHORIZED
        fix = "Ask an administrator for that permission." if is_not_authorized else ""
        return ApiError(message, status=response.status, reason=reason, fix=fix)


def _headers(method: str, accept: str, body: Any) -> dict[str, str]:
    headers = {"Accept": accept}
    if isinstance(body, bytes):
        headers["Content-Type"] = "application/apply-patch+yaml"
    elif isinstance(body, list):
        headers["Content-Type"] = "application/json-patch+json"
    elif body is not None:
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
    return headers


def _own_time_limit(query: Query) -> float | None:
    """For what can hang by itself on a server that works, such as a broken add-on."""
    if query.probe:
        return query.probe.seconds
    if query.kind.aggregated:
        return _ADD_ON_TIMEOUT
    return _DISPENSABLE_TIMEOUT if query.kind.dispensable else None


def with_parameters(path: str, params: Mapping[str, object] | None) -> str:
    given = {name: value for name, value in (params or {}).items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def retry_after(response: BaseHTTPResponse) -> float:
    seconds = response.headers.get("Retry-After", "")
    return min(float(seconds), _OUTAGE) if seconds.isdecimal() else 0.0


def backoff(longest: float = 2.0) -> Iterator[float]:
    pause = 0.1
    while True:
        yield pause
        pause = min(pause * 2, longest)
