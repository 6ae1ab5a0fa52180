"""The API server's refusals that an operator quotes, checked against what its account may do now."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import LEASE, ROLE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import DryRunCreate
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import MISSING_PERMISSION
from kubectl_plugins.health.operators.access import Denial, grant_command, lacks, verbs_to_grant
from kubectl_plugins.health.operators.logs import Phrase, quoted
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.rbac import Account, Permission, account_of
from kubectl_plugins.support.quoting import NO_COMMAND

QUOTE = r'\\*"'  # perhaps inside JSON
NAME = r"[a-z0-9][a-z0-9.-]*"
DENIED = Phrase(
    rf"User {QUOTE}(?P<user>[\w:.-]+){QUOTE} cannot (?P<verb>[a-z]+) "
    rf"resource {QUOTE}(?P<resource>{NAME}(?:/[a-z]+)?){QUOTE} in API group {QUOTE}(?P<group>(?:{NAME})?){QUOTE} "
    rf"(?:in the namespace {QUOTE}(?P<namespace>{NAME}){QUOTE}|at the cluster)",
    (" in api group ",),
)


class Complaint(NamedTuple):
    """What a log keeps saying. It is `confirmed` if that is so now, and None where we can't tell."""

    finding: Finding
    confirmed: bool | None


def denials(assessment: Assessment, pod: Obj, matches: Iterable[re.Match[str]]) -> Iterator[Complaint]:
    """One for each scope, so that a single command grants all that is lacking there."""
    name = account_of(pod).name
    alike: dict[tuple[str, str, bool | None], dict[Permission, re.Match[str]]] = defaultdict(dict)
    for match in matches:
        if match["user"] == account_of(pod).user:
            permission = Permission(match["group"], match["resource"], match["verb"])
            namespace = match["namespace"] or ""
            lacking = lacks(
                assessment, Account(assessment.snapshot, pod.namespace, name, [permission.to_rule()]), namespace
            )
            alike[namespace, verbs_to_grant(permission), lacking].setdefault(permission, match)
    for (namespace, verbs, lacking), denied in alike.items():
        permissions = list(denied)
        where = f"in namespace {namespace}" if namespace else "across the cluster"
        finding = MISSING_PERMISSION.at(
            pod,
            f"{'' if lacking else 'its log says that '}ServiceAccount {name} "
            f"may not {listed(map(str, permissions), 4)} {where}",
            evidence=quoted(denied[permissions[0]].string),
            advice="Its role lacks that rule. If the operator is meant to have it, grant it:",
            fix=grant_command(assessment.origin, pod.namespace, name, namespace, _to_grant(verbs), permissions),
            facts=Denial(tuple(permissions), namespace, is_confirmed=bool(lacking)),
        )
        if lacking and namespace not in ("", pod.namespace):
            finding = _if_no_role_can_be_made(assessment, finding, namespace, permissions)
        # Any other denial fails some reconciles, and leaves the controller running.
        yield Complaint(finding if "," in verbs else as_warning(finding), lacking)


def _to_grant(verbs: str) -> str:
    """A controller that may only create an object is denied again as soon as it keeps that up to date."""
    return "get,list,watch,create,update,patch" if verbs == "create" else verbs


def _if_no_role_can_be_made(
    assessment: Assessment, finding: Finding, namespace: str, permissions: list[Permission]
) -> Finding:
    """A managed cluster keeps kube-system to itself."""
    is_lease = any(permission.resource == LEASE.plural for permission in permissions)
    move = "Have it elect its leader in its own namespace, through a setting such as --leader-election-namespace."
    role = {"metadata": {"generateName": "kubectl-op-probe-"}}
    trial = assessment.probe(DryRunCreate(namespace=namespace, path=ROLE.path(namespace), resource=json.dumps(role)))
    failure = classify(error := trial.first.text("error"))
    if failure.reason in (Reason.POLICY_DENIED, Reason.WEBHOOK_DENIED):
        otherwise = move if is_lease else "Ask whoever keeps that policy to allow it."
        advice = f"The cluster refuses a Role in {namespace}, so that cannot be granted. {otherwise}"
        return replace(finding, evidence=f"{finding.evidence}\n{error}", advice=advice, fix=NO_COMMAND)
    if is_lease and not trial.first.get("accepted"):
        return replace(finding, advice=f"{move} Or, if the cluster allows a Role in {namespace}:")
    return finding
