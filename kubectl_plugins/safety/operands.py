"""Which of an operator's resources and CRDs an uninstall is asked to delete. The same on every engine. Pure."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, POD, WORKLOADS, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.health.resources.removal import REMOVAL_GRACE, RemovalChange
from kubectl_plugins.model.codes import (
    CANNOT_CHECK,
    FINALIZERS_LEFT,
    OPERATOR_NOT_RUNNING,
    OTHERS_DEPEND,
    RESOURCES_REMAIN,
    STILL_NEEDED,
    Refused,
    as_warning,
)
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.plan import Await, ClearAgain, Delete, Kept, PlanAgain, Step
from kubectl_plugins.model.removal import UninstallOptions, census
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.consumers import consumers_of
from kubectl_plugins.ownership.controllers import CrdUser, CrdUsers, Records
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.registrations import REGISTRATIONS
from kubectl_plugins.ownership.rivals import (
    discovered_rivals,
    operand_rivals,
    proof_of_control,
    users_in,
    why_not_its_alone,
)

_SECONDS_TO_STOP = 40.0
_NOT_ITS_OWN = "no record shows that the operator brought them"
_UNCOUNTED = "its resources could not be counted"


@dataclass(frozen=True, kw_only=True)
class Installed:
    """What an engine knows about the operator that is to go."""

    operator: Ref
    engine: Records
    engines: Sequence[Records]  # all of them
    controls: Sequence[CrdUser]
    peers: Callable[[], CrdUsers]  # the other operators that are found in the same way. Asked only if data is at stake
    own_crds: Collection[str]  # they came with it
    doubts: Mapping[str, str] = field(default_factory=dict)  # the CRDs that it only seems to control, and why
    going_crds: Collection[str] = ()  # its engine deletes these with it
    can_leave_crds: bool = False  # or those that something needs can be left out
    shipped: Mapping[str, Obj] = field(default_factory=dict)  # by uid, the resources of its package as that has them
    is_collected: Callable[[Obj], bool] = lambda resource: False  # it owns the resource, which the engine sees to
    is_running: bool = True
    stays: bool = False  # only its resources are removed


@dataclass
class Data:
    installed: Installed
    options: UninstallOptions
    operands: list[Deletion] = field(default_factory=list)
    crds: list[Deletion] = field(default_factory=list)  # those that we delete ourselves
    following: list[Deletion] = field(default_factory=list)  # the CRDs that go with it
    staying_crds: list[Obj] = field(default_factory=list)
    resources: dict[Kind, Listing] = field(default_factory=dict)
    kept: list[Kept] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    @cached_property
    def peers(self) -> CrdUsers:
        return self.installed.peers()

    def is_to_stay(self, kind: Kind) -> bool:
        return not self.options.delete_operands and any(kind.resource == own.resource for own in self.resources)

    @property
    def outlives_operator(self) -> bool:
        """Whether its resources go only after it, since it must not see that. It would otherwise finalize them."""
        installed = self.installed
        can_wait = not installed.stays and (installed.can_leave_crds or not installed.going_crds)
        return self.options.consent.skips_finalizers and bool(self.operands) and can_wait

    def around(self, before: Sequence[Step], after: Sequence[Step], running: Sequence[Deletion]) -> list[Step]:
        """The operator's own steps, between which its CRDs go. `running` are its workloads and Pods."""
        if self.outlives_operator:
            # It goes on writing until it has stopped, so the backup is brought up to date then.
            stopped: list[Step] = [Await(self._gone(running), REMOVAL_GRACE), ClearAgain()] if running else []
            return [*before, *after, *stopped, *self._operand_steps(), Delete(self.crds)]
        # They come first, while the operator can still run finalizers.
        first: list[Step] = [*self._operand_steps(), PlanAgain()] if self.operands else []
        return [*first, *before, Delete(self.crds), *after]

    def _operand_steps(self) -> list[Step]:
        if not self.operands:
            return []
        owners_first = sorted(self.operands, key=lambda operand: (bool(operand.object.owner_uids), operand.kind))
        gone = Await(self._gone(self.operands), REMOVAL_GRACE, self.options.seconds_for_operands)
        return [Delete(owners_first, at_once=True), gone]

    def _gone(self, deletions: Sequence[Deletion]) -> RemovalChange:
        name, engine = self.installed.operator.name, self.installed.engine.name
        return RemovalChange(name=name, namespace=self.options.namespace, engine=engine, deletions=deletions)


def plan_data(snapshot: Snapshot, options: UninstallOptions, installed: Installed) -> Data:
    data = Data(installed, options)
    names = sorted(
        {*installed.own_crds, *installed.doubts, *(name for user in installed.controls for name in user.crds)}
    )
    at_stake = [] if installed.can_leave_crds else sorted(installed.going_crds)
    if is_asked := options.delete_operands or options.delete_crds:
        at_stake = [name for name in names if name not in installed.doubts]
    peers = data.peers if at_stake or is_asked else CrdUsers()  # with RBAC unseen, it may seem to control nothing
    if not peers.is_complete:
        message = f"the cluster's {_in_words(peers)} cannot all be listed, and another operator may share its CRDs"
        raise Refused(CANNOT_CHECK.at(installed.operator, message, advice="Ask for permission to list them."))
    data.warnings += _check_other_engines(snapshot, installed, at_stake, force=options.force)
    if at_stake and not installed.engine.infers:
        peers = CrdUsers([*peers.users, *operand_rivals(snapshot, at_stake)])
    for name in names:
        found = snapshot.list(CRD, name=name)
        if found.gap and name in at_stake:
            message = f"CRD {name} cannot be read, so we can't tell what is safe to delete"
            raise Refused(CANNOT_CHECK.at(Ref(CRD.name, name), message, advice="Ask for permission to list CRDs."))
        if found.gap:
            data.kept.append(Kept(f"CRD {name}", _UNCOUNTED, name))
        elif found:
            _plan_crd(snapshot, data, found.first, peers.of(name), is_at_stake=name in at_stake)
    for other, evidence in consumers_of(snapshot, data.resources):
        message = f"{other.name} in {other.namespace} may break without it, at its next restart or later: {evidence}"
        data.warnings.append(OTHERS_DEPEND.at(other, message, advice="Remove or reconfigure that operator first."))
    is_finalized = options.consent.runs_finalizers
    if (
        is_finalized
        and not installed.is_running
        and any(operator_finalizers(operand.object) for operand in data.operands)
    ):
        message = "the operator isn't running, so nothing may finish its resources' finalizers"
        data.warnings.append(OPERATOR_NOT_RUNNING.at(installed.operator, message))
    return data


def _plan_crd(snapshot: Snapshot, data: Data, crd: Obj, peers: list[CrdUser], *, is_at_stake: bool) -> None:
    installed, options, kind = data.installed, data.options, defined_kind(crd)
    has_shipped = any(shipped.kind == kind.name for shipped in installed.shipped.values())
    resources = _resources_of(snapshot, crd, to_delete=is_at_stake or has_shipped)
    own = CrdUsers(installed.controls).of(crd.name)
    if own:
        data.resources[kind] = resources
    staying: dict[str, list[Obj]] = defaultdict(list)  # by why they are not its alone, which may be nothing
    for resource in resources:
        why = installed.doubts.get(crd.name) or why_not_its_alone(resource, own, peers)
        is_its = not why or resource.uid in options.chosen
        if resource.uid in installed.shipped or (options.delete_operands and is_its):
            data.operands.append(Deletion(kind, resource, installed.shipped.get(resource.uid, Obj())))
        else:
            staying[why].append(resource)
    goes_with_it, is_asked = crd.name in installed.going_crds, options.delete_crds and crd.name in installed.own_crds
    if goes_with_it and installed.can_leave_crds and not is_asked:
        goes_with_it = not (staying or resources.gap or _is_needed_by_others(snapshot, data, crd.name))
    if goes_with_it or is_asked:
        _check_crd_is_free(snapshot, data, crd, peers, staying)
        (data.following if goes_with_it else data.crds).append(Deletion(CRD, crd))
    else:
        _keep(data, crd, resources.gap, staying)


def _is_needed_by_others(snapshot: Snapshot, data: Data, crd_name: str) -> bool:
    """Or may be, as far as we can see."""
    others = [data.peers, *(users_in(snapshot, engine) for engine in _other_engines(data.installed))]
    return any(users.of(crd_name) or not users.is_complete for users in others)


def _keep(data: Data, crd: Obj, gap: Gap | None, staying: Mapping[str, list[Obj]]) -> None:
    why = _UNCOUNTED if gap else _NOT_ITS_OWN if data.options.delete_crds else ""
    data.kept.append(Kept(f"CRD {crd.name}", why, crd.name))
    data.staying_crds.append(crd)
    by_reason = defaultdict(list)
    for why, resources in staying.items():
        for resource in resources:
            if not data.installed.is_collected(resource):
                by_reason[why if data.options.delete_operands else "your data"].append(resource)
    data.kept += (Kept(census(crd.name, items), why, resources=len(items)) for why, items in by_reason.items())
    if not data.installed.stays:
        unserved = [item for item in staying.get("", ()) if not data.installed.is_collected(item)]
        data.warnings += _finalizers_left(crd, unserved)


def _check_crd_is_free(
    snapshot: Snapshot, data: Data, crd: Obj, peers: list[CrdUser], staying: Mapping[str, list[Obj]]
) -> None:
    goes_with_it = crd.name in data.installed.going_crds and not data.installed.can_leave_crds
    if peer := next((peer for peer in peers if not peer.is_suspect), None):
        other, verb = peer.operator, "owns" if peer.owns else "requires"
        message = f"{other.name} in {other.namespace} also {verb} CRD {crd.name}, which would go"
        advice = "Remove that first." if goes_with_it else "Leave out --delete-crds."
        raise Refused(STILL_NEEDED.at(other, message, advice=advice))
    if not staying:
        if peers and not data.options.force:
            suspect = peers[0].operator
            message = f"{suspect.kind} {suspect.name} may control the resources of CRD {crd.name}, which would go"
            raise Refused(STILL_NEEDED.at(suspect, message, advice="If that doesn't need it, add --force."))
        return
    how = f"deleting CRD {crd.name} would also delete"
    if goes_with_it:
        how = f"{data.installed.engine.title} deletes CRD {crd.name} with the operator, and so"
    advice = "Add --delete-operands to have them saved and deleted first."
    if data.options.delete_operands:
        advice = f"They are yours to delete, because {min(staying)}."
    message = f"{how} {census(crd.name, itertools.chain(*staying.values()))}"
    fix = snapshot.origin.kubectl("get", crd.name, "-A")
    raise Refused(RESOURCES_REMAIN.at(crd, message, advice=f"{advice} To see them:", fix=fix))


def _resources_of(snapshot: Snapshot, crd: Obj, *, to_delete: bool) -> Listing:
    """A CRD's resources in every namespace: whole if they are `to_delete`, and else only to be counted."""
    found = snapshot.list(defined_kind(crd), metadata_only=not to_delete, with_managers=True)
    if crd.deleting and found.gap is Gap.NOT_SERVED:  # its last resource has gone
        return Listing()
    if to_delete and found.gap:
        message = f"the resources of {crd.name} cannot all be listed ({found.gap.value}), so none is deleted"
        fix = snapshot.origin.kubectl("get", crd.name, "-A")
        raise Refused(CANNOT_CHECK.at(Ref.to(crd), message, advice="This has to work first:", fix=fix))
    return found


def _finalizers_left(crd: Obj, kept: Iterable[Obj]) -> list[Finding]:
    """A warning for the resources that stay, and whose finalizers nobody will run."""
    held = [resource for resource in kept if operator_finalizers(resource)]
    if not held:
        return []
    names = listed(sorted({name for resource in held for name in operator_finalizers(resource)}))
    message = f"nobody will run the finalizer {names} of {census(crd.name, held)}, so deleting those will hang"
    return [FINALIZERS_LEFT.at(crd, message, advice="If they are to go too, add --delete-operands.")]


def _in_words(users: CrdUsers) -> str:
    return listed(dict.fromkeys(plural(gap.kind) for gap in users.unseen))


def _other_engines(installed: Installed) -> list[Records]:
    """Those that find operators as its own does have its peers."""
    own = installed.engine
    return [other for other in installed.engines if other is not own and not (other.infers and own.infers)]


def _check_other_engines(
    snapshot: Snapshot, installed: Installed, crds: Collection[str], *, force: bool
) -> list[Finding]:
    """Refuses to touch CRDs that another engine's operator owns or requires. `force` overrides only the latter."""
    findings = []
    for other in _other_engines(installed) if crds else ():
        found = users_in(snapshot, other)
        if not found.is_complete:
            message = f"the operators of {other.title} cannot be listed, and one of them may need its CRDs"
            advice = f"That takes a list of {_in_words(found)} in all namespaces."
            raise Refused(CANNOT_CHECK.at(Ref(found.unseen[0].kind, ""), message, advice=advice))
        for user in found.users:
            if shared := listed(sorted(user.crds.intersection(crds))):
                verb = "also owns" if user.owns else "requires"
                message = f"{user.operator.name} in {user.operator.namespace} {verb} {shared}, which would be affected"
                advice = "Remove that first." if user.owns else "Add --force, or remove that first."
                finding = STILL_NEEDED.at(user.operator, message, advice=advice)
                if user.owns or not force:
                    raise Refused(finding)
                findings.append(as_warning(finding))
    return findings


def as_installed(
    snapshot: Snapshot, found: Discovered, engines: Sequence[Records], own_crds: Collection[str] = ()
) -> Installed:
    """For an operator that is known by its workloads."""
    proof = proof_of_control(snapshot, found, own_crds)
    return Installed(
        operator=Ref.to(found),
        engine=next(engine for engine in engines if engine.name == ("helm" if found.is_release else "manifests")),
        engines=engines,
        controls=proof.controls,
        doubts=proof.doubts,
        peers=lambda: discovered_rivals(snapshot, found, proof),
        own_crds=own_crds,
        is_running=any(
            controller.number("status.readyReplicas") or controller.number("status.numberReady")
            for controller in found.controllers
        ),
    )


def in_order_of_removal(
    name: str, deletions: Sequence[Deletion], pods: Sequence[Deletion]
) -> tuple[list[Step], list[Step]]:
    """What goes before the CRDs, and what after.

    No webhook outlives its server, and a Pod keeps its permissions until it has given up its lease.
    """
    workloads = [gone for gone in deletions if gone.kind in WORKLOADS]
    stopped = RemovalChange(name=name, namespace="", engine="", deletions=[*workloads, *pods])
    wait = [Await(stopped, REMOVAL_GRACE, seconds=_SECONDS_TO_STOP, is_optional=True)] if workloads else []
    rest = [gone for gone in deletions if gone.kind not in (*REGISTRATIONS, *WORKLOADS)]
    rest.sort(key=lambda gone: gone.kind == NAMESPACE)
    return [Delete([gone for gone in deletions if gone.kind in REGISTRATIONS])], [
        Delete(workloads),
        *wait,
        Delete(rest),
    ]


def pods_below(snapshot: Snapshot, deletions: Sequence[Deletion]) -> list[Deletion]:
    workloads = (gone.object for gone in deletions if gone.kind in WORKLOADS)
    return [Deletion(POD, pod) for workload in workloads for pod in pods_of(snapshot, workload)]
