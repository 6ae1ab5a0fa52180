"""What a chart would do to the cluster's CRDs, and the writes that Helm leaves out. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubectl_plugins.cluster.crds import converts_by_webhook, crd_differs, fields_of, spec_fields
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.record import ReadHistory
from kubectl_plugins.health.codes import CRD_NOT_ESTABLISHED
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.ownership.marks import release_of
from kubectl_plugins.support.versions import is_newer

_WRITTEN_FROM = "kubectl-op/chart"  # on a CRD: the name and version of the chart that we last wrote it from


class ChartCrds(NamedTuple):
    """Those of a chart's crds/, and the release that they are for."""

    crds: Sequence[Obj]
    chart: str
    version: str
    release: Ref


@dataclass
class CrdChanges:
    writes: list[Create | Patch] = field(default_factory=list)
    results: list[Obj] = field(default_factory=list)  # each CRD as it will be written
    warnings: list[Finding] = field(default_factory=list)


def plan_crds(snapshot: Snapshot, wanted: ChartCrds, *, force: bool) -> CrdChanges:
    changes, mark = CrdChanges(), {"annotations": {_WRITTEN_FROM: f"{wanted.chart} {wanted.version}"}}
    for crd in wanted.crds:
        live = check_crd(snapshot, crd)
        if not live:
            body = {"metadata": apply_merge_patch(crd.part("metadata"), mark), "spec": crd.part("spec")}
            changes.writes.append(Create(CRD, body, "from the chart's crds/"))
            changes.results.append(crd)
        elif not crd_differs(crd, live):
            continue
        elif force or _is_older(snapshot, live, crd, wanted):
            patch = {"metadata": mark, "spec": _spec_to_write(crd, live)}
            changes.writes.append(Patch(CRD, live, patch, "to the chart's crds/"))
            changes.results.append(Obj(apply_merge_patch(live, patch)))
        else:
            message = f"CRD {crd.name} differs from the chart's, and may be a newer one, so it is left as it is"
            changes.warnings.append(codes.CRD_KEPT_NEWER.at(live, message, advice="To replace it, add --force."))
    return changes


def _spec_to_write(crd: Obj, live: Obj) -> dict[str, Any]:
    """A webhook that the live one has already was pointed at its Service by its operator, which crds/ cannot do."""
    spec = spec_fields(crd, "versions", "names", "scope")
    if converts_by_webhook(crd) and not converts_by_webhook(live):
        spec["conversion"] = crd.part("spec.conversion")
        if crd.text("spec.conversion.webhook.clientConfig.caBundle") == "Cg==":  # a placeholder that servers refuse
            return dict(apply_merge_patch(spec, {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}))
    return spec


def _is_older(snapshot: Snapshot, live: Obj, crd: Obj, wanted: ChartCrds) -> bool:
    """A CRD has no version of its own, and other releases may share it. So this takes evidence."""
    chart, _, version = live.annotations.get(_WRITTEN_FROM, "").partition(" ")
    if chart == wanted.chart and is_newer(version, wanted.version):
        return False
    if fields_of(live) < fields_of(crd):
        return True
    history = snapshot.probe(ReadHistory(namespace=wanted.release.namespace, release=wanted.release.name))
    sources = [
        record.text("chart.version")
        for record in history
        for earlier in record.parts("crds")
        if earlier.name == live.name and not crd_differs(earlier, live)
    ]
    if not sources and release_of(live) == (wanted.release.namespace, wanted.release.name):  # it was a template
        sources = [
            record.text("chart.version")
            for record in history
            if any((item.kind, item.name) == (CRD.name, live.name) for item in record.parts("objects"))
        ]
    if sources:
        return not all(is_newer(source, wanted.version) for source in sources)
    # A record lacks the CRDs of subcharts. Our mark stands in, unless someone has added to the CRD since.
    return chart == wanted.chart and is_newer(wanted.version, version) and not fields_of(crd) < fields_of(live)


def check_crd(snapshot: Snapshot, crd: Obj) -> Obj:
    """Refuses a change that cannot work, and returns the live CRD."""
    found = snapshot.list(CRD, name=crd.name)
    if found.gap not in (None, Gap.NOT_FETCHED):  # or else each would take a round of its own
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
