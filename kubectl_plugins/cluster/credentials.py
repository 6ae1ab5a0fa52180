"""Who we are to the server: tokens, client certificates, credential plugins and impersonation."""

from __future__ import annotations

import base64
import binascii
import json
import re
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from kubectl_plugins.cluster.kubeconfig import Connection
from kubectl_plugins.cluster.kuberc import load_policy
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import read_bytes, read_text

_TOKEN_FILE_LIFETIME = 60.0  # the kubelet rotates projected tokens, and client-go rereads this often
_PROMPTING = threading.Lock()  # there is one terminal, and one person, for the plugins of all contexts
_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")


class CredentialError(Error):
    """We have no identity to present. Going on without one would only give a misleading 401 or 403."""


@dataclass(frozen=True, repr=False)
class Credential:
    authorization: str = ""
    certificate_and_key: bytes = b""
    expires: float = float("inf")


class LoginTimeout(NamedTuple):
    """How long a credential plugin may run once it is its turn, and what calls off one that is still waiting."""

    seconds: float | None = None
    check: Callable[[], None] = lambda: None


class Credentials:
    """The current credential. One lock serves all threads, so a plugin prompts once, not once a watch."""

    def __init__(self, connection: Connection) -> None:
        self.login_timeout = LoginTimeout()
        self._connection = connection
        self._lock = threading.Lock()
        self._current: Credential | None = None
        self._failure: tuple[float, CredentialError] | None = None

    def current(self) -> Credential:
        asked = time.monotonic()
        with self._lock:
            if self._failure and self._failure[0] >= asked:
                raise self._failure[1]
            if self._current is None or self._current.expires <= time.time():
                try:
                    self._current = _obtain(self._connection, self.login_timeout)
                except CredentialError as error:
                    self._failure = (time.monotonic(), error)
                    raise
            return self._current

    def renew(self, rejected: Credential) -> bool:
        """After a 401: whether there is now another credential to try."""
        with self._lock:
            if self._current is rejected:
                self._current = None
        renewed = self.current()
        return (renewed.authorization, renewed.certificate_and_key) != (
            rejected.authorization,
            rejected.certificate_and_key,
        )


def impersonation_headers(user: Obj) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.text("as")), ("Impersonate-Uid", user.text("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.texts("as-groups")]
    for key, values in user.part("as-user-extra").items():
        if isinstance(values, list):
            header = f"Impersonate-Extra-{quote(key, safe='')}"
            headers += [(header, value) for value in values if isinstance(value, str)]
    # http.client sends Latin-1, and the server reads UTF-8.
    return [(name, value.encode().decode("latin-1")) for name, value in headers if value]


def embedded_or_file(entry: Obj, key: str) -> bytes:
    """What a kubeconfig entry gives either as a path under `key` or inline under `key`-data."""
    if path := entry.text(key):
        return read_bytes(path)
    try:
        return base64.b64decode("".join(entry.text(f"{key}-data").split()), validate=True)
    except (binascii.Error, ValueError):
        raise CredentialError(f"{key}-data in the kubeconfig is not base64") from None


def _obtain(connection: Connection, login_timeout: LoginTimeout) -> Credential:
    user = connection.user
    if not connection.server.startswith("https://"):
        return Credential()  # like kubectl, we send no credential in the clear
    pair = embedded_or_file(user, "client-certificate")
    pair = pair and pair + b"\n" + embedded_or_file(user, "client-key")
    if path := user.text("tokenFile"):
        return Credential(_bearer(read_text(path), path), pair, time.time() + _TOKEN_FILE_LIFETIME)
    if token := user.text("token"):
        return Credential(_bearer(token, "the kubeconfig or --token"), pair)
    if name := user.text("username"):
        return Credential("Basic " + base64.b64encode(f"{name}:{user.text('password')}".encode()).decode(), pair)
    if user.get("auth-provider"):
        return _from_auth_provider(user.part("auth-provider"), pair)
    if user.get("exec") and not pair:
        return _from_plugin(user.part("exec"), connection, login_timeout)
    return Credential(certificate_and_key=pair)


def _bearer(token: str, source: str) -> str:
    # Checked here, because the HTTP library would put a bad header's value into its error message.
    if not re.fullmatch(r"[ -~]+", token.strip()):
        raise CredentialError(f"the token from {source} is empty or has characters that a token cannot have")
    return f"Bearer {token.strip()}"


def _from_auth_provider(provider: Obj, pair: bytes) -> Credential:
    """Uses an OIDC token as it stands. Refreshing means rewriting the kubeconfig, which we leave to kubectl."""
    fix = "Run any kubectl command to refresh it, or switch to a credential plugin."
    if provider.text("name") != "oidc":
        name = provider.text("name")
        raise CredentialError(f'the auth-provider "{name}" is not supported', fix="Switch to a credential plugin.")
    token = provider.text("config.id-token")
    try:
        expires = float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        raise CredentialError("the OIDC auth-provider has no usable id-token", fix=fix) from None
    if expires <= time.time():
        raise CredentialError("the OIDC auth-provider's id-token has expired", fix=fix)
    return Credential(_bearer(token, "the OIDC auth-provider"), pair, expires)


def _from_plugin(plugin: Obj, connection: Connection, login_timeout: LoginTimeout) -> Credential:
    who = f'credential plugin "{plugin.text("command")}"'
    try:
        answer = Obj(json.loads(_run_plugin(plugin, connection, who, login_timeout)))
    except (ValueError, TypeError):
        raise CredentialError(f"{who} did not print an ExecCredential") from None
    if (answer.kind, answer.text("apiVersion")) != ("ExecCredential", plugin.text("apiVersion")):
        raise CredentialError(f"{who} did not print an ExecCredential of {plugin.text('apiVersion')}")
    token, certificate, key = (
        answer.text(f"status.{name}") for name in ("token", "clientCertificateData", "clientKeyData")
    )
    if not (token or certificate) or bool(certificate) != bool(key):
        raise CredentialError(f"{who} gave neither a token nor a certificate with its key")
    expires = float("inf")
    if stamp := answer.text("status.expirationTimestamp"):
        try:
            expires = datetime.strptime(re.sub(r"\.\d+", "", stamp), "%Y-%m-%dT%H:%M:%S%z").timestamp()
        except ValueError:
            raise CredentialError(f"{who} gave an expirationTimestamp that is no time") from None
    return Credential(token and _bearer(token, who), f"{certificate}\n{key}".encode() if key else b"", expires)


def _run_plugin(plugin: Obj, connection: Connection, who: str, login_timeout: LoginTimeout) -> bytes:
    import shutil
    import subprocess

    version, mode = plugin.text("apiVersion"), plugin.text("interactiveMode")
    if version not in _EXEC_VERSIONS:
        raise CredentialError(f"{who} needs an apiVersion of {' or '.join(_EXEC_VERSIONS)}")
    if mode not in ("Never", "IfAvailable", "Always") and (mode or version.endswith("/v1")):
        raise CredentialError(f"{who} needs an interactiveMode of Never, IfAvailable or Always")
    command = plugin.text("command")
    if not (policy := load_policy(connection.kuberc)).allows(command):
        raise CredentialError(f"{who} is not allowed by the credentialPluginPolicy in {policy.source}")
    interactive = mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if mode == "Always" and not interactive:
        raise CredentialError(f"{who} needs a terminal, and standard input is not one")
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(connection.cluster)
    environment = child_environment() | {entry.text("name"): entry.text("value") for entry in plugin.parts("env")}
    environment["KUBERNETES_EXEC_INFO"] = json.dumps({"apiVersion": version, "kind": "ExecCredential", "spec": spec})
    try:
        with nullcontext() if mode == "Never" else _PROMPTING:
            login_timeout.check()
            # Its stderr stays ours, so that a device-code prompt shows at once.
            done = subprocess.run(
                [shutil.which(command) or command, *plugin.texts("args")],
                env=environment,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                timeout=login_timeout.seconds,
            )
    except subprocess.TimeoutExpired:
        raise CredentialError(f"{who} gave no answer in time", fix="Log in first, or raise --timeout.") from None
    except OSError as error:
        fix = plugin.text("installHint").strip() or "Install it, or correct the command in the kubeconfig."
        raise CredentialError(f"{who} cannot be run: {error.strerror}", fix=fix) from None
    if done.returncode:
        raise CredentialError(f"{who} failed with exit status {done.returncode}", fix="Log in again, then retry.")
    return done.stdout


def _cluster_info(cluster: Obj) -> dict[str, object]:
    keys = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {key: cluster[key] for key in keys if cluster.get(key)}
    if authority := embedded_or_file(cluster, "certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    for extension in cluster.parts("extensions"):
        if extension.text("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info
