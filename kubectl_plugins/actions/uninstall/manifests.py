"""op-uninstall -f: what the manifests applied, under the rules of every uninstall."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.uninstall.action import plan_uninstall
from kubectl_plugins.actions.uninstall.applied import Applied, plan_objects
from kubectl_plugins.actions.uninstall.removal import Removed, remove
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.resource_types import as_stored, served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.api.registry import appliers
from kubectl_plugins.engines.manifests.reading import placed, read_manifests
from kubectl_plugins.health.resources.removal import REMOVAL_GRACE, RemovalChange
from kubectl_plugins.model.codes import CANNOT_CHECK, INVALID_MANIFEST, Refused
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.plan import Await, PlanAgain
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.support.errors import NotFound

_NAME = "the manifests"


def uninstall_manifests(
    cluster: Cluster,
    *paths: str | os.PathLike[str],
    kustomize: Sequence[str | os.PathLike[str]] = (),
    namespace: str | None = None,
    delete_operands: bool = False,
    delete_crds: bool = False,
    delete_volumes: bool = False,
    force: bool = False,
    backup: str | os.PathLike[str] | None = None,
    timeout: float = 300.0,
    dry_run: DryRun | bool = False,
    ignore_not_found: bool = False,
) -> RemovalChange:
    """Removes what files and folders of manifests applied, as `uninstall` removes an operator."""
    manifests = read_manifests([os.fspath(path) for path in paths], [os.fspath(path) for path in kustomize])
    options = UninstallOptions(
        name="",
        namespace=namespace or cluster.namespace,
        delete_operands=delete_operands,
        delete_crds=delete_crds,
        delete_volumes=delete_volumes,
        force=force,
        seconds_for_operands=timeout,
    )
    with Executor(cluster, dry_run=dry_run, backup=backup) as executor:
        return remove_manifests(executor, manifests, options, namespace, ignore_not_found=ignore_not_found).change


def remove_manifests(
    executor: Executor,
    manifests: Sequence[Manifest],
    options: UninstallOptions,
    named_namespace: str | None,
    *,
    ignore_not_found: bool,
) -> Removed:
    options, plans = replace(options, name=_NAME), list[Removal]()

    def plan(cluster: Cluster) -> Removal:
        plans.append(gather(cluster, plan_on))
        return plans[-1]

    def plan_on(snapshot: Snapshot) -> Removal:
        applied = _find(snapshot, manifests, options.namespace, named_namespace)
        if not (applied or plans):
            raise NotFound("none of the manifests' objects is in the cluster", fix="Check the context, and -n.")
        # A namespace that was shown to stay does stay, however empty it has become.
        shown = {gone.object.name for gone in plans[0].own_deletions if gone.kind == NAMESPACE} if plans else None
        operators = _plan_operators(snapshot, applied, options)
        return _in_turn(operators, plan_objects(snapshot, applied, options, operators, may_delete_namespaces=shown))

    return remove(executor, _NAME, "", plan, ignore_not_found=ignore_not_found)


def _find(snapshot: Snapshot, manifests: Sequence[Manifest], namespace: str, named: str | None) -> list[Applied]:
    served = [(manifest, kind) for manifest in manifests if (kind := served_kind(snapshot, manifest.object))]
    wanted = [(placed(manifest, kind, namespace), as_stored(snapshot, kind)) for manifest, kind in served]
    listings = [
        snapshot.list(kind, manifest.object.namespace, name=manifest.object.name, with_managers=True)
        for manifest, kind in wanted
    ]
    found: dict[str, Applied] = {}
    for (manifest, kind), listing in zip(wanted, listings, strict=True):
        item = manifest.object
        if named and item.namespace not in ("", named):
            message = f"{manifest.title} is for namespace {item.namespace}, and -n says {named}"
            raise Refused(manifest.located(INVALID_MANIFEST.at(item, message)))
        if listing.gap:
            message = f"{manifest.title} cannot be read ({listing.gap.value}), so we can't tell what is safe to delete"
            advice = f"That takes permission to list {kind.resource}."
            raise Refused(manifest.located(CANNOT_CHECK.at(item, message, advice=advice)))
        if listing:
            found[listing.first.uid] = Applied(kind, listing.first, manifest)
    return list(found.values())


def _plan_operators(snapshot: Snapshot, applied: Sequence[Applied], options: UninstallOptions) -> list[Removal]:
    """A Subscription and its like stand for an operator, which its own engine removes."""
    removals = []
    for applier in appliers():
        for operator in (item for item in applied if item.manifest.is_a(applier.operator_kind)):
            name, namespace = applier.identify(operator.live)
            removals.append(
                plan_uninstall(snapshot, replace(options, name=name, namespace=namespace, engine=applier.engine))
            )
    return removals


def _in_turn(operators: Sequence[Removal], objects: tuple[Removal, Removal]) -> Removal:
    """Each operator is gone before the next begins, and before the account that it may need to clean up."""
    resources, rest = objects
    parts = [resources, *operators, rest]
    steps = list(resources.steps)
    for operator in operators:
        gone = RemovalChange(
            name=operator.name,
            namespace=operator.namespace,
            engine=operator.engine,
            deletions=operator.deletions,
            stragglers=operator.stragglers,
        )
        steps += [*operator.steps, Await(gone, REMOVAL_GRACE), PlanAgain()]
    kept = dict.fromkeys(item for part in parts for item in part.kept)
    explained = {item.what for item in kept if item.why}
    return Removal(
        name=_NAME,
        namespace="",
        engine="",
        steps=[*steps, *rest.steps],
        follows=[gone for part in parts for gone in part.follows],
        kept=[item for item in kept if item.why or item.what not in explained],
        at_risk=[item for part in parts for item in part.at_risk],
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        is_partly_saved=any(part.is_partly_saved for part in parts),
    )
