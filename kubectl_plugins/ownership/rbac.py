"""The one index of RBAC: whom a binding names, which role it gives, and so what an account may do."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    POD,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot

# These gather every operator's rules for people, so being bound to one says nothing about a workload.
_FOR_PEOPLE = ("admin", "edit", "view")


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


class Subject(NamedTuple):
    kind: str
    name: str
    namespace: str = ""  # only a ServiceAccount has one

    @property
    def user(self) -> str:
        """The name by which the API server knows a ServiceAccount."""
        return f"system:serviceaccount:{self.namespace}:{self.name}"

    @property
    def groups(self) -> tuple[str, ...]:
        return "system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{self.namespace}"

    def is_subject_of(self, binding: Obj) -> bool:
        """By its own name, or through a Group."""
        return not subjects_of(binding).isdisjoint({self, *(Subject("Group", group) for group in self.groups)})


def service_account(namespace: str, name: str) -> Subject:
    return Subject(SERVICE_ACCOUNT.name, name or "default", namespace)


def account_of(workload: Obj) -> Subject:
    """Of a workload or a Pod."""
    spec = "spec" if workload.kind == POD.name else "spec.template.spec"
    return service_account(workload.namespace, workload.text(f"{spec}.serviceAccountName"))


def subjects_of(binding: Obj) -> set[Subject]:
    """A ServiceAccount is one subject, also where it is named as a User."""
    subjects = set()
    for entry in binding.parts("subjects"):
        name = entry.text("name")
        if entry.kind == SERVICE_ACCOUNT.name:
            subjects.add(service_account(entry.text("namespace") or binding.namespace, name))
        elif entry.kind == "User" and (account := re.fullmatch("system:serviceaccount:([^:]+):([^:]+)", name)):
            subjects.add(service_account(account[1], account[2]))
        else:
            subjects.add(Subject(entry.kind, name))
    return subjects


def by_subject(bindings: Iterable[Obj]) -> dict[Subject, list[Obj]]:
    found = defaultdict(list)
    for binding in bindings:
        for subject in subjects_of(binding):
            found[subject].append(binding)
    return found


class RoleRef(NamedTuple):
    kind: Kind
    name: str
    namespace: str  # empty for a ClusterRole

    def is_role(self, role: Obj) -> bool:
        return (self.kind.name, self.name) == (role.kind, role.name)


def role_of(binding: Obj) -> RoleRef:
    if binding.text("roleRef.kind") == ROLE.name:
        return RoleRef(ROLE, binding.text("roleRef.name"), binding.namespace)
    return RoleRef(CLUSTER_ROLE, binding.text("roleRef.name"), "")


class Grant(NamedTuple):
    """One rule that a subject has."""

    binding: Obj
    rule: Obj
    is_personal: bool  # it was given to this subject by name, and not through a Group or a role that is for people

    @property
    def place(self) -> str:
        """A namespace, or empty for all."""
        return self.binding.namespace

    def names_group(self, group: str) -> bool:
        return group in self.rule.texts("apiGroups")

    def allows(self, verbs: Collection[str], *resources: str) -> bool:
        """Whether it has any of the verbs on any of the resources, whatever their names."""
        return (
            not {"*", *verbs}.isdisjoint(self.rule.texts("verbs"))
            and not {"*", *resources}.isdisjoint(self.rule.texts("resources"))
            and not self.rule.get("resourceNames")
        )

    def is_for_group(self, group: str) -> bool:
        return not {"*", group}.isdisjoint(self.rule.texts("apiGroups"))


class RbacIndex:
    """A role is looked up only once someone asks about a subject that is bound to it."""

    def __init__(self, bindings: Mapping[Subject, list[Obj]], find_role: Callable[[RoleRef], Obj]) -> None:
        self._bindings, self._find_role = bindings, find_role
        self._grants: dict[Subject, list[Grant]] = {}

    @classmethod
    def of(cls, bindings: Iterable[Obj], roles: Iterable[Obj]) -> RbacIndex:
        by_name = {(role.namespace, role.name): role for role in roles}
        return cls(by_subject(bindings), lambda role: by_name.get((role.namespace, role.name), Obj()))

    @property
    def subjects(self) -> list[Subject]:
        return list(self._bindings)

    def bindings_naming(self, subject: Subject) -> list[Obj]:
        return self._bindings.get(subject, [])

    def grants_of(self, subject: Subject) -> Sequence[Grant]:
        """With those that a ServiceAccount has through its Groups."""
        if subject not in self._grants:
            self._grants[subject] = list(self._find_grants(subject))
        return self._grants[subject]

    def _find_grants(self, subject: Subject) -> Iterator[Grant]:
        for binding in self.bindings_naming(subject):
            role = role_of(binding)
            is_for_people = role.kind == CLUSTER_ROLE and role.name in _FOR_PEOPLE
            for rule in self._find_role(role).parts("rules"):
                yield Grant(binding, rule, is_personal=not is_for_people)
        for group in subject.groups if subject.kind == SERVICE_ACCOUNT.name else ():
            yield from (Grant(binding, rule, False) for binding, rule, _ in self.grants_of(Subject("Group", group)))


class Access(NamedTuple):
    """What an account lacks in one place. If a listing was `unseen`, it may have that after all."""

    lacking: tuple[Permission, ...] = ()
    unseen: tuple[str, Listing] | None = None


class Account:
    """A ServiceAccount, and the rules that it is meant to have."""

    def __init__(self, snapshot: Snapshot, namespace: str, name: str, rules: Iterable[Obj]) -> None:
        self.name = name
        self.subject = service_account(namespace, name)
        self._snapshot, self._rules = snapshot, list(rules)

    @cached_property
    def wanted(self) -> list[Permission]:
        return sorted(set(permissions_in(self._rules)))

    def access(self, namespace: str) -> Access:
        """In one namespace, or in all of them for the empty name."""
        if not namespace:
            return self._cluster_wide
        local = self._lacking(ROLE_BINDING, namespace)
        if not local.lacking:
            return Access()
        lacking = tuple(permission for permission in local.lacking if permission in self._cluster_wide.lacking)
        return Access(lacking, local.unseen or self._cluster_wide.unseen) if lacking else Access()

    @cached_property
    def _cluster_wide(self) -> Access:
        return self._lacking(CLUSTER_ROLE_BINDING, "")

    def _lacking(self, kind: Kind, namespace: str) -> Access:
        bindings = self._snapshot.list(kind, namespace)
        listings = {kind.name: bindings}

        def find_role(role: RoleRef) -> Obj:
            listings[role.kind.name] = self._snapshot.list(role.kind, namespace)
            return listings[role.kind.name].named(role.name)

        naming = self._snapshot.derived((by_subject, kind, namespace), [bindings], lambda: by_subject(bindings))
        rules = [grant.rule for grant in RbacIndex(naming, find_role).grants_of(self.subject)]
        doubtful = self.wanted if not all(rule in rules for rule in self._rules) else ()
        lacking = tuple(permission for permission in doubtful if not any(map(permission.is_granted_by, rules)))
        unseen = next(((name, listing) for name, listing in listings.items() if listing.gap), None)
        return Access(lacking, unseen) if lacking else Access()
