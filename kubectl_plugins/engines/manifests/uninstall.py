"""Nothing records what was applied, so by its name only an operator's resources can be removed. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.manifests.api import NAME
from kubectl_plugins.model.codes import OPERATOR_STAYS, Refused
from kubectl_plugins.model.plan import Kept
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.safety.operands import as_installed, plan_data


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal | None:
    operators = discover_operators(snapshot, options.namespace).operators(releases=False)
    if not (found := next((operator for operator in operators if operator.name == options.name), None)):
        return None
    message = f"{found.name} came from plain manifests, and nothing records all that those applied"
    advice = "To remove the operator itself, give those manifests to kubectl op-uninstall -f."
    if options.delete_crds or not options.delete_operands:
        check_owners(snapshot, found.workloads, force=options.force, removing=True)
        fix = snapshot.origin.plugin("op-uninstall", found.name, "--delete-operands", namespace=found.namespace)
        advice += " Without them, only its resources can be removed:"
        raise Refused(OPERATOR_STAYS.at(found, message, advice=advice, fix=fix))
    data = plan_data(snapshot, options, replace(as_installed(snapshot, found, engines()), stays=True))
    return Removal(
        name=found.name,
        namespace=found.namespace,
        engine=NAME,
        steps=data.around([], [], ()),
        kept=(*(Kept(f"{workload.kind} {workload.name}") for workload in found.workloads), *data.kept),
        warnings=(OPERATOR_STAYS.at(found, message, advice=advice), *data.warnings),
    )
