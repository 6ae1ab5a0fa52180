"""What else the deletion of a CSV takes away or harms. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, SECRET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.uninstall import custom_resources
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import converted_crds
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused, as_warning
from kubectl_plugins.model.plan import Deletion
from kubectl_plugins.model.removal import census
from kubectl_plugins.model.report import Finding, Ref


def owned_config(snapshot: Snapshot, csvs: list[Obj]) -> tuple[list[Deletion], list[Finding]]:
    """The bundle's ConfigMaps, which their users edit, and its Secrets, which are named and never saved."""
    uids, unseen = {csv.uid for csv in csvs}, []
    going: list[Deletion] = []
    for kind in (CONFIG_MAP, SECRET) if csvs else ():
        listing = snapshot.list(kind, csvs[0].namespace, metadata_only=True)
        owners = {item.name: {owner.get("uid") for owner in item.parts("metadata.ownerReferences")} for item in listing}
        owned = [item for item in listing if owners[item.name] and owners[item.name] <= uids]
        if kind == SECRET:
            going += (Deletion(kind, item) for item in owned)
            bodies = []
        else:
            bodies = [snapshot.list(kind, item.namespace, name=item.name) for item in owned]
            going += (Deletion(kind, body.first, is_data=True) for body in bodies if body)
        if gap := next(filter(None, (answer.gap for answer in (listing, *bodies))), None):
            finding = CANNOT_CHECK.at(
                Ref(kind.name, ""),
                f"{kind.name}s cannot be listed ({gap.value}), and those of its bundle go with it unsaved",
            )
            if gap is Gap.UNAVAILABLE and kind == CONFIG_MAP:
                raise Refused(replace(finding, advice="Try again once the server has recovered."))
            unseen.append(as_warning(finding))
    return going, unseen


def unconverted(snapshot: Snapshot, csvs: list[Obj], going: set[str], warnings: list[Finding]) -> list[Obj]:
    """OLM turns a CRD's conversion off when its CSV goes, and the next write in another version drops fields."""
    at_risk = []
    for name in sorted({name for csv in csvs for name in converted_crds(csv)}):
        crd = snapshot.list(CRD, name=name)
        resources = custom_resources(snapshot, crd.first, to_delete=False, whole=True) if crd else crd
        if Gap.UNAVAILABLE in (crd.gap, resources.gap):
            message = f"the resources of {name} cannot be listed, so they cannot be saved before its conversion ends"
            raise Refused(
                CANNOT_CHECK.at(Ref(CRD.name, name), message, advice="Try again once the server has recovered.")
            )
        staying = [resource for resource in resources if resource.uid not in going]
        at_risk += staying
        if staying or resources.gap:
            fate = (
                f"{census(name, staying)} will be saved"
                if staying
                else "its resources cannot be listed, and are not saved"
            )
            message = (
                f"OLM turns the conversion of CRD {name} off, so a write in another version can drop fields; {fate}"
            )
            advice = "Until it is installed again, write them only in the version that they are stored in."
            warnings.append(codes.CONVERSION_ENDS.at(Ref(CRD.name, name), message, advice=advice))
    return at_risk
