"""Follows the sandbox's audit log, and warns of each call that the project's roles wouldn't allow."""

from __future__ import annotations

import threading
from collections.abc import Collection
from pathlib import Path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING
from kubectl_plugins.cluster.objects import parse_object
from kubectl_plugins.dev.manifests import ProjectManifests
from kubectl_plugins.dev.sandbox.audit_log import Tail, audit_log
from kubectl_plugins.dev.sandbox.roles import NeededRule, Roles
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.ownership.rbac import role_of

_POLL_SECONDS = 0.2


def roles_of(cluster: Cluster, manifests: ProjectManifests, namespaces: Collection[str] | None) -> Roles:
    """With those of Kubernetes' own that the project binds."""
    bound = {role_of(binding).name for binding in manifests.of_kind(ROLE_BINDING, CLUSTER_ROLE_BINDING)}
    foreign = bound - {manifest.name for manifest in manifests.objects} - {""}
    return Roles(manifests, namespaces, [cluster.get(CLUSTER_ROLE, name) for name in foreign])


class Auditor:
    """Runs for the length of a `with` block."""

    def __init__(self, cluster: Cluster, scratch: Path, say: Narrator, *, has_markers: bool) -> None:
        self._cluster = cluster
        self._log = Tail(audit_log(scratch))
        self._say = say
        self._has_markers = has_markers
        self._roles: Roles | None = None
        self._exempt: Collection[str] = ()
        self._warned: dict[str, NeededRule] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Auditor:
        threading.Thread(target=self._follow, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._read()

    def compare_with(self, manifests: ProjectManifests, namespaces: Collection[str], exempt: Collection[str]) -> None:
        """`exempt` are the API groups that it calls only because op-dev has it do so."""
        self._read()
        roles = roles_of(self._cluster, manifests, namespaces)
        if not (roles.exist or self._roles):
            self._say.note("The project has no roles, so its calls are not checked against any")
        with self._lock:
            self._roles, self._exempt = roles, exempt
            self._warned = {rule: need for rule, need in self._warned.items() if not roles.allow(need)}

    def _follow(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            self._read()

    def _read(self) -> None:
        with self._lock:
            for line in self._log.new_lines():
                for need in self._roles.lacking_for(parse_object(line), self._exempt) if self._roles else ():
                    self._warn(need)

    def _warn(self, need: NeededRule) -> None:
        advice, rule = need.remedy(self._has_markers)
        if self._warned.setdefault(rule, need) is need:
            self._say.warning(f"{need.complaint(need.namespace)}. {advice}", f"  {rule}")
