"""Sideways: whether resources are one operator's alone, and who else may control or need them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.crds import group_of, plural_of
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.report import not_checked
from kubectl_plugins.ownership.controllers import CrdUser, CrdUsers, Records, as_crd_user, as_crd_users, unseen_in
from kubectl_plugins.ownership.discovery import Discovered, Discovery, discover_operators
from kubectl_plugins.ownership.marks import InstallName, came_together, has_engines_label, release_of
from kubectl_plugins.ownership.rbac import Grant, Subject, account_of
from kubectl_plugins.ownership.ties import WRITE, Sign


class Proof(NamedTuple):
    """What a discovered operator provably controls. `doubts` says for its other CRDs why that is not enough."""

    controls: list[CrdUser]
    doubts: dict[str, str]
    shipped: set[str]


def proof_of_control(snapshot: Snapshot, operator: Discovered, own_crds: Collection[str]) -> Proof:
    """A sign that is enough for a listing need not be enough to delete by."""
    proof = Proof([], {}, set(own_crds))
    crds = snapshot.list(CRD, metadata_only=True)
    rbac = discover_operators(snapshot, None).rbac
    grants = [grant for workload in operator.workloads for grant in rbac.grants_of(account_of(workload))]
    for name in sorted({*own_crds, *operator.ties}):
        sign = operator.ties[name].sign if name in operator.ties else Sign.WRITES
        is_labelled = any(came_together(controller, crds.named(name)) for controller in operator.controllers)
        if name in own_crds or (is_labelled and sign >= Sign.NAMESAKE_WRITES and not _is_shared_api(name)):
            proof.shipped.add(name)
            proof.controls.append(_confined(as_crd_user(operator, name, "it came with them"), name, grants))
        elif sign < Sign.NAMESAKE_WRITES:
            proof.doubts[name] = "it didn't bring their CRD, and nothing proves that it controls them"
        elif _is_shared_api(name):
            proof.doubts[name] = "many controllers share that API, and it didn't bring their CRD"
        else:
            user = _confined(as_crd_user(operator, name, sign.words), name, grants)
            proof.controls.append(replace(user, lacks_status=sign is not Sign.STATUS))
    return proof


def _confined(user: CrdUser, crd_name: str, grants: Sequence[Grant]) -> CrdUser:
    """To where it was given this very API. A wider rule for all APIs doesn't show that it acts further."""
    own = (grant for grant in grants if grant.names_group(group_of(crd_name)))
    places = {grant.place for grant in own if grant.allows(("watch",), plural_of(crd_name))}
    if not places or "" in places:
        return user
    return replace(user, targets=frozenset(filter(user.serves, places)))


def _is_shared_api(crd_name: str) -> bool:
    """Kubernetes reserves these groups for APIs that others implement, such as snapshots and gateways."""
    return crd_name.endswith((".k8s.io", ".kubernetes.io"))


def users_in(snapshot: Snapshot, engine: Records) -> CrdUsers:
    view = snapshot.branch()
    return CrdUsers(engine.crd_users(view), unseen_in(view))


def discovered_rivals(snapshot: Snapshot, operator: Discovered, proof: Proof) -> CrdUsers:
    """The other workloads that control its CRDs, and whoever else may write them as a controller does."""
    view = snapshot.branch()
    everywhere = discover_operators(view, None)
    names = [name for user in proof.controls for name in user.crds]
    others, own = [], {account_of(workload) for workload in operator.workloads}
    parts = set(map(Ref.to, operator.workloads))  # manifests may hold several operators, which go as one
    for group in everywhere.groups:
        is_same = (Ref.to(group), group.is_release) == (Ref.to(operator), operator.is_release)
        if is_same or (group.controllers and parts.issuperset(map(Ref.to, group.controllers))):
            own.update(map(account_of, group.workloads))
        else:
            others.append(group)
    others += [group for group in everywhere.owned if not _is_made_for(group.controllers[0], names)]
    suspects = [suspect for name in names for suspect in _suspects(everywhere, operator, own, name, proof)]
    return CrdUsers([*as_crd_users(others), *suspects], not_checked(view))


def operand_rivals(snapshot: Snapshot, crd_names: Collection[str]) -> list[CrdUser]:
    """The controllers that no engine lists, because another operator has made them."""
    return as_crd_users(
        group
        for group in discover_operators(snapshot, None).owned
        if not (has_engines_label(group.controllers[0]) or _is_made_for(group.controllers[0], crd_names))
    )


def _is_made_for(item: Obj, crd_names: Collection[str]) -> bool:
    """Whether a resource of those API groups owns it. An operator's own agents report a status too."""
    owners = {owner.text("apiVersion").partition("/")[0] for owner in item.parts("metadata.ownerReferences")}
    return not owners.isdisjoint(map(group_of, crd_names))


def _suspects(
    everywhere: Discovery, operator: Discovered, own: set[Subject], crd_name: str, proof: Proof
) -> Iterator[CrdUser]:
    """Any subject counts: a controller can run as a User, or under a kind of workload that we don't list."""
    plural, group, is_shipped = plural_of(crd_name), group_of(crd_name), crd_name in proof.shipped
    reports_status = crd_name in operator.ties and operator.ties[crd_name].sign is Sign.STATUS
    running = {account_of(workload) for workload in everywhere.workloads}
    release = InstallName(operator.namespace, operator.name) if operator.is_release else None

    def may_control(subject: Subject, grant: Grant) -> bool:
        if not grant.is_personal or _is_made_for(grant.binding, [crd_name]):
            return False
        if release and release_of(grant.binding) == release:
            return False
        if not grant.names_group(group):  # an administrator, who counts only against the weakest proof
            is_weak = not (is_shipped or reports_status)
            return is_weak and subject in running and grant.is_for_group(group) and grant.allows(WRITE, plural)
        if grant.allows(WRITE, f"{plural}/status", "*/status"):
            return not (is_shipped and reports_status and "*" in grant.rule.texts("resources"))
        return not reports_status and grant.allows(WRITE, plural)

    for subject in everywhere.rbac.subjects:
        places = {grant.place for grant in everywhere.rbac.grants_of(subject) if may_control(subject, grant)}
        if places and subject not in own:
            yield CrdUser(
                operator=Ref(*subject),
                engine="",
                crds=frozenset({crd_name}),
                evidence="it may write them",
                targets=frozenset(places),
                is_suspect=True,
            )


def why_not_its_alone(resource: Obj, own: Sequence[CrdUser], others: Sequence[CrdUser]) -> str:
    """Empty if an operator serves this resource, and nobody else may. `resource` has to come with its managers."""
    place = resource.namespace
    if not any(user.serves(place) for user in own):
        return "it doesn't serve those"
    for other in others:
        if other.owns and not other.is_locked_out and (other.may_serve(place) or not place):
            who = f"{other.operator.kind} {other.operator.name}" if other.is_suspect else other.operator.name
            where = f" in {other.operator.namespace}" if other.operator.namespace else ""
            return f"{who}{where} may control those too"
    writers = resource.parts("metadata.managedFields")
    if all(user.lacks_status for user in own) and any(entry.get("subresource") == "status" for entry in writers):
        return "another controller writes their status"
    return ""
