"""op-uninstall -f: the objects that manifests applied, in the order in which they can go. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import (
    CRD,
    NAMESPACE,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import as_stored, served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.manifests.reading import placed
from kubectl_plugins.health.resources.removal import REMOVAL_GRACE, RemovalChange
from kubectl_plugins.model.codes import CANNOT_CHECK, INVALID_MANIFEST, Refused
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.plan import Await, Delete, Kept, PlanAgain, Step
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.report import API_VERSION
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.safety.data import is_custom
from kubectl_plugins.safety.keeping import why_it_is_anothers
from kubectl_plugins.safety.operands import Data, as_installed, in_order_of_removal, plan_data, pods_below
from kubectl_plugins.safety.repeats import is_work, writes_over_data


class LiveManifest(NamedTuple):
    kind: Kind
    live: Obj
    manifest: Manifest

    @property
    def is_custom(self) -> bool:
        return not is_built_in(self.kind.group)

    @property
    def deletion(self) -> Deletion:
        return Deletion(self.kind, self.live, self.manifest.object)


def find_applied(
    snapshot: Snapshot, manifests: Sequence[Manifest], namespace: str, named: str | None
) -> list[LiveManifest]:
    for manifest in (manifest for manifest in manifests if manifest.object.get("apiVersion") == API_VERSION):
        item = manifest.object
        fix = snapshot.origin.plugin("op-uninstall", item.name, namespace=item.namespace or namespace)
        message = f"{manifest.title} stands for a Helm release, which is removed by its name"
        raise Refused(
            manifest.located(INVALID_MANIFEST.at(item, message, advice="Take it out of the file, and run:", fix=fix))
        )
    served = [(manifest, kind) for manifest in manifests if (kind := served_kind(snapshot, manifest.object))]
    wanted = [(placed(manifest, kind, namespace), as_stored(snapshot, kind)) for manifest, kind in served]
    listings = [
        snapshot.list(kind, manifest.object.namespace, name=manifest.object.name, with_managers=True)
        for manifest, kind in wanted
    ]
    found: dict[str, LiveManifest] = {}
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
            found[listing.first.uid] = LiveManifest(kind, listing.first, manifest)
    return list(found.values())


def plan_removal(
    snapshot: Snapshot, applied: Sequence[LiveManifest], options: UninstallOptions, operators: Sequence[Removal]
) -> Removal:
    """Each of the `operators` is gone before the next begins, and before the account that it may need to clean up."""
    theirs = {gone.object.uid for operator in operators for gone in _deletions_of(operator)}
    shared = [item for item in applied if is_of_an_engine(item.kind.resource) and item.live.uid not in theirs]
    ours = [item for item in applied if item not in shared and item.live.uid not in theirs]
    managed = check_owners(
        snapshot,
        (item.live for item in ours if not why_it_is_anothers(item.deletion)),
        force=options.force,
        removing=True,
    )
    foreign = {item.live.uid: why for item in ours if (why := why_it_is_anothers(item.deletion))}
    data = _plan_data(snapshot, [item for item in ours if item.live.uid not in foreign], options)
    left = (item for item in ours if item.live.uid in foreign and (item.is_custom or item.kind == CRD))
    data.kept += (Kept(item.manifest.title, foreign[item.live.uid]) for item in left)
    plain = [item.deletion for item in ours if not item.is_custom and item.kind not in (CRD, NAMESPACE)]
    pods = pods_below(snapshot, plain)
    by_engines: list[Step] = []
    for operator in operators:
        gone = RemovalChange(
            name=operator.name,
            namespace=operator.namespace,
            engine=operator.engine,
            deletions=_deletions_of(operator),
            stragglers=operator.stragglers,
        )
        # Under --finalizers=skip its resources come later, and only this plan knows that they were its.
        by_engines += [*operator.steps, Await(gone, REMOVAL_GRACE)]
        if not data.outlives_operator:
            by_engines.append(PlanAgain())
    first, then = in_order_of_removal(options.name, plain, pods)
    steps = data.around([*by_engines, *first], then, [*(gone for gone in plain if gone.kind in WORKLOADS), *pods])
    if namespaces := [replace(item.deletion, only_if_empty=True) for item in ours if item.kind == NAMESPACE]:
        # An operator may write a key as long as it runs, so its namespace is looked into once more.
        steps += [PlanAgain(), Delete(namespaces)]
    kept = [*(Kept(item.manifest.title, "other operators may use it") for item in shared), *data.kept]
    kept += (item for operator in operators for item in operator.kept)
    explained = {item.what for item in kept if item.why}
    return Removal(
        name=options.name,
        namespace="",
        engine="",
        steps=steps,
        to_install_again=_operator_among(applied, data),
        effects=[*pods, *(effect for operator in operators for effect in operator.effects)],
        is_to_stay=lambda kind: data.is_to_stay(kind) or any(operator.is_to_stay(kind) for operator in operators),
        kept=[item for item in dict.fromkeys(kept) if item.why or item.what not in explained],
        warnings=[*managed, *data.warnings, *(warning for operator in operators for warning in operator.warnings)],
    )


def _operator_among(applied: Sequence[LiveManifest], data: Data) -> list[Obj]:
    """Without its own resources, which it must not see before their Secrets are back, and work that has run."""
    if not any(item.kind in WORKLOADS or is_of_an_engine(item.kind.resource) for item in applied):
        return []
    own = {kind.resource for kind in data.resources}
    others = (item for item in applied if item.kind.resource not in own and not writes_over_data(item.kind, item.live))
    return [item.manifest.object for item in others if not (is_custom(item.kind) and is_work(item.manifest.object))]


def _deletions_of(operator: Removal) -> list[Deletion]:
    return [*operator.own_deletions, *(effect for effect in operator.effects if isinstance(effect, Deletion))]


def _plan_data(snapshot: Snapshot, ours: Sequence[LiveManifest], options: UninstallOptions) -> Data:
    """The operators among the workloads count as one."""
    workloads = [item.live for item in ours if item.kind in WORKLOADS]
    uids, places = {workload.uid for workload in workloads}, sorted({workload.namespace for workload in workloads})
    operators = [
        operator
        for place in places
        for operator in discover_operators(snapshot, place).operators(releases=False)
        if all(controller.uid in uids for controller in operator.controllers)
    ]
    controllers = {controller.uid: controller for operator in operators for controller in operator.controllers}
    together = Discovered(
        name=options.name,
        namespace=places[0] if places else options.namespace,
        is_release=False,
        controllers=list(controllers.values()),
        companions=[workload for workload in workloads if workload.uid not in controllers],
        ties={name: tie for operator in operators for name, tie in operator.ties.items()},
    )
    resources = [item for item in ours if item.is_custom]
    installed = as_installed(snapshot, together, engines(), {item.live.name for item in ours if item.kind == CRD})
    if not operators:  # nothing shows that it ever served any
        installed = replace(installed, controls=(), is_running=True)
    data = plan_data(
        snapshot, options, replace(installed, shipped={item.live.uid: item.manifest.object for item in resources})
    )
    known = {operand.object.uid for operand in data.operands}
    data.operands += (item.deletion for item in resources if item.live.uid not in known)
    return data
