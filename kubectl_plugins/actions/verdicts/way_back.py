"""How to return to what ran before a change. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import manifests_of
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.model.codes import CANNOT_ROLL_BACK, WAY_BACK
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.ownership.gitops import first_owned


def way_back(snapshot: Snapshot, operator: Ref, engine: str) -> Finding:
    if instead := instead_of_a_rollback(snapshot, operator, engine):
        return WAY_BACK.at(operator, instead.message, advice=instead.advice)
    fix = snapshot.origin.plugin("op-install", operator.name, "--rollback", "--wait", namespace=operator.namespace)
    return WAY_BACK.at(operator, f"{operator.name} can be rolled back", advice="To return to what ran before:", fix=fix)


def instead_of_a_rollback(snapshot: Snapshot, operator: Ref, engine_name: str) -> Finding | None:
    """Where its engine has no way back, or Flux or Argo CD would undo it."""
    (engine,) = engines(engine_name)
    installs = engine.find(snapshot, operator.name, operator.namespace)
    _, chain = first_owned(snapshot, [item for install in installs for item in manifests_of(install)])
    if engine.way_back:
        message = f"{engine.title} cannot roll {operator.name} back"
        return CANNOT_ROLL_BACK.at(operator, message, advice=engine.way_back)
    if chain and chain[0].is_confirmed:
        from kubectl_plugins.health.gitops.places import where_to_edit

        message = f"{chain[0].title} manages {operator.name}, and would undo a rollback"
        return CANNOT_ROLL_BACK.at(operator, message, advice=f"Revert the change in {where_to_edit(snapshot, chain)}.")
    return None
