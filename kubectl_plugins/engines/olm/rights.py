"""An operator's effective rights, by RBAC's rules. OLM makes no Role where other bindings give the access."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Listing, Snapshot


@dataclass(frozen=True, order=True)
class Right:
    group: str
    resource: str
    verb: str
    name: str = ""

    def __str__(self) -> str:
        resource, slash, subresource = self.resource.partition("/")
        qualified = f"{resource}.{self.group}" if self.group else resource
        return f"{self.verb} {qualified}{slash}{subresource} {self.name}".strip()

    def is_granted_by(self, rule: Obj) -> bool:
        resources = {"*", self.resource, f"*/{self.resource.partition('/')[2]}"}
        names = rule.texts("resourceNames")
        return (
            not {"*", self.verb}.isdisjoint(rule.texts("verbs"))
            and not {"*", self.group}.isdisjoint(rule.texts("apiGroups"))
            and not resources.isdisjoint(rule.texts("resources"))
            and (not names or self.name in names)
        )


def rights_in(rules: Iterable[Obj]) -> Iterator[Right]:
    for rule in rules:
        lists = (
            rule.texts("apiGroups"),
            rule.texts("resources"),
            rule.texts("verbs"),
            rule.texts("resourceNames") or [""],
        )
        yield from itertools.starmap(Right, itertools.product(*lists))


def _not_granted(wanted: Iterable[Right], rules: list[Obj]) -> list[Right]:
    return [right for right in wanted if not any(map(right.is_granted_by, rules))]


@dataclass(frozen=True)
class Access:
    """What an account lacks in one place. If a listing was `unseen`, it may have that after all."""

    lacking: tuple[Right, ...] = ()
    unseen: tuple[str, Listing] | None = None


class Account:
    """One of a CSV's service accounts, and the rights that its `permissions` ask for."""

    def __init__(self, snapshot: Snapshot, namespace: str, name: str, rules: Iterable[Obj]) -> None:
        self.name = name
        self.namespace = namespace
        self.user = f"system:serviceaccount:{namespace}:{name}"
        self.wanted = sorted(set(rights_in(rules)))
        self._snapshot = snapshot

    def access(self, namespace: str) -> Access:
        """In one namespace, or in all of them for the empty name."""
        if not namespace:
            return self._cluster_wide
        local = self._lacking(self._snapshot.list(ROLE_BINDING, namespace), ROLE_BINDING.name, namespace)
        if not local.lacking:
            return Access()
        lacking = tuple(right for right in local.lacking if right in self._cluster_wide.lacking)
        return Access(lacking, local.unseen or self._cluster_wide.unseen) if lacking else Access()

    def is_subject_of(self, binding: Obj) -> bool:
        groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{self.namespace}")
        for subject in binding.parts("subjects"):
            kind, name = subject.text("kind"), subject.text("name")
            home = subject.text("namespace") or binding.namespace
            if (kind, name, home) == ("ServiceAccount", self.name, self.namespace):
                return True
            if (kind == "User" and name == self.user) or (kind == "Group" and name in groups):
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


def accounts(snapshot: Snapshot, csv: Obj) -> list[Account]:
    rules: dict[str, list[Obj]] = {}
    for permission in csv.parts("spec.install.spec.permissions"):
        rules.setdefault(permission.text("serviceAccountName"), []).extend(permission.parts("rules"))
    found = (Account(snapshot, csv.namespace, name, each) for name, each in rules.items())
    return [account for account in found if account.wanted]
