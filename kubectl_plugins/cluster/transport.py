"""One HTTP exchange through the `kubernetes` client, corrected where it differs from kubectl."""

from __future__ import annotations

import ipaddress
import logging
import os
import re
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.client.rest import RESTClientObject, should_bypass_proxies

from kubectl_plugins._version import __version__
from kubectl_plugins.cluster.clock import ServerClock
from kubectl_plugins.cluster.credentials import Credential, Credentials, LoginTimeout, impersonation_headers
from kubectl_plugins.cluster.kubeconfig import Connection
from kubectl_plugins.cluster.tls import cluster_context
from kubectl_plugins.support.errors import Error, Unreachable

NETWORK_ERRORS = (urllib3.exceptions.HTTPError, OSError)
_CONNECT_TIMEOUT = 10.0
_IDLE_CONNECTIONS = 128

log = logging.getLogger(__name__)


class Transport:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.has_answered = False
        self._last_answer = self._slowest_answer = 0.0
        self.clock = ServerClock()
        self._credentials = Credentials(connection)
        self._clients: dict[tuple[bytes, bool], Any] = {}
        self._lock = threading.Lock()
        try:
            address = urlsplit(connection.server)
            if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
                raise ValueError
        except ValueError:
            raise Error("the connection's server is not an http or https address") from None
        self.address = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()

    def send(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: Any,
        timeout: float,
        *,
        stream: bool = False,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> urllib3.BaseHTTPResponse:
        """Renews a rejected credential once. Unless it is a stream, the answer has been read whole.

        `guard` is entered only once there is a credential, which can take any time.
        """
        for may_renew in (True, False):
            credential, started = self._credentials.current(), time.monotonic()
            try:
                with guard():
                    response: urllib3.BaseHTTPResponse = (
                        self._client(credential, stream)
                        .request(
                            method,
                            self.address + path,
                            headers=self._headers(credential, headers),
                            body=body,
                            _request_timeout=(min(timeout, _CONNECT_TIMEOUT), timeout),
                        )
                        .response
                    )
                if not stream or response.status != 200:
                    response.data  # noqa: B018 - reading it here makes a broken body a network error
            except (*NETWORK_ERRORS, ApiException) as error:
                # The client turns every TLS error into an ApiException of status 0.
                cause = (isinstance(error, ApiException) and error.__context__) or error
                log.debug("%s %s: %s", method, path, type(cause).__name__)
                raise self.explain(cause) from None
            self.has_answered = True
            if response.status < 429:
                self._last_answer = time.monotonic()
                self._slowest_answer = max(self._slowest_answer, self._last_answer - started)
            if "/proxy/" not in path:  # there the date may be a Pod's
                self.clock.observe(response.headers.get("Date", ""))
            log.debug("%s %s %d in %.0f ms", method, path, response.status, (time.monotonic() - started) * 1000)
            if not (response.status == 401 and may_renew and self._credentials.renew(credential)):
                break
        return response

    def log_in(self, login_timeout: LoginTimeout) -> None:
        """Gets the credential now, so that waiting for a person counts against no request."""
        self._credentials.login_timeout = login_timeout
        self._credentials.current()

    def close(self) -> None:
        """Frees its connections. It keeps the credential, and can be used again."""
        with self._lock:
            clients, self._clients = self._clients, {}
        for client in clients.values():
            client.pool_manager.clear()

    @property
    def seems_to_work(self) -> bool:
        """Whether its present silence is no longer than this server's answers have led us to expect."""
        return time.monotonic() - self._last_answer < max(1.0, 3 * self._slowest_answer)

    def explain(self, error: BaseException) -> Error:
        cause = root_cause(error)
        where = f"{self.address} (context {self.connection.origin.context})"
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = "Check certificate-authority and tls-server-name in the kubeconfig."
            return Error(f"the certificate of {where} is not trusted: {cause.verify_message}", fix=fix)
        fix = "Check that the cluster is up, and that the context is the one you mean."
        return Unreachable(f"unable to connect to {where}: {in_words(cause)}", fix=fix)

    def _headers(self, credential: Credential, extra: dict[str, str]) -> urllib3.HTTPHeaderDict:
        # Not a dict, because each impersonated group is a header of its own.
        headers = urllib3.HTTPHeaderDict(impersonation_headers(self.connection.user))
        headers.update({"User-Agent": f"kubectl-op/{__version__}", "Accept": "application/json", **extra})
        if not self.connection.cluster.get("disable-compression"):
            headers.setdefault("Accept-Encoding", "gzip")
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        return headers

    def _client(self, credential: Credential, stream: bool) -> Any:
        """Watches have a pool of their own, so that they never take the warm connections of short requests."""
        key = (credential.certificate_and_key, stream)
        with self._lock:
            if key not in self._clients:
                self._clients = {other: client for other, client in self._clients.items() if other[0] == key[0]}
                self._clients[key] = self._new_client(credential)
            return self._clients[key]

    def _new_client(self, credential: Credential) -> Any:
        cluster = self.connection.cluster
        if not self.address.startswith("https://"):
            return http_client(self.address, None, proxy=cluster.text("proxy-url"))
        context = cluster_context(cluster, credential.certificate_and_key)
        return http_client(
            self.address, context, proxy=cluster.text("proxy-url"), server_name=cluster.text("tls-server-name")
        )


def http_client(url: str, context: ssl.SSLContext | None, *, proxy: str = "", server_name: str = "") -> Any:
    """The `kubernetes` client's HTTP layer, with our TLS settings and choice of proxy. It never retries."""
    configuration = Configuration(host=url)
    configuration.retries = False
    configuration.keep_alive = True
    configuration.connection_pool_maxsize = _IDLE_CONNECTIONS
    configuration.verify_ssl = context is None or context.verify_mode != ssl.CERT_NONE
    configuration.no_proxy = ""
    configuration.proxy, configuration.proxy_headers = proxy_for(url, proxy)
    configuration.tls_server_name = server_name or None
    client = RESTClientObject(configuration)
    if context:
        client.pool_manager.connection_pool_kw["ssl_context"] = context
    return client


def root_cause(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or next(
        (argument for argument in error.args if isinstance(argument, Exception)), None
    ):
        error = deeper
    return error


def in_words(cause: BaseException) -> str:
    """Without the login of any URL that it quotes."""
    return re.sub(r"://[^/@\s]*@", "://", getattr(cause, "strerror", None) or str(cause)) or type(cause).__name__


def proxy_for(url: str, explicit: str = "") -> tuple[str | None, dict[str, str] | None]:
    """The proxy's address and headers. As in Go, loopback is exempt, and nothing exempts an explicit proxy."""
    address = urlsplit(url)
    proxy = explicit
    if not (proxy or _is_loopback(address.hostname or "") or should_bypass_proxies(url, _setting("NO_PROXY"))):
        proxy = _setting(f"{address.scheme.upper()}_PROXY")
    if not proxy:
        return None, None
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if parts.scheme in ("socks5", "socks5h"):
        return parts._replace(scheme="socks5h").geturl(), None  # the proxy resolves names
    if parts.scheme not in ("http", "https"):
        raise Error(f'the proxy\'s scheme "{parts.scheme}" is not http, https or socks5')
    login, _, host = parts.netloc.rpartition("@")
    return f"{parts.scheme}://{host}", urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None


def _setting(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
