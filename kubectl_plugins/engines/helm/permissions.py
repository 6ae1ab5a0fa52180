"""Whether a release's workloads still have the permissions that it shipped. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.helm.api import ROLLBACK_RESETS
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import PERMISSIONS_REMOVED
from kubectl_plugins.health.operators.access import grant_command
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.rbac import Account, Permission, Subject, account_of, role_of, subjects_of
from kubectl_plugins.support.quoting import ShellCommand, in_turn

_KINDS = {kind.name: kind for kind in (ROLE, ROLE_BINDING, CLUSTER_ROLE, CLUSTER_ROLE_BINDING)}


def removed_permissions(
    assessment: Assessment, found: Discovered, record: Obj, reapply: ShellCommand
) -> Finding | None:
    """`reapply` has Helm make the objects again that are gone. It may not undo an edit, so that takes a grant."""
    lacking: dict[tuple[Subject, str], list[Permission]] = defaultdict(list)
    is_object_gone = False
    for account, binding, role in _shipped(found, record):
        access = Account(assessment.snapshot, account.namespace, account.name, role.parts("rules")).access(
            binding.namespace
        )
        if access.lacking and not access.unseen:
            lacking[account, binding.namespace] += access.lacking
            is_object_gone |= not all(
                assessment.snapshot.list(_KINDS[item.kind], item.namespace).named(item.name) for item in (binding, role)
            )
    if not lacking:
        return None
    (account, _), permissions = next(iter(lacking.items()))
    grants = (
        command for (holder, place), lost in lacking.items() for command in _grants(assessment, holder, place, lost)
    )
    remedy = f"have Helm apply this revision again, {ROLLBACK_RESETS}" if is_object_gone else "give it back"
    return PERMISSIONS_REMOVED.at(
        Ref(*account),
        f"ServiceAccount {account.name} may no longer {listed(map(str, permissions), 3)}, which its release allows",
        advice=f"Unless that was meant, {remedy}:",
        fix=reapply if is_object_gone else in_turn(grants),
    )


def _shipped(found: Discovered, record: Obj) -> Iterator[tuple[Subject, Obj, Obj]]:
    """Each account of its workloads, with a binding and a role of the release."""
    objects = [_placed(item, found.namespace) for item in record.parts("rbac") if item.kind in _KINDS]
    by_ref, accounts = {Ref.to(item): item for item in objects}, set(map(account_of, found.workloads))
    for binding in objects:
        reference = role_of(binding)
        if role := by_ref.get(Ref(reference.kind.name, reference.name, reference.namespace)):
            for account in sorted(subjects_of(binding) & accounts):
                yield account, binding, role


def _placed(item: Obj, namespace: str) -> Obj:
    place = (item.namespace or namespace) if _KINDS[item.kind].namespaced else ""
    return Obj(item, metadata={"name": item.name, "namespace": place})


def _grants(assessment: Assessment, account: Subject, place: str, lost: list[Permission]) -> Iterator[ShellCommand]:
    """One for all the resources that lack the same verbs. A rule for named objects is never widened to all."""
    verbs: dict[Permission, set[str]] = defaultdict(set)
    for permission in lost:
        verbs[permission._replace(verb="")].add(permission.verb)
    alike = defaultdict(list)
    for resource, lacked in verbs.items():
        alike[",".join(sorted(lacked)), resource.name].append(resource)
    for (words, _), resources in alike.items():
        yield grant_command(assessment.origin, account.namespace, account.name, place, words, resources)
