"""Which of an operator's resources and CRDs an uninstall deletes. It is decided here, for every engine. Pure."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.consequences import REMADE, is_made_by_its_owner
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.api.volumes import holds_volume_data
from kubectl_plugins.health.resources.removal import REMOVAL_GRACE, RemovalChange
from kubectl_plugins.model.codes import (
    CANNOT_CHECK,
    FINALIZERS_LEFT,
    NOT_SAVED,
    OPERATOR_NOT_RUNNING,
    OTHERS_DEPEND,
    RESOURCES_REMAIN,
    STILL_NEEDED,
    Refused,
    as_warning,
)
from kubectl_plugins.model.plan import Await, Delete, Deletion, PlanAgain, RequireEmpty, Step
from kubectl_plugins.model.removal import Kept, UninstallOptions, census
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.consumers import consumers_of
from kubectl_plugins.ownership.controllers import CrdUser, CrdUsers
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.rivals import (
    discovered_rivals,
    operand_rivals,
    proof_of_control,
    users_in,
    why_not_its_alone,
)

_UNCOUNTED = "its resources could not be counted"


@dataclass(frozen=True, kw_only=True)
class Installed:
    """What an engine knows about the operator that is to go."""

    operator: Ref
    engine: str
    controls: Sequence[CrdUser]
    peers: Callable[[], CrdUsers]  # the other operators that are found in the same way. Asked only if data is at stake
    own_crds: Collection[str]  # they came with it
    doubts: Mapping[str, str] = field(default_factory=dict)  # the CRDs that it only seems to control, and why
    going_crds: Collection[str] = ()  # its engine deletes these with it
    shipped: Collection[Ref] = ()  # and these resources
    is_collected: Callable[[Obj], bool] = lambda resource: False  # it owns the resource, which the engine sees to
    is_running: bool = True
    stays: bool = False  # only its resources are removed
    has_delete_hook: bool = False  # which may delete anything


@dataclass
class Data:
    installed: Installed
    options: UninstallOptions
    operands: list[Deletion] = field(default_factory=list)
    crds: list[Deletion] = field(default_factory=list)  # those that we delete ourselves
    following: list[Deletion] = field(default_factory=list)  # the CRDs that go with it
    endangered: list[Deletion] = field(default_factory=list)
    resources: dict[Kind, Listing] = field(default_factory=dict)
    kept: list[Kept] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    @property
    def operand_steps(self) -> list[Step]:
        """They come first, while the operator can still run finalizers."""
        if not self.operands:
            return []
        operator, engine = self.installed.operator, self.installed.engine
        gone = RemovalChange(
            name=operator.name, namespace=self.options.namespace, engine=engine, deletions=self.operands
        )
        saved = Delete([operand for operand in self.operands if operand.is_data])
        children = Delete([operand for operand in self.operands if not operand.is_data], at_once=True)
        return [saved, children, Await(gone, REMOVAL_GRACE, self.options.seconds_for_operands), PlanAgain()]

    @property
    def crd_steps(self) -> list[Step]:
        return [RequireEmpty([defined_kind(crd.object) for crd in (*self.crds, *self.following)]), Delete(self.crds)]


def plan_data(snapshot: Snapshot, options: UninstallOptions, installed: Installed) -> Data:
    data = Data(installed, options)
    names = sorted(
        {*installed.own_crds, *installed.doubts, *(name for user in installed.controls for name in user.crds)}
    )
    at_stake = sorted(installed.going_crds)
    if options.delete_operands or options.delete_crds:
        at_stake = [name for name in names if name not in installed.doubts]
    peers = installed.peers() if at_stake else CrdUsers()
    if not peers.is_complete:
        unseen = listed(dict.fromkeys(plural(gap.kind) for gap in peers.unseen))
        message = f"the cluster's {unseen} cannot all be listed, and another operator may share its CRDs"
        raise Refused(CANNOT_CHECK.at(installed.operator, message, advice="Ask for permission to list them."))
    data.warnings += _check_other_engines(snapshot, installed.engine, at_stake, force=options.force)
    if at_stake and not engines(installed.engine)[0].infers:
        peers = CrdUsers([*peers.users, *operand_rivals(snapshot, at_stake)])
    for name in names:
        found = snapshot.list(CRD, name=name)
        if found.gap and name in at_stake:
            message = f"CRD {name} cannot be read, so we can't tell what is safe to delete"
            raise Refused(CANNOT_CHECK.at(Ref(CRD.name, name), message, advice="Ask for permission to list CRDs."))
        if found.gap:
            data.kept.append(Kept(f"CRD {name}", _UNCOUNTED, name))
            data.warnings += _unsaved_from_hook(installed, name, found.gap)
        elif found:
            _plan_crd(snapshot, data, found.first, peers.of(name), is_at_stake=name in at_stake)
    data.operands = _without_saving_children(data.operands, data)
    data.endangered = _without_saving_children(data.endangered, data)
    for other, evidence in consumers_of(snapshot, data.resources):
        message = f"{other.name} in {other.namespace} may break without it, at its next restart or later: {evidence}"
        data.warnings.append(OTHERS_DEPEND.at(other, message, advice="Remove or reconfigure that operator first."))
    if not installed.is_running and any(operator_finalizers(operand.object) for operand in data.operands):
        message = "the operator isn't running, so nothing may finish its resources' finalizers"
        data.warnings.append(OPERATOR_NOT_RUNNING.at(installed.operator, message))
    return data


def _plan_crd(snapshot: Snapshot, data: Data, crd: Obj, peers: list[CrdUser], *, is_at_stake: bool) -> None:
    installed, options, kind = data.installed, data.options, defined_kind(crd)
    has_shipped = any(shipped.kind == kind.name for shipped in installed.shipped)
    resources = custom_resources(snapshot, crd, to_delete=is_at_stake or has_shipped, whole=installed.has_delete_hook)
    own = CrdUsers(installed.controls).of(crd.name)
    if own:
        data.resources[kind] = resources
    staying: dict[str, list[Obj]] = defaultdict(list)  # by why they are not its alone, which may be nothing
    for resource in resources:
        why = installed.doubts.get(crd.name) or why_not_its_alone(resource, own, peers)
        if holds_volume_data(kind) and not options.delete_volumes:
            why = why or "they hold data, which goes only with --delete-volumes"
        if Ref.to(resource) in installed.shipped or (options.delete_operands and not why):
            data.operands.append(Deletion(kind, resource, is_data=True))
        else:
            staying[why].append(resource)
    goes_with_it = crd.name in installed.going_crds
    if goes_with_it or (options.delete_crds and crd.name in installed.own_crds):
        _check_crd_is_free(snapshot, data, crd, peers, staying)
        (data.following if goes_with_it else data.crds).append(Deletion(CRD, crd, is_data=True))
        return
    _keep(data, crd, resources.gap, staying)


def _keep(data: Data, crd: Obj, gap: Gap | None, staying: Mapping[str, list[Obj]]) -> None:
    installed = data.installed
    hook = "unless a delete hook takes it" if installed.has_delete_hook else ""
    data.kept.append(Kept(f"CRD {crd.name}", _UNCOUNTED if gap else hook, crd.name))
    if gap:
        data.warnings += _unsaved_from_hook(installed, crd.name, gap)
    elif installed.has_delete_hook:
        data.endangered.append(Deletion(CRD, crd, is_data=True))
        data.endangered += (Deletion(defined_kind(crd), item, True) for items in staying.values() for item in items)
    by_reason = defaultdict(list)
    for why, resources in staying.items():
        for resource in resources:
            if not installed.is_collected(resource):
                by_reason[why if data.options.delete_operands else "your data"].append(resource)
    for why, resources in by_reason.items():
        reason = f"{why}; saved, since a delete hook may take them" if hook else why
        data.kept.append(Kept(census(crd.name, resources), reason, resources=len(resources)))
    if not installed.stays:
        data.warnings += _finalizers_left(
            crd, [item for item in staying.get("", ()) if not installed.is_collected(item)]
        )


def _unsaved_from_hook(installed: Installed, crd_name: str, gap: Gap) -> list[Finding]:
    if not installed.has_delete_hook:
        return []
    message = f"the resources of {crd_name} cannot be listed ({gap.value}), so a delete hook may take them unsaved"
    if gap is not Gap.FORBIDDEN:
        raise Refused(CANNOT_CHECK.at(Ref(CRD.name, crd_name), message, advice="Try again."))
    return [NOT_SAVED.at(Ref(CRD.name, crd_name), message)]


def _without_saving_children(deletions: Sequence[Deletion], data: Data) -> list[Deletion]:
    """Restored without its owner, such a child would stand in the way of the one that its owner makes."""
    kinds, saved = {kind.name for kind in data.resources}, {deletion.object.uid for deletion in deletions}
    others = {resource.uid for listing in data.resources.values() for resource in listing} - saved

    def is_remade(deletion: Deletion) -> bool:
        owners = (owner for owner in deletion.object.parts("metadata.ownerReferences") if owner.get("controller"))
        is_owner_saved = any(owner.kind in kinds and owner.get("uid") not in others for owner in owners)
        return is_owner_saved and is_made_by_its_owner(deletion.object)

    return [replace(gone, is_data=False, note=REMADE) if is_remade(gone) else gone for gone in deletions]


def _check_crd_is_free(
    snapshot: Snapshot, data: Data, crd: Obj, peers: list[CrdUser], staying: Mapping[str, list[Obj]]
) -> None:
    goes_with_it = crd.name in data.installed.going_crds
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
        how = f"{engines(data.installed.engine)[0].title} deletes CRD {crd.name} with the operator, and so"
    advice = "Add --delete-operands to have them saved and deleted first."
    if data.options.delete_operands:
        advice = f"They are yours to delete, because {min(staying)}."
    message = f"{how} {census(crd.name, itertools.chain(*staying.values()))}"
    fix = snapshot.origin.kubectl("get", crd.name, "-A")
    raise Refused(RESOURCES_REMAIN.at(crd, message, advice=f"{advice} To see them:", fix=fix))


def custom_resources(snapshot: Snapshot, crd: Obj, *, to_delete: bool, whole: bool = False) -> Listing:
    """A CRD's resources in every namespace: whole if they are `to_delete`, and else only to be counted."""
    found = snapshot.list(defined_kind(crd), metadata_only=not (to_delete or whole), with_managers=True)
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


def _check_other_engines(snapshot: Snapshot, engine: str, crds: Collection[str], *, force: bool) -> list[Finding]:
    """Refuses to touch CRDs that another engine's operator owns or requires. `force` overrides only the latter."""
    findings, (own,) = [], engines(engine)
    for other in engines() if crds else ():
        if other is own or (other.infers and own.infers):  # those are its peers
            continue
        found = users_in(snapshot, other)
        if not found.is_complete:
            message = f"the operators of {other.title} cannot be listed, and one of them may need its CRDs"
            doubt = CANNOT_CHECK.at(Ref(found.unseen[0].kind, ""), message)
            if any(gap.reason == Gap.UNAVAILABLE for gap in found.unseen):
                raise Refused(replace(doubt, advice="Try again once the server has recovered."))
            findings.append(as_warning(doubt))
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


def as_installed(snapshot: Snapshot, found: Discovered, own_crds: Collection[str] = ()) -> Installed:
    """For an operator that is known by its workloads."""
    proof = proof_of_control(snapshot, found, own_crds)
    return Installed(
        operator=Ref.to(found),
        engine="helm" if found.is_release else "manifests",
        controls=proof.controls,
        doubts=proof.doubts,
        peers=lambda: discovered_rivals(snapshot, found, proof),
        own_crds=own_crds,
        is_running=any(
            controller.number("status.readyReplicas") or controller.number("status.numberReady")
            for controller in found.controllers
        ),
    )
