"""Whether an operator's account may do something, and the command that allows it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, LEASE, ROLE, SERVICE_ACCOUNT, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.probes import ReviewAccess
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import MISSING_PERMISSION
from kubectl_plugins.model.finding import Facts, Finding, Ref
from kubectl_plugins.ownership.rbac import Access, Account, Permission, RoleRef, Subject, account_of, service_account
from kubectl_plugins.support.quoting import ShellCommand


@dataclass(frozen=True)
class Denial(Facts):
    """Of a MissingPermission that a log has named. It is confirmed if the cluster says the same."""

    permissions: tuple[Permission, ...]
    namespace: str  # empty for the whole cluster
    is_confirmed: bool

    def covers(self, kind: Kind, namespace: str) -> bool:
        resources = {(denied.group, denied.resource.partition("/")[0]) for denied in self.permissions}
        return (kind.group, kind.plural) in resources and self.namespace in ("", namespace)


def denied_access(
    assessment: Assessment,
    workloads: Sequence[Obj],
    namespace: str,
    *alternatives: Permission,
    is_terminating: bool = False,
) -> Finding | None:
    """If it is certain that none of the workloads' accounts has any of these permissions there."""
    accounts = sorted({account_of(workload) for workload in workloads}, key=lambda account: account.user)
    questions = [(account.namespace, account.name, [each.to_rule()]) for account in accounts for each in alternatives]
    if any(Account(assessment.aside, *each).access("") == Access() for each in questions):
        return None  # which spares a review for each namespace
    answers = [lacks(assessment, Account(assessment.snapshot, *each), namespace) for each in questions]
    if not (answers and all(answers)):
        return None
    wanted, own, name = alternatives[0], accounts[0].namespace, accounts[0].name
    verbs = "get,list,watch,update,patch" if is_terminating else ",".join(map(verbs_to_grant, alternatives))
    where = f"in namespace {namespace}" if namespace else "across the cluster"
    return MISSING_PERMISSION.at(
        Ref(SERVICE_ACCOUNT.name, name, own),
        f"its operator's ServiceAccount {name} may not {wanted} {where}",
        advice="No Role can be made in a namespace that is Terminating. Grant it across the cluster:"
        if is_terminating
        else "Grant it:",
        fix=grant_command(assessment.origin, own, name, "" if is_terminating else namespace, verbs, [wanted]),
    )


def verbs_to_grant(denied: Permission) -> str:
    if denied.verb in ("list", "watch"):
        return "get,list,watch"
    return "get,create,update" if (denied.group, denied.resource) == (LEASE.group, LEASE.plural) else denied.verb


def lacks(assessment: Assessment, account: Account, namespace: str) -> bool | None:
    (wanted,) = account.wanted
    question = {"verb": wanted.verb, "group": wanted.group, "resource": wanted.resource}
    review = assessment.probe(
        ReviewAccess(namespace=namespace, user=account.subject.user, groups=account.subject.groups, **question)
    )
    if review.seen or review.gap is Gap.NOT_FETCHED:
        return review.first.get("allowed") is False if review.seen else None
    access = account.access(namespace)
    if access.unseen:
        assessment.check(review, ReviewAccess.kind)
    return None if access.unseen else bool(access.lacking)


def grant_command(
    origin: Origin, own: str, account: str, namespace: str, verbs: str, permissions: list[Permission]
) -> ShellCommand:
    resources = ",".join(dict.fromkeys(permission.qualified_resource for permission in permissions))
    named = [f"--resource-name={name}" for name in sorted({permission.name for permission in permissions} - {""})]
    name = f"{account}-{hashlib.sha256(' '.join([own, verbs, resources, *named]).encode()).hexdigest()[:6]}"
    role = "role" if namespace else "clusterrole"
    create = origin.kubectl(
        "create", role, name, f"--verb={verbs}", f"--resource={resources}", *named, namespace=namespace
    )
    granted = RoleRef(ROLE if namespace else CLUSTER_ROLE, name, namespace)
    return create.then(bind_command(origin, granted, service_account(own, account), name))


def bind_command(origin: Origin, role: RoleRef, account: Subject, name: str = "") -> ShellCommand:
    """By default under a name that no manifest has, so that applying that later meets no conflict."""
    kind, subject = role.kind.name.lower(), f"--serviceaccount={account.namespace}:{account.name}"
    words = ("create", f"{kind}binding", name or f"{role.name}-for-{account.name}", f"--{kind}={role.name}", subject)
    return origin.kubectl(*words, namespace=role.namespace)
