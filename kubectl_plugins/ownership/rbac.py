"""What a ServiceAccount may do, by RBAC's rules. Any binding may give it a permission, so all are read."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Listing, Snapshot


class Permission(NamedTuple):
    group: str
    resource: str
    verb: str
    name: str = ""

    @property
    def qualified_resource(self) -> str:
        resource, slash, subresource = self.resource.partition("/")
        return f"{resource}.{self.group}{slash}{subresource}" if self.group else self.resource

    def __str__(self) -> str:
        return f"{self.verb} {self.qualified_resource} {self.name}".strip()

    def to_rule(self) -> Obj:
        return Obj(apiGroups=[self.group], resources=[self.resource], verbs=[self.verb])

    def is_granted_by(self, rule: Obj) -> bool:
        resources = {"*", self.resource, f"*/{self.resource.partition('/')[2]}"}
        names = rule.texts("resourceNames")
        return (
            not {"*", self.verb}.isdisjoint(rule.texts("verbs"))
            and not {"*", self.group}.isdisjoint(rule.texts("apiGroups"))
            and not resources.isdisjoint(rule.texts("resources"))
            and (not names or self.name in names)
        )


def permissions_in(rules: Iterable[Obj]) -> Iterator[Permission]:
    for rule in rules:
        lists = (
            rule.texts("apiGroups"),
            rule.texts("resources"),
            rule.texts("verbs"),
            rule.texts("resourceNames") or [""],
        )
        yield from itertools.starmap(Permission, itertools.product(*lists))


def _not_granted(wanted: Iterable[Permission], rules: list[Obj]) -> list[Permission]:
    return [permission for permission in wanted if not any(map(permission.is_granted_by, rules))]


class Access(NamedTuple):
    """What an account lacks in one place. If a listing was `unseen`, it may have that after all."""

    lacking: tuple[Permission, ...] = ()
    unseen: tuple[str, Listing] | None = None


class Account:
    """A ServiceAccount, and the rules that it is meant to have."""

    def __init__(self, snapshot: Snapshot, namespace: str, name: str, rules: Iterable[Obj]) -> None:
        self.name = name
        self.namespace = namespace
        self.user = f"system:serviceaccount:{namespace}:{name}"
        self.groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}")
        self.wanted = sorted(set(permissions_in(rules)))
        self._snapshot = snapshot

    def access(self, namespace: str) -> Access:
        """In one namespace, or in all of them for the empty name."""
        if not namespace:
            return self._cluster_wide
        local = self._lacking(self._snapshot.list(ROLE_BINDING, namespace), ROLE_BINDING.name, namespace)
        if not local.lacking:
            return Access()
        lacking = tuple(permission for permission in local.lacking if permission in self._cluster_wide.lacking)
        return Access(lacking, local.unseen or self._cluster_wide.unseen) if lacking else Access()

    def is_subject_of(self, binding: Obj) -> bool:
        for subject in binding.parts("subjects"):
            kind, name = subject.text("kind"), subject.text("name")
            namespace = subject.text("namespace") or binding.namespace
            if (kind, name, namespace) == ("ServiceAccount", self.name, self.namespace):
                return True
            if (kind == "User" and name == self.user) or (kind == "Group" and name in self.groups):
                return True
        return False

    @cached_property
    def _cluster_wide(self) -> Access:
        return self._lacking(self._snapshot.list(CLUSTER_ROLE_BINDING), CLUSTER_ROLE_BINDING.name, "")

    def _lacking(self, bindings: Listing, kind: str, namespace: str) -> Access:
        rules, unseen = [], None if bindings.seen else (kind, bindings)
        for binding in filter(self.is_subject_of, bindings):
            role_kind = ROLE if binding.text("roleRef.kind") == ROLE.name else CLUSTER_ROLE
            roles = self._snapshot.list(role_kind, namespace)
            unseen = unseen or (None if roles.seen else (role_kind.name, roles))
            rules += roles.named(binding.text("roleRef.name")).parts("rules")
        lacking = _not_granted(self.wanted, rules)
        return Access(tuple(lacking), unseen) if lacking else Access()
