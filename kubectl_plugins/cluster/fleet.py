"""Several contexts of a kubeconfig, each with a connection and a deadline of its own."""

from __future__ import annotations

import contextlib
import copy
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.credentials import LoginTimeout
from kubectl_plugins.cluster.gathering import Source
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.kubeconfig import Flags, Kubeconfig, kubeconfig_paths, load_kubeconfig, resolve
from kubectl_plugins.support.cancellation import Cancellation
from kubectl_plugins.support.errors import ApiError, Error, InvalidRequest

_FIRST_ANSWER = 10.0
_ENOUGH_FILES = 10_000  # macOS allows 256 by default, and at most 10,240
# Each would send every context to one cluster, or one cluster's credentials to all of them.
_OF_ONE_CLUSTER = (
    "context",
    "cluster",
    "server",
    "user",
    "token",
    "username",
    "password",
    "client_certificate",
    "client_key",
)


def connect_fleet(*patterns: str, **flags: Any) -> Fleet:
    """The contexts that match any of the patterns, such as `"prod-*"`. It takes the keywords of `connect`.

    With no pattern, it has the one context that `connect` would use. It makes no request yet.
    """
    given = Flags(**flags)
    files = _KubeconfigFiles(given)

    def connect(context: str | None) -> Cluster:
        return Cluster(resolve(replace(given, context=context), files.load()), request_timeout=given.request_timeout)

    if not patterns:
        pinned = given.context or files.load().current_context
        return Fleet([connect(pinned).context], lambda _: connect(pinned))
    for name in _OF_ONE_CLUSTER:
        if getattr(given, name):
            raise InvalidRequest(
                f"--{name.replace('_', '-')} is about one cluster, and doesn't go with several contexts"
            )
    known = files.load().contexts
    return Fleet(sorted({name for pattern in patterns for name in _chosen(pattern, known)}), connect)


def matching(pattern: str, contexts: Iterable[str]) -> list[str]:
    """A context's own name matches that alone, whatever characters it has."""
    contexts = list(contexts)
    return [pattern] if pattern in contexts else [name for name in contexts if fnmatchcase(name, pattern)]


def _chosen(pattern: str, known: Iterable[str]) -> list[str]:
    if not pattern:
        raise InvalidRequest("a pattern for contexts is empty")
    if not (names := matching(pattern, known)):
        fix = "To see them: kubectl config get-contexts" if known else "Check --kubeconfig and KUBECONFIG."
        raise Error(f'no context in the kubeconfig matches "{pattern}"', fix=fix)
    return names


class _KubeconfigFiles:
    """Parsed once for all contexts, and again when a file has changed, as it does when a token is rotated."""

    def __init__(self, flags: Flags) -> None:
        self._explicit = flags.kubeconfig
        self._lock = threading.Lock()
        self._loaded: tuple[object, Kubeconfig] | None = None

    def load(self) -> Kubeconfig:
        files = [path.stat() for path in kubeconfig_paths(self._explicit) if path.is_file()]
        versions = [(file.st_ino, file.st_mtime_ns, file.st_size) for file in files]
        with self._lock:
            if not self._loaded or self._loaded[0] != versions:
                self._loaded = versions, load_kubeconfig(self._explicit)
            return self._loaded[1]


class Reached(NamedTuple):
    source: Source
    identity: str = ""  # equal for two contexts of one cluster


class Fleet:
    """Clusters to read side by side. `contexts` has their names."""

    def __init__(self, contexts: Sequence[str], connect: Callable[[str], Source]) -> None:
        self.contexts = tuple(contexts)
        self.cancellation = Cancellation()
        self._connect = connect
        self._connected: dict[str, Source] = {}

    @classmethod
    def of(cls, clusters: Fleet | Source) -> Fleet:
        """One cluster, or a dump, is a fleet of one."""
        if isinstance(clusters, Fleet):
            return clusters
        fleet = cls([clusters.origin.context], lambda _: clusters)
        return fleet.cancelled_by(clusters.cancellation) if isinstance(clusters, Cluster) else fleet

    def cancelled_by(self, cancellation: Cancellation) -> Fleet:
        """The same fleet, on which any call can be called off from another thread."""
        cancellable = copy.copy(self)
        cancellable.cancellation = cancellation
        return cancellable

    def reach(self, context: str, seconds: float) -> Reached:
        """Logs in and makes one small request. Raises Error if the cluster cannot be used."""
        source = self._connected[context] = self._connected.get(context) or self._connect(context)
        if not isinstance(source, Cluster):
            return Reached(source)
        cluster = source.cancelled_by(self.cancellation)
        cluster.transport.log_in(LoginTimeout(seconds, self.cancellation.check))
        return Reached(cluster, _identity(cluster.until(time.monotonic() + min(seconds, _FIRST_ANSWER))))

    def release(self, context: str, *, forget: bool = False) -> None:
        """Closes its connections. One that is forgotten is looked up in the kubeconfig again."""
        source = self._connected.pop(context, None) if forget else self._connected.get(context)
        if isinstance(source, Cluster):
            source.transport.close()


def _identity(cluster: Cluster) -> str:
    try:
        if uid := cluster.request("GET", NAMESPACE.path(None, "kube-system"), retries=0).uid:
            return uid
    except ApiError as error:
        if error.status == 401:
            raise
    settings = cluster.connection.cluster
    return " ".join([cluster.transport.address, settings.text("proxy-url"), settings.text("tls-server-name")])


def allow_many_connections() -> None:
    """Each watch is an open file."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _ENOUGH_FILES if most == resource.RLIM_INFINITY else min(most, _ENOUGH_FILES)
        if 0 < allowed < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
