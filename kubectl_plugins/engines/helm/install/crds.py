"""What a chart would do to the cluster's CRDs, and the writes that Helm leaves out. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.crds import crd_differs, fields_of, spec_fields
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Create, Patch
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.api.uninstall import custom_resources
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import KEEP
from kubectl_plugins.health.codes import CRD_NOT_ESTABLISHED
from kubectl_plugins.model.codes import CANNOT_CHECK, RESOURCES_REMAIN, Refused
from kubectl_plugins.model.removal import census
from kubectl_plugins.model.report import Finding


def plan_crds(
    snapshot: Snapshot, crds: Sequence[Obj], *, is_upgrade: bool
) -> tuple[list[Create | Patch], list[Finding]]:
    """For those of crds/."""
    writes: list[Create | Patch] = []
    warnings = []
    for crd in crds:
        live = check_crd(snapshot, crd)
        if not live:
            writes.append(
                Create(CRD, {"metadata": crd.part("metadata"), "spec": crd.part("spec")}, "from the chart's crds/")
            )
        elif fields_of(crd) < fields_of(live) and not is_upgrade:
            message = f"CRD {crd.name} exists with more than the chart's has, so it is left as it is"
            warnings.append(codes.CRD_KEPT_NEWER.at(live, message))
        elif crd_differs(crd, live):
            writes.append(
                Patch(CRD, live, {"spec": spec_fields(crd, "versions", "names", "scope")}, "to the chart's crds/")
            )
    return writes, warnings


def check_crd(snapshot: Snapshot, crd: Obj) -> Obj:
    """Refuses a change that cannot work, and returns the live CRD."""
    found = snapshot.list(CRD, name=crd.name)
    if found.gap:
        raise Refused(
            CANNOT_CHECK.at(
                crd, f"CRD {crd.name} cannot be read ({found.gap.value})", advice="Ask for permission to list CRDs."
            )
        )
    if (live := found.first).deleting:
        advice = "It goes once its resources have, and would take the new install's with it. To see what holds it:"
        raise Refused(
            CRD_NOT_ESTABLISHED.at(
                live,
                f"CRD {crd.name} is being deleted",
                advice=advice,
                fix=snapshot.origin.kubectl("get", crd.name, "-A"),
            )
        )
    return live


def check_nothing_is_lost(snapshot: Snapshot, before: Sequence[Obj], after: Sequence[Obj]) -> None:
    """An upgrade deletes what its manifest no longer has, unless the live object says to keep it."""
    staying = {(each.kind, each.name) for each in after}
    for each in (
        each for each in before if (each.kind, each.name) not in staying and each.kind in (CRD.name, NAMESPACE.name)
    ):
        kind = CRD if each.kind == CRD.name else NAMESPACE
        live = must_list(snapshot, kind, None, "Kubernetes", name=each.name).first
        if not live or live.annotations.get(KEEP) == "keep":
            continue
        resources = custom_resources(snapshot, live, to_delete=True) if kind == CRD else None
        if resources is None or resources:
            lost = census(live.name, resources) if resources else "all that is in it"
            raise Refused(
                RESOURCES_REMAIN.at(
                    live,
                    f"this upgrade no longer has {kind.name} {live.name}, so Helm would delete it, and {lost}",
                    advice="Have Helm keep it, and run this again:",
                    fix=snapshot.origin.kubectl("annotate", kind.resource, live.name, f"{KEEP}=keep"),
                )
            )
