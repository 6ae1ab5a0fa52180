"""Tells the RBAC objects that OLM derived from a member's Roles from all others. Nothing else is ever deleted."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.api.csv import COPIED_FROM
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.engines.olm.groups.scope import OWNER, OWNER_KIND, OWNER_NAMESPACE, GroupScope
from kubectl_plugins.ownership.rbac import Permission, permissions_in, role_of, subjects_of

_HASH = "olm.permissions.hash"
_ADDED_BY_PROMOTION = frozenset(Permission("", "namespaces", verb) for verb in ("get", "list", "watch"))


class CopiedAccess(NamedTuple):
    """A Role or binding that OLM copied to a target, or promoted to the whole cluster."""

    item: Obj
    edited: bool  # it no longer says what its source does
    proven: bool = True  # False if it only looks like one, since the source to compare it with is gone


def _permissions(holder: Obj) -> frozenset[Permission]:
    return frozenset(permissions_in(holder.parts("rules")))


def _binds_otherwise(binding: Obj, source: Obj) -> bool:
    return subjects_of(binding) != subjects_of(source) or role_of(binding).name != role_of(source).name


def _by_name(items: Iterable[Obj]) -> dict[str, Obj]:
    return {item.name: item for item in items}


def promotions(scope: GroupScope, csv: Obj) -> list[CopiedAccess]:
    """Bindings first, which is the order to delete them in."""
    roles = list(filter(None, (_as_promoted_role(scope, csv, role) for role in scope.owned(CLUSTER_ROLE, csv))))
    if not roles and scope.aside.list(CLUSTER_ROLE_BINDING).gap is Gap.NOT_IN_DUMP:
        return []  # a promoted binding grants nothing without its role
    promoted_names = {grant.item.name for grant in roles}
    bindings = []
    for binding in scope.owned(CLUSTER_ROLE_BINDING, csv):
        source = _by_name(scope.owned(ROLE_BINDING, csv)).get(binding.name, Obj())
        role = role_of(binding).name
        dangling = role_of(source).name == role and scope.snapshot.list(CLUSTER_ROLE, name=role).absent
        if dangling or (role in promoted_names and (source or binding.name == role)):
            bindings.append(
                CopiedAccess(binding, bool(source) and _binds_otherwise(binding, source), proven=bool(source))
            )
    return bindings + roles


def _as_promoted_role(scope: GroupScope, csv: Obj, role: Obj) -> CopiedAccess | None:
    """It has the name and labels of a member's Role, and its rules with permission to see namespaces added."""
    permissions, declared = _permissions(role), csv.part("spec.install.spec")
    source = _by_name(scope.owned(ROLE, csv)).get(role.name, Obj())
    has_its_hash = _HASH in source.labels and role.labels.get(_HASH) == source.labels[_HASH]
    rule_sets = (*declared.parts("permissions"), *filter(None, [source]))
    as_promoted = any(permissions == _permissions(rules) | _ADDED_BY_PROMOTION for rules in rule_sets)
    if as_promoted and has_its_hash:  # a declared ClusterRole has another name, and the hash of its own rules
        return CopiedAccess(role, edited=False)
    if any(permissions == _permissions(entry) for entry in declared.parts("clusterPermissions")):
        return None
    if not source:
        orphan = as_promoted and role.name.startswith(csv.name[:16])
        return CopiedAccess(role, edited=False, proven=False) if orphan else None
    if as_promoted:
        return CopiedAccess(role, edited=False)
    # A bundle may ship a Role and a ClusterRole with one name and the same rules.
    return CopiedAccess(role, edited=True) if has_its_hash and permissions != _permissions(source) else None


def is_proven_copied_grant(item: Obj) -> bool:
    """OLM's copy names a CSV of its own namespace as the owner. One that a person cloned elsewhere does not."""
    labels = item.labels
    return (
        labels.get(COPIED_FROM) not in (None, "", item.namespace)
        and (labels.get(OWNER_KIND), labels.get(OWNER_NAMESPACE)) == (CSV.name, item.namespace)
        and bool(labels.get(OWNER))
    )


def copied_grants(scope: GroupScope) -> dict[str, list[CopiedAccess]]:
    """By the name of their CSV; bindings first."""
    found: dict[str, list[CopiedAccess]] = {}
    for kind in (ROLE_BINDING, ROLE):
        for item in filter(is_proven_copied_grant, scope.copied(kind)):
            source = scope.snapshot.list(kind, scope.namespace).named(item.name)
            differs = _permissions(item) != _permissions(source) if kind == ROLE else _binds_otherwise(item, source)
            found.setdefault(item.labels[OWNER], []).append(CopiedAccess(item, edited=bool(source) and differs))
    return found


def is_bound_by_others(scope: GroupScope, role: Obj, ours: list[Obj]) -> bool:
    """Whether anyone else has permissions through this ClusterRole, or may have."""
    bindings = [scope.snapshot.list(kind) for kind in (CLUSTER_ROLE_BINDING, ROLE_BINDING)]
    return not all(listing.seen for listing in bindings) or any(
        role_of(binding).is_role(role) and binding not in ours for listing in bindings for binding in listing
    )
