"""op-uninstall -f: what the manifests applied, under the rules of every uninstall."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.uninstall.action import plan_uninstall
from kubectl_plugins.actions.uninstall.removal import Removed, remove
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.api.registry import appliers
from kubectl_plugins.engines.helm.effects import uninstalled_by_flux
from kubectl_plugins.engines.manifests.reading import read_manifests
from kubectl_plugins.engines.manifests.removing import LiveManifest, find_applied, plan_removal
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.consent import Consent, Finalizers
from kubectl_plugins.model.manifest import Manifest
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
    finalizers: Finalizers | None = None,
    accept_data_loss: bool = False,
) -> RemovalChange:
    """Removes what files and folders of manifests applied, as `uninstall` removes an operator."""
    manifests = read_manifests([os.fspath(path) for path in paths], [os.fspath(path) for path in kustomize])
    options = UninstallOptions(
        name="",
        namespace=namespace or cluster.namespace,
        delete_operands=delete_operands,
        delete_crds=delete_crds,
        seconds_for_operands=timeout,
    )
    consent = Consent(
        force=force, delete_volumes=delete_volumes, finalizers=finalizers, accept_data_loss=accept_data_loss
    )
    with Executor(cluster, dry_run=dry_run, backup=backup, consent=consent) as executor:
        return remove_manifests(executor, manifests, options, namespace, ignore_not_found=ignore_not_found).change


def remove_manifests(
    executor: Executor,
    manifests: Sequence[Manifest],
    options: UninstallOptions,
    named_namespace: str | None,
    *,
    ignore_not_found: bool,
) -> Removed:
    plans: list[Removal] = []

    def plan(cluster: Cluster) -> Removal:
        asked = replace(options, name=_NAME, consent=executor.consent, chosen=executor.backups.going)
        plans.append(gather(cluster, partial(plan_on, asked)))
        return plans[-1]

    def plan_on(options: UninstallOptions, snapshot: Snapshot) -> Removal:
        applied = find_applied(snapshot, manifests, options.namespace, named_namespace)
        if not (applied or plans):
            raise NotFound("none of the manifests' objects is in the cluster", fix="Check the context, and -n.")
        removal = plan_removal(snapshot, applied, options, _plan_operators(snapshot, applied, options))
        # Flux uninstalls a release as it finalizes the HelmRelease.
        releases = [
            item.live for item in applied if item.manifest.is_a(HELM_RELEASE) and options.consent.runs_finalizers
        ]
        by_flux = (effect for release in releases for effect in uninstalled_by_flux(snapshot, release))
        return replace(removal, effects=[*removal.effects, *by_flux])

    objects = [manifest.object for manifest in manifests]
    return remove(executor, _NAME, "", plan, ignore_not_found=ignore_not_found, manifests=objects, options=options)


def _plan_operators(snapshot: Snapshot, applied: Sequence[LiveManifest], options: UninstallOptions) -> list[Removal]:
    """A Subscription and its like stand for an operator, which its own engine removes."""
    removals = []
    for applier in appliers():
        for operator in (item for item in applied if item.manifest.is_a(applier.operator_kind)):
            name, namespace = applier.identify(operator.live)
            removals.append(
                plan_uninstall(snapshot, replace(options, name=name, namespace=namespace, engine=applier.engine))
            )
    return removals
