"""Permissions gained and lost, by what they allow and not by the names of roles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.diff import Difference
from kubectl_plugins.ownership.rbac import Permission, permissions_in, role_of, subjects_of
from kubectl_plugins.upgrades.preview import Preview

_AGGREGATED = "rbac.authorization.k8s.io/aggregate-to-"
_DANGEROUS_VERBS = ("*", "escalate", "bind", "impersonate")
_DANGEROUS_RESOURCES = ("secrets", "pods/exec", "pods/attach", "nodes/proxy", "serviceaccounts/token")

Rules = dict[tuple[str, str], list[Obj]]  # by holder and namespace, where the empty name means the whole cluster


def compare_permissions(preview: Preview, old: Sequence[Obj], new: Sequence[Obj]) -> list[Difference]:
    before, after = _rules(preview, old), _rules(preview, new)
    holders = [{holder for holder, _ in objects if " " not in holder} for objects in (before, after)]
    if len(gone := holders[0] - holders[1]) == len(fresh := holders[1] - holders[0]) == 1:  # an account was renamed
        before = {(min(fresh) if holder in gone else holder, place): held for (holder, place), held in before.items()}
    gained = sorted(_beyond(after, before, "added"), key=lambda difference: not difference.dangerous)
    return [*gained, *_beyond(before, after, "removed")]


def _rules(preview: Preview, objects: Sequence[Obj]) -> Rules:
    placed = [_in_its_namespace(item, preview.subject.namespace) for item in objects]
    rules: Rules = defaultdict(list)
    for binding in placed:
        if binding.kind in (ROLE_BINDING.name, CLUSTER_ROLE_BINDING.name):
            role = _bound_role(preview, binding, placed)
            for subject in subjects_of(binding):
                holder = subject.name if subject.kind == SERVICE_ACCOUNT.name else f"{subject.kind} {subject.name}"
                rules[holder, binding.namespace] += role.parts("rules")
    for role in placed:
        for key in role.labels:
            if role.kind == CLUSTER_ROLE.name and key.startswith(_AGGREGATED):
                rules[f"role {key.removeprefix(_AGGREGATED)}", ""] += role.parts("rules")
    return {key: [_with_urls_as_resources(rule) for rule in held] for key, held in rules.items()}


def _in_its_namespace(item: Obj, default: str) -> Obj:
    """A manifest may leave a Role's namespace out, and give a ClusterRole one."""
    namespace = (item.namespace or default) if item.kind in (ROLE.name, ROLE_BINDING.name) else ""
    return Obj(item, metadata=item.part("metadata") | {"namespace": namespace})


def _bound_role(preview: Preview, binding: Obj, objects: Sequence[Obj]) -> Obj:
    bound = role_of(binding)
    for role in objects:
        if bound.is_role(role) and role.namespace == bound.namespace:
            return role
    live = preview.snapshot.list(bound.kind, bound.namespace, name=bound.name)
    preview.sees(live, binding, f"{bound.kind.name} {bound.name}, which it binds,")
    return live.first


def _with_urls_as_resources(rule: Obj) -> Obj:
    urls = rule.texts("nonResourceURLs")
    return Obj(apiGroups=[""], resources=urls, verbs=rule.texts("verbs"), isURL=True) if urls else rule


def _beyond(some: Rules, others: Rules, change: str) -> Iterator[Difference]:
    for (holder, place), rules in sorted(some.items()):
        covering = [*others.get((holder, place), ()), *others.get((holder, ""), ())]
        wider = some.get((holder, ""), []) if place else []  # then it is reported there
        verbs = defaultdict(list)
        for permission in sorted(set(permissions_in(rules))):
            if not any(_grants(rule, permission) for rule in (*covering, *wider)):
                verbs[permission.group, permission.resource, permission.name].append(permission.verb)
        for (group, resource, name), allowed in verbs.items():
            facts = {"holder": holder, "namespace": place or None, "group": group, "resource": resource}
            yield Difference(
                "permission",
                change,
                str(Permission(group, resource, ",".join(allowed), name)),
                f"for {holder}, {f'in {place}' if place else 'across the cluster'}",
                dangerous=change == "added" and _is_dangerous(group, resource, allowed),
                facts=facts | {"resourceName": name or None, "verbs": allowed},
            )


def _grants(rule: Obj, permission: Permission) -> bool:
    return permission.resource.startswith("/") == ("isURL" in rule) and permission.is_granted_by(rule)


def _is_dangerous(group: str, resource: str, verbs: list[str]) -> bool:
    is_sensitive = not group and resource in _DANGEROUS_RESOURCES
    return is_sensitive or "*" in group + resource or any(verb in _DANGEROUS_VERBS for verb in verbs)
