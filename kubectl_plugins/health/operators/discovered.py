"""A discovered operator, as the parts that `health` judges."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kubectl_plugins.cluster.kinds import DEPLOYMENT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import MISSING_PERMISSION, OPERATOR_GUESSED
from kubectl_plugins.health.operators.access import bind_command
from kubectl_plugins.health.operators.parts import Parts, taken_over_by
from kubectl_plugins.health.operators.webhooks import admission_webhooks
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.marks import release_of
from kubectl_plugins.ownership.rbac import account_of
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand, in_turn


def parts_of(
    assessment: Assessment,
    found: Discovered,
    more_crds: Mapping[str, str] | None = None,
    restore_rbac: ShellCommand = NO_COMMAND,
    **known: Any,
) -> Parts:
    """`more_crds` says for each how it is known to be the operator's. `restore_rbac` is its engine's way to do so."""
    weak = {name: tie.sign.words if tie.sign.is_weak else "" for name, tie in found.ties.items()}
    reasons = {**(more_crds or {}), **weak}
    if found.is_guessed:
        message = f"the dump has no RBAC, so only names say that {found.name} is this operator, which is less certain"
        assessment.found(OPERATOR_GUESSED.at(found, message))
    workloads = found.workloads
    workloads += [
        server
        for server in _webhook_servers(assessment, found, reasons)
        if server.uid not in {workload.uid for workload in workloads}
    ]
    places = {place for name in found.ties for place in found.targets_for(name)}
    return Parts(
        workloads=workloads,
        may_be_idle={workload.name for workload in workloads if workload not in found.controllers},
        taken_over_by=next(filter(None, map(taken_over_by, found.controllers)), ""),
        crds=sorted(reasons),
        ties=reasons,
        acts_in=() if "" in places else sorted(places),
        found=found,
        lost_access=_lost_access(assessment.origin, found, restore_rbac) if found.has_lost_access else None,
        **known,
    )


def _lost_access(origin: Origin, found: Discovered, restore: ShellCommand) -> Finding:
    controller, advice = found.controllers[0], "Give it back what its release had, and restart it:"
    account = account_of(controller)
    roles = list(dict.fromkeys(role for tie in found.ties.values() for role in tie.unbound_roles))
    if not restore:
        restore = in_turn(bind_command(origin, role, account) for role in roles)
        advice = "Bind it again, and restart it:" if roles else "Apply its manifests or its chart again."
    why = f": no binding gives it {listed((f'{role.kind.name} {role.name}' for role in roles), 3)}" if roles else ""
    workloads = (f"{workload.kind.lower()}/{workload.name}" for workload in found.controllers)
    return MISSING_PERMISSION.at(
        Ref(*account),
        f"ServiceAccount {account.name} has no permissions on {listed(sorted(found.ties), 2)}{why}",
        advice=advice,
        fix=restore and restore.then(origin.kubectl("rollout", "restart", *workloads, namespace=controller.namespace)),
    )


def _webhook_servers(assessment: Assessment, found: Discovered, crds: Collection[str]) -> Iterator[Obj]:
    """The neighbours behind a webhook for its resources."""
    groups = {name.partition(".")[2] for name in crds}
    endpoints = {
        webhook.endpoint
        for webhook in admission_webhooks(assessment)
        if webhook.endpoint.namespace == found.namespace
        and any(groups.intersection(rule.texts("apiGroups")) for rule in webhook.entry.parts("rules"))
    }
    for endpoint in sorted(endpoints):
        server = endpoint.leads_to(assessment, assessment.snapshot.list(DEPLOYMENT, found.namespace))
        if server and not (release_of(server) or server.parts("metadata.ownerReferences")):
            yield server
