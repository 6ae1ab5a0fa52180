"""Operators that have lost their permissions. RBAC no longer ties them to a CRD, so other signs have to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

from kubectl_plugins.cluster.crds import defined_kind, group_of
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CRD, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.ownership.marks import came_together, has_declared_owner, is_of_an_engine, programs_of
from kubectl_plugins.ownership.rbac import Grant, RbacIndex, RoleRef, Subject, account_of, role_of, subjects_of
from kubectl_plugins.ownership.ties import (
    CONTROLLER_NAME,
    WRITE,
    Sign,
    Tie,
    TiedWorkload,
    by_api_group,
    claims_of,
    is_namesake_of,
)

_EVERYWHERE = frozenset({""})
_MOST_CRDS = 12  # whose resources are asked who wrote them


class Strays(NamedTuple):
    """`ties` are by workload's uid. `unplaced` look like controllers, and might have written resources of `orphans`."""

    ties: dict[str, dict[str, Tie]]
    unplaced: list[Obj]
    orphans: list[Obj]


def find_strays(tied: Sequence[TiedWorkload], crds: Listing, rbac: RbacIndex, roles: Sequence[Obj]) -> Strays:
    controllers = [member.workload for member in tied if member.ties]
    candidates = [
        workload
        for workload, ties in tied
        if not (ties or has_declared_owner(workload) or _watches_anything(rbac, workload))
        and not any(other.namespace == workload.namespace and came_together(workload, other) for other in controllers)
    ]
    ties = _by_unbound_roles(candidates, crds, rbac, roles) if candidates else {}
    unplaced = [workload for workload in candidates if workload.uid not in ties and _looks_like_a_controller(workload)]
    taken = {name for claims in (*ties.values(), *(member.ties for member in tied)) for name in claims}
    orphans = _uncontrolled(crds, rbac, set(map(group_of, taken))) if unplaced else []
    for workload in unplaced:
        if own := {crd.name: Tie(Sign.LOST, _EVERYWHERE) for crd in orphans if is_namesake_of(workload, crd)}:
            ties[workload.uid] = own
    return Strays(ties, [workload for workload in unplaced if workload.uid not in ties], orphans)


def lost_ties(snapshot: Snapshot, strays: Strays, workloads: Sequence[Obj]) -> dict[str, dict[str, Tie]]:
    """Less those that a Role in some other namespace may well be enough for."""
    ties = strays.ties | (_by_their_writes(snapshot, strays) if strays.unplaced else {})
    if not ties or not (bindings := snapshot.list(ROLE_BINDING)).seen:
        return {}
    abroad = {subject for binding in bindings for subject in subjects_of(binding) if _is_for_work(binding, subject)}
    return {item.uid: ties[item.uid] for item in workloads if item.uid in ties and account_of(item) not in abroad}


def _is_for_work(binding: Obj, subject: Subject) -> bool:
    """In kube-system, an operator only elects its leader or reads the server's CA."""
    return binding.namespace not in (subject.namespace, "kube-system")


def _watches_anything(rbac: RbacIndex, workload: Obj) -> bool:
    grants = (grant for grant in rbac.grants_of(account_of(workload)) if not grant.place)
    return any(
        {"watch", "*"}.intersection(grant.rule.texts("verbs")) and grant.rule.texts("resources") for grant in grants
    )


def _looks_like_a_controller(workload: Obj) -> bool:
    containers = workload.parts("spec.template.spec.containers")
    elects = any("leader-elect" in word for container in containers for word in container.texts("args"))
    return bool(elects or CONTROLLER_NAME.search(workload.name)) and account_of(workload).name != "default"


def _by_unbound_roles(
    candidates: Sequence[Obj], crds: Listing, rbac: RbacIndex, roles: Sequence[Obj]
) -> dict[str, dict[str, Tie]]:
    """Deleting a binding leaves its role, which still says what it was for."""
    bound = {role_of(binding)[1:] for subject in rbac.subjects for binding in rbac.bindings_naming(subject)}
    by_group = by_api_group(crds)
    ties: dict[str, dict[str, Tie]] = defaultdict(dict)
    for role in roles:
        if (role.name, role.namespace) in bound or any("aggregate-to" in label for label in role.labels):
            continue
        grants = [Grant(role, rule, is_personal=True) for rule in role.parts("rules")]
        reference = RoleRef(ROLE if role.namespace else CLUSTER_ROLE, role.name, role.namespace)
        if not (
            claims := [name for name, tie in claims_of(Obj(), grants, by_group).items() if tie.sign >= Sign.SAME_GROUP]
        ):
            continue
        if fitting := [workload for workload in candidates if _came_with(role, workload)]:
            workload = max(fitting, key=partial(_likeness, role))
            for name in claims:
                tie = ties[workload.uid].get(name, Tie(Sign.LOST, frozenset({role.namespace})))
                ties[workload.uid][name] = tie._replace(unbound_roles=(*tie.unbound_roles, reference))
    return ties


def _came_with(role: Obj, workload: Obj) -> bool:
    """A scaffolded project has NAME-controller-manager and NAME-manager-role."""
    names = {workload.name, account_of(workload).name} - {"default"}
    stems = {name.removesuffix("-controller-manager") + "-manager-role" for name in names}
    is_near = role.namespace in ("", workload.namespace)
    return is_near and (came_together(role, workload) or role.name in names | stems)


def _likeness(role: Obj, workload: Obj) -> tuple[int, float]:
    labels = role.labels.items() & workload.labels.items()
    return len(labels), SequenceMatcher(a=role.name, b=account_of(workload).name).ratio()


def _uncontrolled(crds: Listing, rbac: RbacIndex, taken_groups: set[str]) -> list[Obj]:
    written = {
        group
        for subject in rbac.subjects
        for grant in rbac.grants_of(subject)
        if grant.is_personal and {"*", *WRITE}.intersection(grant.rule.texts("verbs"))
        if any(resource.endswith("/status") for resource in grant.rule.texts("resources"))
        for group in grant.rule.texts("apiGroups")
    }
    return [crd for crd in crds if group_of(crd.name) not in written | taken_groups and not is_of_an_engine(crd.name)]


def _by_their_writes(snapshot: Snapshot, strays: Strays) -> dict[str, dict[str, Tie]]:
    """A field manager is named after the program, and so mostly like its workload or its image."""
    ties: dict[str, dict[str, Tie]] = {}
    for orphan in strays.orphans[:_MOST_CRDS]:
        for crd in snapshot.list(CRD, name=orphan.name):
            resources = snapshot.list(defined_kind(crd), metadata_only=True, with_managers=True)
            entries = (entry for resource in resources for entry in resource.parts("metadata.managedFields"))
            writers = {_letters(entry.text("manager")) for entry in entries if "f:status" in entry.part("fieldsV1")}
            for workload in strays.unplaced:
                if writers & _program_names(workload):
                    siblings = (other for other in strays.orphans if group_of(other.name) == group_of(crd.name))
                    ties[workload.uid] = {other.name: Tie(Sign.LOST, _EVERYWHERE) for other in siblings}
    return ties


def _program_names(workload: Obj) -> set[str]:
    names = {workload.name, *programs_of(workload)}
    return set(map(_letters, names)) - {"manager", "controller", "operator"}


def _letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())
