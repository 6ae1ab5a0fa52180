"""OLM turns a CRD's conversion off when its CSV goes, and the next write in another version drops fields. Pure."""

from __future__ import annotations

from collections.abc import Collection

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import converted_crds
from kubectl_plugins.model.effects import AtRisk, Effect, Unseen
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.removal import census


def unconverted(snapshot: Snapshot, csvs: list[Obj], going: Collection[str]) -> tuple[list[Effect], list[Finding]]:
    effects: list[Effect] = []
    warnings = []
    for name in sorted({name for csv in csvs for name in converted_crds(csv)}):
        crd = snapshot.list(CRD, name=name)
        kind = defined_kind(crd.first) if crd else CRD
        resources = snapshot.list(kind) if crd else crd
        if resources.gap and resources.gap is not Gap.NOT_SERVED:
            effects.append(Unseen(kind, "", resources.gap))
        if staying := [resource for resource in resources if resource.uid not in going]:
            effects += (AtRisk(kind, resource) for resource in staying)
            message = (
                f"OLM turns the conversion of CRD {name} off, so a write in another version can drop fields; "
                f"{census(name, staying)} will be saved"
            )
            advice = "Until it is installed again, write them only in the version that they are stored in."
            warnings.append(codes.CONVERSION_ENDS.at(crd.first, message, advice=advice))
    return effects, warnings
