"""What a changed HelmRelease would do, with the chart and the values that Flux would use."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import crd_differs
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE
from kubectl_plugins.cluster.helm_records import decode_release
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, SECRET
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.install import is_location
from kubectl_plugins.engines.helm.api import NAME, history, upgraded_from
from kubectl_plugins.engines.helm.applied import applied_at_risk
from kubectl_plugins.engines.helm.codes import CRD_OUTDATED, RELEASE_REPLACED
from kubectl_plugins.engines.helm.effects import dropped, of_hooks, uninstalled_by_flux, updated
from kubectl_plugins.engines.helm.install.chart import fetch_chart, offline_flags
from kubectl_plugins.engines.helm.install.diff import diff_release
from kubectl_plugins.engines.helm.install.options import HelmOptions
from kubectl_plugins.engines.helm.install.subcharts import objects_of_crds_folders
from kubectl_plugins.engines.helm.install.values import Values, values_from
from kubectl_plugins.engines.helm.program import Program
from kubectl_plugins.engines.helm.record import as_hook, objects_in
from kubectl_plugins.engines.helm.updates import ReleaseObjects
from kubectl_plugins.model.codes import CANNOT_PREVIEW, as_warning
from kubectl_plugins.model.diff import Diff, FieldChange
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.ownership.gitops import is_for_this_cluster, release_name, source_of, storage_namespace
from kubectl_plugins.ownership.marks import is_hook
from kubectl_plugins.support.errors import Cancelled, Error
from kubectl_plugins.support.files import decode
from kubectl_plugins.support.masking import without_values
from kubectl_plugins.upgrades.preview import Preview

_ONLY_FOR_FLUX = ("spec.postRenderers", "spec.chart.spec.valuesFiles", "spec.upgrade.preserveValues")


def diff_helm_release(cluster: Cluster, live: Obj, wanted: Obj, given: dict[Ref, Obj]) -> Diff:
    """A source, ConfigMap or Secret that is `given` counts in place of the live one."""
    try:
        diff = _diff(cluster, live, wanted, given)
    except Cancelled:
        raise
    except Error as error:
        diff = _without_preview(cluster, wanted, error.message)
    if live and _target(live) != _target(wanted):
        return _uninstalling_first(cluster, diff, live)
    return diff


def _without_preview(
    cluster: Cluster, wanted: Obj, why: str, likely: Sequence[Obj] = (), crds: Sequence[Obj] = ()
) -> Diff:
    """The `likely` objects are the chart's, before Flux has changed them. It applies the `crds` as they are."""
    release, message = release_name(wanted), f"what HelmRelease {wanted.name} would install cannot be seen from here"
    finding = CANNOT_PREVIEW.at(wanted, message, evidence=why)
    diff = Diff(cluster.origin.context, release.name, release.namespace, NAME, State.UNKNOWN, findings=(finding,))
    known = ReleaseObjects((), crds, release.namespace, is_server_side=False)
    effects = gather(cluster, lambda seen: [*updated(seen, release, known), *applied_at_risk(seen, wanted, likely)])
    return replace(diff, plan=Plan(steps=(), effects=effects))


def _target(helm_release: Obj) -> tuple[object, ...]:
    """If any of these changes, Flux uninstalls the release and installs another."""
    asked = Obj(helm_release, status={})
    return release_name(asked), storage_namespace(asked), asked.text("spec.chart.spec.chart").rpartition("/")[2]


def _uninstalling_first(cluster: Cluster, diff: Diff, live: Obj) -> Diff:
    message = (
        f"Flux first uninstalls release {release_name(live).name}, since its name, a namespace or its chart changes"
    )
    effects = gather(cluster, lambda snapshot: uninstalled_by_flux(snapshot, live))
    effects += diff.plan.effects if diff.plan else ()
    findings = (RELEASE_REPLACED.at(live, message), *diff.findings)
    return replace(diff, findings=findings, is_pending=True, plan=Plan(steps=(), effects=effects))


def _diff(cluster: Cluster, live: Obj, wanted: Obj, given: dict[Ref, Obj]) -> Diff:
    release = release_name(wanted)
    if not is_for_this_cluster(wanted):
        raise Error("it has a kubeConfig, which only Flux can use")
    options = _chart_options(cluster, wanted, given, release.namespace)
    values, secret = _values(cluster, wanted, given)
    helm = Program(cluster, release.namespace, values.private)
    chart = fetch_chart(helm, options, options.version)
    stored = _stored(cluster, storage_namespace(wanted), release.name)
    helm.hide(stored.part("config"))
    flags = [*offline_flags(cluster, is_upgrade=bool(stored), with_hooks=True), *values.flags]
    rendered = Obj(
        manifest=helm.run("template", release.name, chart.argument, *flags, files={**chart.files, **values.files})
    )
    old, coming = (_without_flux_labels(objects_in(item.text("manifest"), "the chart")) for item in (stored, rendered))
    new = [item for item in coming if not is_hook(item)]
    folders = objects_of_crds_folders(helm, chart, values, cluster.request("GET", "/version").text("gitVersion"))
    first_crds = list({item.name: item for item in folders if item.kind == CRD.name}.values())
    action = "upgrade" if stored else "install"
    replaces_crds = wanted.text(f"spec.{action}.crds") == "CreateReplace"
    if any(map(wanted.at, _ONLY_FOR_FLUX)):
        why = "only Flux can apply postRenderers, valuesFiles and preserveValues"
        return _without_preview(cluster, wanted, why, coming, first_crds if replaces_crds else ())
    hooks = [] if wanted.at(f"spec.{action}.disableHooks") else [as_hook(item) for item in coming if is_hook(item)]

    def judge(snapshot: Snapshot) -> Diff:
        preview = Preview(snapshot, release.name, release.namespace, NAME)
        if stored and not replaces_crds:
            preview.found(*_crds_left_behind(snapshot, first_crds))
        versions = stored.text("chart.metadata.version"), chart.version
        live_crds = snapshot.list(CRD, metadata_only=True) if first_crds else Listing()
        crds = [crd for crd in first_crds if replaces_crds or not (stored or live_crds.named(crd.name))]
        manifests = ReleaseObjects(old, [*new, *crds], release.namespace, is_server_side=False)
        effects = [
            *dropped(snapshot, release, manifests),
            *updated(snapshot, release, manifests),
            *of_hooks(snapshot, release, stored, Obj(hooks=hooks), action),
            *applied_at_risk(snapshot, wanted, coming),
        ]
        return replace(diff_release(preview, versions, old, new, crds), plan=Plan(steps=(), effects=effects))

    diff = _masked(gather(cluster, judge), [secret, stored.part("config") if secret else {}])
    is_another_chart = stored.text("chart.metadata.name") not in ("", chart.name)
    return (
        _uninstalling_first(cluster, diff, live)
        if live and is_another_chart and _target(live) == _target(wanted)
        else diff
    )


def _without_flux_labels(objects: Sequence[Obj]) -> list[Obj]:
    """Flux adds them after Helm has rendered the chart, so only the stored objects have them."""
    added = {f"{HELM_RELEASE.group}/{key}": None for key in ("name", "namespace")}
    return [Obj(apply_merge_patch(item, {"metadata": {"labels": added}})) for item in objects]


def _crds_left_behind(snapshot: Snapshot, crds: Sequence[Obj]) -> Iterator[Finding]:
    for crd in crds:
        live = snapshot.list(CRD, name=crd.name).first
        if live and crd_differs(crd, live):
            message = f"CRD {crd.name} differs from the chart's crds/, which Flux will not apply"
            yield as_warning(CRD_OUTDATED.at(live, message, advice="Set spec.upgrade.crds: CreateReplace."))


def _chart_options(cluster: Cluster, wanted: Obj, given: dict[Ref, Obj], namespace: str) -> HelmOptions:
    found = gather(cluster, lambda snapshot: source_of(snapshot, wanted))
    if not (source := found and (given.get(found.ref) or found.object)):
        raise Error("its source cannot be read")
    url, name = source.text("spec.url").rstrip("/"), wanted.text("spec.chart.spec.chart")
    if not url.startswith(("oci://", "http://", "https://")) or source.kind not in ("HelmRepository", "OCIRepository"):
        raise Error(f"its chart is in a {source.kind}, and we can fetch only from a chart repository or a registry")
    if source.kind == "OCIRepository":
        digest, version = source.text("spec.ref.digest"), source.text("spec.ref.semver") or source.text("spec.ref.tag")
        return HelmOptions(
            package=f"{url}@{digest}" if digest else url,
            namespace=namespace,
            version=None if digest else version or None,
        )
    version = wanted.text("spec.chart.spec.version") or "*"
    if url.startswith("oci://"):
        return HelmOptions(package=f"{url}/{name}", namespace=namespace, version=version)
    if is_location(name):
        raise Error(f'"{name}" cannot be the name of a chart')
    return HelmOptions(package=name, repo=url, namespace=namespace, version=version)


def _values(cluster: Cluster, wanted: Obj, given: dict[Ref, Obj]) -> tuple[Values, list[str]]:
    """With those that come from Secrets. A targetPath overrides even the inline values, except at their top level."""
    texts, settings, secret = [], [], []
    for reference in wanted.parts("spec.valuesFrom"):
        kind, name = SECRET if reference.kind == SECRET.name else CONFIG_MAP, reference.text("name")
        ref = Ref(kind.name, name, wanted.namespace)
        holder = given[ref] if ref in given else cluster.get(kind, name, wanted.namespace)
        text = _text_in(holder, reference.text("valuesKey") or "values.yaml")
        if text is None and reference.get("optional") is not True:
            raise Error(f"the values in {kind.name} {name} cannot be found")
        path, label = reference.text("targetPath"), f"{kind.name} {name}"
        if text is not None and path:
            settings += [] if path in wanted.part("spec.values") else [f"{path}={text}"]
        elif text is not None:
            texts.append((label, text))
        if text is not None and kind == SECRET:
            secret += [text] if path else values_from([(label, text)], ()).private
    return values_from([*texts, ("spec.values", json.dumps(wanted.part("spec.values")))], settings, secret), secret


def _text_in(holder: Obj, key: str) -> str | None:
    if holder.kind == SECRET.name and key in holder.table("data"):
        return decode(base64.b64decode(holder.table("data")[key]), f"Secret {holder.name}")
    return (holder.table("data") | holder.table("stringData")).get(key)


def _stored(cluster: Cluster, namespace: str, name: str) -> Obj:
    found = gather(cluster, lambda snapshot: history(snapshot, namespace, name))
    if found.gap:
        raise Error(f"the Secrets of {namespace}, where Flux keeps the release, cannot be listed ({found.gap.value})")
    revision = upgraded_from(found, name)
    return decode_release(cluster.get(SECRET, revision.name, namespace).text("data.release")) if revision else Obj()


def _masked(diff: Diff, secret: Any) -> Diff:
    """The release's record doesn't say which of its old values came from a Secret, so all of those count."""

    mask = partial(without_values, values=secret)
    differences = (
        replace(
            difference,
            fields=[FieldChange(field.path, mask(field.old), mask(field.new)) for field in difference.fields],
        )
        for difference in diff.differences
    )
    return replace(diff, differences=tuple(differences))
