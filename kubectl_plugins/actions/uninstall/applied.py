"""Which of the objects that manifests applied may go, and in which order. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    CRD,
    JOB,
    NAMESPACE,
    POD,
    REPLICA_SET,
    SECRET,
    VOLUME,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.engines.api.namespaces import is_in_every_namespace, listings_in
from kubectl_plugins.engines.api.removal import with_consequences
from kubectl_plugins.engines.api.uninstall import Data, as_installed, plan_data
from kubectl_plugins.engines.api.volumes import holds_volume_data
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.health.resources.removal import REMOVAL_GRACE, RemovalChange
from kubectl_plugins.model.codes import CANNOT_CHECK, OTHERS_DEPEND, Refused
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.plan import Await, Delete, Deletion, PlanAgain, Step
from kubectl_plugins.model.removal import Kept, Removal, UninstallOptions
from kubectl_plugins.model.report import Ref
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.controllers import unseen_in
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.marks import claimed_by, is_of_an_engine
from kubectl_plugins.ownership.registrations import REGISTRATIONS
from kubectl_plugins.ownership.sharing import needed_by_others

_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_SECONDS_TO_STOP = 40.0


class Applied(NamedTuple):
    kind: Kind
    live: Obj
    manifest: Manifest

    @property
    def is_custom(self) -> bool:
        return not is_built_in(self.kind.group)


def plan_objects(
    snapshot: Snapshot,
    applied: Sequence[Applied],
    options: UninstallOptions,
    operators: Sequence[Removal],
    *,
    may_delete_namespaces: Collection[str] | None,
) -> tuple[Removal, Removal]:
    """What goes before the `operators` that their engines remove, and what goes after them."""
    gone = {deletion.object.uid for operator in operators for deletion in operator.deletions}
    reasons = {item.live.uid: _why_it_stays(item, options) for item in applied}
    ours = [item for item in applied if not reasons[item.live.uid] and (item.is_custom or item.live.uid not in gone)]
    managed = check_owners(snapshot, (item.live for item in ours), force=options.force, removing=True)
    data = _plan_data(snapshot, ours, options)
    empty = Removal(name=options.name, namespace=options.namespace, engine="", steps=())
    resources = with_consequences(snapshot, options, replace(empty, steps=data.operand_steps, owners=data.operands))
    gone |= {deletion.object.uid for deletion in resources.deletions}

    plain = [item for item in ours if not item.is_custom and item.kind not in (CRD, NAMESPACE)]
    pods = [Deletion(POD, pod) for item in plain if item.kind in WORKLOADS for pod in pods_of(snapshot, item.live)]
    collected = [(gone.kind, gone.object) for gone in resources.follows if gone.kind in (SECRET, CONFIG_MAP)]
    in_use = _in_use(
        snapshot, [*((item.kind, item.live) for item in plain), *collected], gone | {pod.object.uid for pod in pods}
    )
    reasons |= in_use
    warnings = [
        OTHERS_DEPEND.at(item, f"{kind.name} {item.name} goes with its owner, and {in_use[item.uid]}")
        for kind, item in collected
        if item.uid in in_use
    ]
    going = [_as_deletion(item) for item in plain if not reasons[item.live.uid]]
    rest = with_consequences(
        snapshot, options, replace(empty, steps=_in_order(going, pods, data), follows=pods, owners=[*going, *data.crds])
    )
    gone |= {deletion.object.uid for deletion in rest.deletions}

    namespaces = [item for item in ours if item.kind == NAMESPACE]
    for item in namespaces:
        is_allowed = may_delete_namespaces is None or item.live.name in may_delete_namespaces
        reasons[item.live.uid] = _why_namespace_stays(snapshot, item.live, gone) or ("" if is_allowed else "as shown")
    restored_into = {item.namespace for part in (resources, *operators, rest) for item in part.data}
    emptied = [
        Deletion(NAMESPACE, item.live, is_data=item.live.name in restored_into)
        for item in namespaces
        if not reasons[item.live.uid]
    ]
    # An operator may write a key as long as it runs, so its namespace is looked into once more.
    last: list[Step] = [PlanAgain(), Delete(emptied)] if emptied and going else [Delete(emptied)]
    staying = [item for item in applied if reasons[item.live.uid] and item.live.uid not in gone]
    kept = [*(Kept(item.manifest.title, reasons[item.live.uid]) for item in staying), *data.kept, *rest.kept]
    return resources, replace(
        rest, steps=[*rest.steps, *last], kept=kept, warnings=[*managed, *warnings, *data.warnings, *rest.warnings]
    )


def _why_it_stays(item: Applied, options: UninstallOptions) -> str:
    if is_of_an_engine(item.kind.resource):
        return "other operators may use it"
    # Whether Flux or Argo CD stops it is decided for all objects together.
    if (owner := claimed_by(item.live)) not in ("", "Flux", "Argo CD", claimed_by(item.manifest.object)):
        return f"it belongs to {owner}"
    if item.kind in WORKLOADS and not _is_the_same_workload(item.live, item.manifest.object):
        return "it has only its name in common with the manifest's"
    if (holds_volume_data(item.kind) or item.kind == VOLUME) and not options.delete_volumes:
        return "your data, which goes only with --delete-volumes"
    is_the_clusters = item.live.labels.get("kubernetes.io/bootstrapping") or is_in_every_namespace(item.live)
    if is_the_clusters or (item.kind == NAMESPACE and item.live.name in _SYSTEM_NAMESPACES):
        return "it is a part of the cluster"
    return ""


def _is_the_same_workload(live: Obj, wanted: Obj) -> bool:
    """Any version of it has the same selector, which cannot change."""
    names = [
        {item.text("name") for item in workload.parts("spec.template.spec.containers")} for workload in (live, wanted)
    ]
    return contains(live.part("spec.selector"), wanted.part("spec.selector")) and bool(names[0] & names[1])


def _plan_data(snapshot: Snapshot, ours: Sequence[Applied], options: UninstallOptions) -> Data:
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
    installed = as_installed(snapshot, together, {item.live.name for item in ours if item.kind == CRD})
    if not operators:  # nothing shows that it ever served any
        installed = replace(installed, controls=(), is_running=True)
    data = plan_data(snapshot, options, replace(installed, shipped={Ref.to(item.live) for item in resources}))
    known = {operand.object.uid for operand in data.operands}
    data.operands += (Deletion(item.kind, item.live, is_data=True) for item in resources if item.live.uid not in known)
    return data


def _in_use(snapshot: Snapshot, going: Sequence[tuple[Kind, Obj]], gone: set[str]) -> dict[str, str]:
    if not going:
        return {}
    view = snapshot.branch()
    needed = needed_by_others(view, going, gone)
    if unseen := unseen_in(view):
        kinds = listed(dict.fromkeys(plural(gap.kind) for gap in unseen))
        message = f"the cluster's {kinds} cannot all be listed, and another operator may share these objects"
        raise Refused(CANNOT_CHECK.at(Ref(unseen[0].kind, ""), message, advice="Ask for permission to list them."))
    return {
        uid: f"{user.kind} {user.name}{user.namespace and f' in {user.namespace}'} uses it"
        for uid, user in needed.items()
    }


def _as_deletion(item: Applied) -> Deletion:
    """What the manifest has whole needs no backup."""
    if holds_volume_data(item.kind) or item.kind == VOLUME:
        return Deletion(item.kind, item.live, note="not saved")
    content = {key: item.live.get(key) for key in ("data", "binaryData")}
    return Deletion(
        item.kind, item.live, is_data=item.kind in (SECRET, CONFIG_MAP) and not contains(item.manifest.object, content)
    )


def _in_order(going: Sequence[Deletion], pods: Sequence[Deletion], data: Data) -> list[Step]:
    """No webhook outlives its server, and a Pod keeps its permissions until it has given up its lease."""
    workloads = [gone for gone in going if gone.kind in WORKLOADS]
    steps: list[Step] = [
        Delete([gone for gone in going if gone.kind in REGISTRATIONS]),
        *data.crd_steps,
        Delete(workloads),
    ]
    if workloads:
        stopped = RemovalChange(name=data.options.name, namespace="", engine="", deletions=[*workloads, *pods])
        steps.append(Await(stopped, REMOVAL_GRACE, seconds=_SECONDS_TO_STOP, is_optional=True))
    return [*steps, Delete([gone for gone in going if gone.kind not in (*REGISTRATIONS, *WORKLOADS)])]


def _why_namespace_stays(snapshot: Snapshot, namespace: Obj, gone: set[str]) -> str:
    listings = listings_in(snapshot, namespace.name)
    if unseen := [plural(kind.name) for kind, listing in listings.items() if listing.gap]:
        return f"its {listed(unseen, 3)} cannot be listed"
    contents = [item for listing in listings.values() for item in listing if not is_in_every_namespace(item)]
    others = [item for item in contents if item.uid not in gone and not _is_of_a_workload(item)]
    return f"it holds {listed((f'{item.kind} {item.name}' for item in others), 3)}" if others else ""


def _is_of_a_workload(item: Obj) -> bool:
    """If that stays, it is among the contents itself. If it has gone, this is on its way."""
    owners = item.parts("metadata.ownerReferences")
    is_owned = bool(owners) and all(owner.text("apiVersion") in ("apps/v1", JOB.api_version) for owner in owners)
    return is_owned and item.kind in (REPLICA_SET.name, POD.name, "ControllerRevision")
