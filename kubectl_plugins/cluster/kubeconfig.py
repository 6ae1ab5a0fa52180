"""Chooses the server, identity and namespace by kubectl's rules, which the client's own loader breaks."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.kuberc import load_policy
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.support.errors import Error, InvalidRequest, NoCluster
from kubectl_plugins.support.files import FileError, parse_document, read_text

SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True, repr=False)
class Flags:
    """kubectl's connection flags."""

    kubeconfig: str | os.PathLike[str] | None = None
    context: str | None = None
    cluster: str | None = None
    user: str | None = None
    namespace: str | None = None
    server: str | None = None
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False
    certificate_authority: str | None = None
    client_certificate: str | None = None
    client_key: str | None = None
    token: str | None = None
    username: str | None = None
    password: str | None = None
    as_user: str | None = None
    as_uid: str | None = None
    as_groups: Sequence[str] = ()
    as_user_extra: Sequence[str] = ()  # each KEY=VALUE
    kuberc: str | os.PathLike[str] | None = None
    cache_dir: str | None = None
    proxy_url: str | None = None
    disable_compression: bool = False
    request_timeout: float | None = None


@dataclass(frozen=True)
class Connection:
    """`cluster` and `user` are kubeconfig entries, with the flags applied and every path absolute."""

    origin: Origin
    namespace: str
    cluster: Obj = field(repr=False)
    user: Obj = field(repr=False)
    in_cluster: bool = False
    kuberc: str | os.PathLike[str] | None = None
    cache_dir: str | None = None

    @property
    def server(self) -> str:
        server = self.cluster.text("server").rstrip("/")
        return server if "://" in server else f"http://{server}"  # as in kubectl, even beside a CA


@dataclass
class Kubeconfig:
    """The merged files. The first to name an entry supplies all of it."""

    current_context: str = ""
    clusters: dict[str, Obj] = field(default_factory=dict)
    users: dict[str, Obj] = field(default_factory=dict, repr=False)
    contexts: dict[str, Obj] = field(default_factory=dict)


def kubeconfig_paths(explicit: str | os.PathLike[str] | None = None) -> list[Path]:
    if explicit:
        return [Path(explicit).absolute()]
    listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    paths = (Path(entry).absolute() for entry in listed.split(os.pathsep) if entry)
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


def load_kubeconfig(explicit: str | os.PathLike[str] | None = None) -> Kubeconfig:
    merged = Kubeconfig()
    for path in kubeconfig_paths(explicit):
        content = parse_document(read_text(path), path, verbatim_numbers=True) or {}
        if not isinstance(content, dict) or content.get("kind") not in (None, "", "Config"):
            raise FileError(path, "it is not a kubeconfig")
        document = Obj(content)
        merged.current_context = merged.current_context or document.text("current-context")
        for kind, known in (("cluster", merged.clusters), ("user", merged.users), ("context", merged.contexts)):
            for name, entry in _entries(document, kind, path).items():
                known.setdefault(name, entry)
    return merged


def _entries(document: Obj, kind: str, path: Path) -> dict[str, Obj]:
    if not isinstance(document.get(f"{kind}s") or [], list):
        raise FileError(path, f"{kind}s must be a list")
    entries: dict[str, Obj] = {}
    for named in document.parts(f"{kind}s"):
        name, entry = named.text("name"), named.part(kind)
        if name in entries:
            raise FileError(path, f'it has two {kind}s named "{name}"')
        entry.update({key: str(path.parent / entry.text(key)) for key in _PATH_KEYS if entry.text(key)})
        if os.sep in (command := entry.text("exec.command")):
            entry["exec"] = entry.part("exec") | {"command": str(path.parent / command)}
        entries[name] = entry
    return entries


def resolve(flags: Flags, config: Kubeconfig | None = None) -> Connection:
    config = config or load_kubeconfig(flags.kubeconfig)
    name = flags.context or config.current_context
    context = _named(config.contexts, "context", name)
    cluster = _named(config.clusters, "cluster", flags.cluster) or config.clusters.get(context.text("cluster"))
    user = _named(config.users, "user", flags.user) or config.users.get(context.text("user"))
    cluster = _override_cluster(Obj(cluster or {}), flags)
    user = _override_user(Obj(user or {}), flags)
    pod = _service_account()
    namespace = flags.namespace or context.text("namespace") or (_pod_namespace() if pod else "default")
    in_cluster = not cluster.text("server")
    if in_cluster:
        if not pod or name:
            cause = f'context "{name}" names no server' if name else "no kubeconfig names a current context"
            fix = "Give --context or --kubeconfig, or set KUBECONFIG."
            raise NoCluster(f"no cluster to connect to: {cause}", fix=fix)
        cluster, user = _override_cluster(pod[0], flags), _override_user(pod[1], flags)
    _check(cluster, user)
    if flags.kuberc:
        load_policy(flags.kuberc)  # a misspelt path is an error even where no plugin runs
    label = name or ("in-cluster" if in_cluster else cluster.text("server").rpartition("@")[2])
    origin = Origin(label, _flags_to_repeat(flags, name))
    return Connection(origin, namespace, cluster, user, in_cluster, flags.kuberc, flags.cache_dir)


def _named(entries: dict[str, Obj], kind: str, name: str | None) -> Obj:
    if name and name not in entries:
        known = f"Known {kind}s: {', '.join(sorted(entries))}." if entries else "Check --kubeconfig and KUBECONFIG."
        raise Error(f'{kind} "{name}" does not exist in the kubeconfig', fix=known)
    return entries[name] if name else Obj()


def _override(entry: Obj, values: dict[str, Any], *, replacing: Sequence[str] = ()) -> Obj:
    """Sets the values that were given. If there is one, the `replacing` keys go, for they would contradict it."""
    given = {key: value for key, value in values.items() if value}
    return Obj({key: value for key, value in entry.items() if not (given and key in replacing)} | given)


def _override_cluster(cluster: Obj, flags: Flags) -> Obj:
    address = {"server": flags.server, "tls-server-name": flags.tls_server_name}
    cluster = _override(cluster, address, replacing=["tls-server-name"])
    trust = {
        "certificate-authority": flags.certificate_authority,
        "insecure-skip-tls-verify": flags.insecure_skip_tls_verify,
    }
    cluster = _override(cluster, trust, replacing=[*trust, "certificate-authority-data"])
    return _override(cluster, {"proxy-url": flags.proxy_url, "disable-compression": flags.disable_compression})


def _override_user(user: Obj, flags: Flags) -> Obj:
    user = _override(user, {"client-certificate": flags.client_certificate}, replacing=["client-certificate-data"])
    user = _override(user, {"client-key": flags.client_key}, replacing=["client-key-data"])
    user = _override(user, {"token": flags.token}, replacing=["tokenFile"])
    user = _override(user, {"username": flags.username, "password": flags.password})
    extra: dict[str, list[str]] = {}
    for pair in flags.as_user_extra:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InvalidRequest("--as-user-extra takes KEY=VALUE")
        extra.setdefault(key, []).append(value)
    user = _override(user, {"as-user-extra": extra})
    return _override(user, {"as": flags.as_user, "as-uid": flags.as_uid, "as-groups": list(flags.as_groups)})


def _check(cluster: Obj, user: Obj) -> None:
    """Refuses what kubectl refuses, so that we never act as an identity that it wouldn't."""
    given = {key for entry in (cluster, user) for key, value in entry.items() if value}
    exclusive = [
        *((key, f"{key}-data") for key in ("certificate-authority", "client-certificate", "client-key")),
        ("certificate-authority", "insecure-skip-tls-verify"),
        ("certificate-authority-data", "insecure-skip-tls-verify"),
        ("token", "username"),
        ("token", "password"),
        ("exec", "auth-provider"),
    ]
    for first, second in exclusive:
        if {first, second} <= given:
            raise Error(f"the connection has both {first} and {second}", fix="Keep one of them.")
    if given & {"client-certificate", "client-certificate-data"} and not given & {"client-key", "client-key-data"}:
        raise Error("the connection has a client certificate and no key", fix="Add client-key or --client-key.")
    if given & {"as-uid", "as-groups", "as-user-extra"} and "as" not in given:
        raise Error("a group, uid or extra can only be impersonated together with a user", fix="Add --as.")


def _service_account() -> tuple[Obj, Obj] | None:
    """The cluster and user entries of the pod that we run in."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and os.path.isfile(SERVICE_ACCOUNT_FOLDER / "token")):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Obj({"server": server, "certificate-authority": str(SERVICE_ACCOUNT_FOLDER / "ca.crt")})
    return cluster, Obj(tokenFile=str(SERVICE_ACCOUNT_FOLDER / "token"))


def _pod_namespace() -> str:
    path = SERVICE_ACCOUNT_FOLDER / "namespace"
    return os.environ.get("POD_NAMESPACE") or (path.is_file() and read_text(path).strip()) or "default"


def _flags_to_repeat(flags: Flags, context: str) -> tuple[str, ...]:
    pairs = [
        ("--kubeconfig", flags.kubeconfig and os.path.abspath(flags.kubeconfig)),
        ("--context", context),
        ("--cluster", flags.cluster),
        ("--server", re.sub(r"[^/@]*@", "", flags.server or "")),
        ("--user", flags.user),
        ("--as", flags.as_user),
        *(("--as-group", group) for group in flags.as_groups),
        ("--as-uid", flags.as_uid),
        *(("--as-user-extra", extra) for extra in flags.as_user_extra),
        ("--kuberc", flags.kuberc and os.path.abspath(flags.kuberc)),
    ]
    return tuple(word for flag, value in pairs if value for word in (flag, str(value)))
