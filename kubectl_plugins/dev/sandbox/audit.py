"""Follows the sandbox's audit log, and warns of each call that the project's roles wouldn't allow."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import threading
from collections.abc import Collection, Iterator
from pathlib import Path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING
from kubectl_plugins.cluster.objects import parse_object
from kubectl_plugins.dev.manifests import Manifests
from kubectl_plugins.dev.sandbox.controlplane import OPERATOR_USER
from kubectl_plugins.dev.sandbox.roles import Need, Roles
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.ownership.rbac import role_of

_POLL_SECONDS = 0.2


def audit_flags(scratch: Path) -> list[str]:
    """Only the operator's calls are logged. A write's body tells which owners it blocks."""
    whose = ({"users": [OPERATOR_USER]}, {"userGroups": ["system:serviceaccounts"]})
    levels = ({"level": "Request", "verbs": ["create", "update", "patch"]}, {"level": "Metadata"})
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"]}
    path = scratch / "audit-policy.json"
    path.write_text(json.dumps(policy | {"rules": [who | level for who in whose for level in levels]}))
    return [f"--audit-policy-file={path}", f"--audit-log-path={scratch / 'audit.log'}", "--audit-log-maxbackup=1"]


class Auditor:
    """Runs for the length of a `with` block."""

    def __init__(self, cluster: Cluster, scratch: Path, say: Narrator, *, has_markers: bool) -> None:
        self._cluster = cluster
        self._log = scratch / "audit.log"
        self._say = say
        self._has_markers = has_markers
        self._roles: Roles | None = None
        self._exempt: Collection[str] = ()
        self._warned: dict[str, Need] = {}
        self._position = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Auditor:
        threading.Thread(target=self._follow, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._read()

    def compare_with(self, manifests: Manifests, namespaces: Collection[str], exempt: Collection[str]) -> None:
        """`exempt` are the API groups that it calls only because op-dev has it do so."""
        self._read()
        bound = {role_of(binding).name for binding in manifests.of_kind(ROLE_BINDING, CLUSTER_ROLE_BINDING)}
        foreign = bound - {manifest.name for manifest in manifests.objects} - {""}
        roles = Roles(manifests, namespaces, [self._cluster.get(CLUSTER_ROLE, name) for name in foreign])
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
            for line in self._new_lines():
                if self._roles and self._roles.exist:
                    for need in self._roles.needs_of(parse_object(line)):
                        if need.permission.group not in self._exempt and not self._roles.allow(need):
                            self._warn(need)

    def _new_lines(self) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError), open(self._log, "rb") as log:
            if log.seek(0, os.SEEK_END) < self._position:  # the server has begun another file
                self._position = 0
            log.seek(self._position)
            for line in itertools.takewhile(lambda text: text.endswith(b"\n"), log):
                self._position += len(line)
                yield line

    def _warn(self, need: Need) -> None:
        rule = need.as_marker() if self._has_markers else need.as_yaml()
        if self._warned.setdefault(rule, need) is need:
            what = f"{need.permission.verb} {need.permission.qualified_resource}"
            where = f"in {need.namespace}" if need.namespace else "across the cluster"
            add = "Add this marker" if self._has_markers else "Add this rule to its role"
            self._say.warning(f"the operator's roles don't let it {what} {where}{need.why}. {add}:", f"  {rule}")
