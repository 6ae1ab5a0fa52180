"""What goes with a ClusterExtension: all that it installed, its CRDs and so their resources too. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.olm_v1.api import EXTENSION, NAME, answering_to, as_owner_of, is_owned_by, owned_by
from kubectl_plugins.model.codes import (
    CANNOT_CHECK,
    Refused,
)
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.plan import Delete, Kept
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import CrdUsers
from kubectl_plugins.safety.operands import Installed, plan_data, pods_below
from kubectl_plugins.support.errors import Error


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal | None:
    found = answering_to(snapshot, options.name, options.namespace)
    if len(found) > 1:
        names = listed(extension.name for extension in found)
        raise Error(f'{len(found)} ClusterExtensions install "{options.name}": {names}', fix="Name one of those.")
    return _removal(snapshot, options, found[0]) if found else None


def _removal(snapshot: Snapshot, options: UninstallOptions, extension: Obj) -> Removal:
    crds, deployments = _crds_of(snapshot, extension), owned_by(snapshot, extension, DEPLOYMENT)
    names = [crd.name for crd in crds]
    installed = Installed(
        operator=Ref.to(extension),
        engine=engines(NAME)[0],
        engines=engines(),
        controls=[as_owner_of(extension, crds)],
        peers=CrdUsers,  # OLM v1 lets no two extensions own a CRD
        own_crds=names,
        going_crds=names,
        is_running=not deployments.seen or any(item.number("status.availableReplicas") for item in deployments),
    )
    data = plan_data(snapshot, options, installed)
    # It is the garbage collector that deletes them, so one that has lost its owner would stay.
    orphans = [crd for crd in data.following if not crd.object.owner_uids]
    collected = [crd for crd in data.following if crd.object.owner_uids]
    kept = [Kept(f"CRD {crd.object.name}", "nothing owns it") for crd in orphans if not options.delete_crds]
    last = Delete([*(orphans if options.delete_crds else ()), Deletion(EXTENSION, extension)])
    if account := extension.text("spec.serviceAccount.name"):
        kept.append(Kept(f"ServiceAccount {account}", "it was installed with it"))
    running = [Deletion(DEPLOYMENT, deployment) for deployment in deployments]
    running += pods_below(snapshot, running)
    return Removal(
        name=extension.name,
        namespace=options.namespace,
        engine=NAME,
        steps=data.around([], [last], running),
        effects=[*collected, *running],
        is_to_stay=data.is_to_stay,
        kept=tuple(kept),
        warnings=tuple(filter(None, [*data.warnings, managed_elsewhere(extension)])),
    )


def _crds_of(snapshot: Snapshot, extension: Obj) -> list[Obj]:
    every = snapshot.list(CRD, metadata_only=True)
    found = [snapshot.list(CRD, name=crd.name) for crd in every if is_owned_by(crd, extension)]
    if not all(listing.seen for listing in (every, *found)):
        raise Refused(CANNOT_CHECK.at(extension, "its CRDs cannot be read, so we can't tell what would go with it"))
    return [listing.first for listing in found if listing]
