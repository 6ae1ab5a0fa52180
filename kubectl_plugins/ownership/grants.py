"""What each ServiceAccount may do, across all bindings at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import ROLE, SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj

# These gather every operator's rules for people, so being bound to one says nothing about a workload.
_FOR_PEOPLE = ("admin", "edit", "view")

AccountName = tuple[str, str]  # its namespace and name


class Grant(NamedTuple):
    place: str  # a namespace, or empty for all
    verbs: frozenset[str]
    resources: frozenset[str]

    def allows(self, verbs: Collection[str], *resources: str) -> bool:
        return not self.verbs.isdisjoint({"*", *verbs}) and not self.resources.isdisjoint({"*", *resources})


def account_of(workload: Obj) -> AccountName:
    return workload.namespace, workload.text("spec.template.spec.serviceAccountName") or "default"


def grants_by_account(
    bindings: Iterable[Obj], roles: Iterable[Obj], groups: Collection[str]
) -> dict[AccountName, dict[str, list[Grant]]]:
    """For each account, by API group: one of `groups`, or `*`."""
    by_name = {(role.namespace, role.name): role for role in roles}
    found: dict[AccountName, dict[str, list[Grant]]] = defaultdict(lambda: defaultdict(list))
    for binding in bindings:
        subjects = [each for each in binding.parts("subjects") if each.kind == SERVICE_ACCOUNT.name]
        role = (binding.namespace if binding.text("roleRef.kind") == ROLE.name else "", binding.text("roleRef.name"))
        if not subjects or role not in by_name or (not role[0] and role[1] in _FOR_PEOPLE):
            continue
        for rule in by_name[role].parts("rules"):
            for group in (each for each in rule.texts("apiGroups") if each == "*" or each in groups):
                grant = Grant(binding.namespace, frozenset(rule.texts("verbs")), frozenset(rule.texts("resources")))
                for subject in subjects if not rule.get("resourceNames") else ():
                    found[subject.text("namespace") or binding.namespace, subject.text("name")][group].append(grant)
    return found
