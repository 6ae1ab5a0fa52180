"""What approving an InstallPlan would change, and what would make it fail. Pure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kubectl_plugins.cluster.crds import guessed_plural, is_built_in, served_versions
from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SUPPORTING_KINDS,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import Discover, ReadVersion
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.bundle import objects_of, planned_objects
from kubectl_plugins.engines.olm.api.installplan import csvs_in
from kubectl_plugins.engines.olm.api.kinds import CSV, NAME, OPERATOR_CONDITION, OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, describe_targets, modes_lacking, status_targets
from kubectl_plugins.engines.olm.api.subscription import Install
from kubectl_plugins.engines.olm.effects import plan_effects
from kubectl_plugins.engines.olm.status.remedies import provider_of
from kubectl_plugins.health.codes import MISSING_API
from kubectl_plugins.model.codes import CANNOT_PREVIEW
from kubectl_plugins.model.diff import Diff, Difference, Fate
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import NO_COMMAND
from kubectl_plugins.support.versions import is_newer
from kubectl_plugins.upgrades.crds import preview_crd
from kubectl_plugins.upgrades.objects import object_difference, preview_objects
from kubectl_plugins.upgrades.preview import Preview, compare

# OLM creates these in the version that it knows, whichever the bundle names.
_TYPED = {kind.name for kind in (*SUPPORTING_KINDS, SECRET, CONFIG_MAP, CSV, SUBSCRIPTION)}
_RBAC = {kind.name: kind for kind in (ROLE, ROLE_BINDING, CLUSTER_ROLE, CLUSTER_ROLE_BINDING)}


def diff_plan(snapshot: Snapshot, install: Install, *more: Finding | None) -> Diff:
    """Of the plan that brings its next version."""
    preview = Preview(snapshot, install.package, install.namespace, NAME)
    plan = install.upcoming_plan
    bundles = {name: planned_objects(preview.snapshot, plan, name) for name in csvs_in(plan)}
    crds = [manifest for objects in bundles.values() for manifest in objects if manifest.kind == CRD.name]
    effects = list(plan_effects(snapshot, install, plan))
    for name, objects in bundles.items():
        advice = "OLM unpacks a bundle into a ConfigMap in its catalog's namespace. Ask for permission to get those."
        if preview.sees(objects, plan, f"the bundle of {name}", advice if objects.gap is Gap.FORBIDDEN else ""):
            _preview_bundle(preview, install, name, list(objects), crds)
    preview.found(*more)
    diff = preview.diff(install.version_of(install.installed), install.version_of(install.upcoming) or install.upcoming)
    return replace(diff, plan=Plan(steps=(), effects=effects, label=f"{install.package}-{install.namespace}"))


def _preview_bundle(preview: Preview, install: Install, name: str, objects: list[Obj], crds: list[Obj]) -> None:
    subscription = install.subscription_for(name)
    old = install.csvs.named(subscription.text("status.installedCSV"))
    if not (new := next((manifest for manifest in objects if manifest.kind == CSV.name), None)):
        preview.found(CANNOT_PREVIEW.at(install.upcoming_plan, f"the plan has no manifests for {name} yet"))
        return
    if name != install.upcoming:
        versions = " → ".join(csv.text("spec.version") for csv in (old, new) if csv)
        package = subscription.text("spec.name") or name
        preview.differences.append(Difference("operator", "changed" if old else "added", package, versions))
    groups = preview.snapshot.list(OPERATOR_GROUP, install.namespace)
    targets = status_targets(groups.first)
    before, after = (list(objects_of(csv, is_global=targets == GLOBAL)) for csv in (old, new))
    preview_objects(preview, [*before, *(_live_rbac(preview, objects) if old else ())], [*after, *objects])
    if old:
        preview.differences += _deployment_differences(before, after)
    preview.differences += compare("image", _related_images(old), _related_images(new))
    for manifest in objects:
        if (manifest.kind, manifest.text("apiVersion")) == (CRD.name, CRD.api_version):
            preview_crd(preview, manifest, owner=subscription.text("spec.name") if old else "", is_validated=True)
    preview.found(
        *_unserved(preview, new, objects, crds), _too_old(preview, new), (old and _deferred(preview, old)) or None
    )
    if len(groups) == 1 and (lacking := modes_lacking(new.part("spec"), targets, install.namespace)):
        message = f"{name} doesn't support {listed(lacking)}, and its group targets {describe_targets(targets)}"
        preview.found(codes.UNSUPPORTED_MODE.at(groups.first, message, advice="Change the group's targets first."))


def _deployment_differences(before: list[Obj], after: list[Obj]) -> Iterator[Difference]:
    old, new = ({item.name: item for item in items if item.kind == DEPLOYMENT.name} for items in (before, after))
    for name, deployment in new.items():
        if deployment != old.get(name):
            yield object_difference(old.get(name, Obj()), deployment)
    for name in old:
        if name not in new:
            yield Difference("object", "removed", f"{DEPLOYMENT.name} {name}", effect=Fate.DELETED)


def _live_rbac(preview: Preview, objects: list[Obj]) -> Iterator[Obj]:
    """The installed version's bundle may be gone, so the roles that come as files are compared with live ones."""
    for manifest in objects:
        if manifest.kind not in _RBAC or "olm.owner" in manifest.labels:
            continue
        live = preview.snapshot.list(_RBAC[manifest.kind], preview.subject.namespace, name=manifest.name)
        if preview.sees(live, manifest, f"the cluster's {manifest.kind}s"):
            yield from live


def _related_images(csv: Obj) -> dict[str, str]:
    own = {
        container.text("image")
        for manifest in objects_of(csv, is_global=False)
        for container in manifest.parts("spec.template.spec.containers")
    }
    related = (image for image in csv.parts("spec.relatedImages") if image.text("image") not in own)
    return {image.text("name") or image.text("image"): image.text("image") for image in related}


def _unserved(preview: Preview, csv: Obj, objects: list[Obj], crds: list[Obj]) -> Iterator[Finding]:
    needed = {(manifest.text("apiVersion"), manifest.kind) for manifest in objects if manifest.kind not in _TYPED}
    needed |= {
        (f"{native.text('group')}/{native.text('version')}".lstrip("/"), native.kind)
        for native in csv.parts("spec.nativeAPIs")
    }
    needed -= {
        (f"{bundled_crd.text('spec.group')}/{version}", bundled_crd.text("spec.names.kind"))
        for bundled_crd in crds
        for version in served_versions(bundled_crd)
    }
    for api, kind in sorted(needed - {(CRD.api_version, CRD.name)}):
        served, group = preview.snapshot.probe(Discover(api=api)), api.rpartition("/")[0]
        if not preview.sees(served, csv, f"the API {api}") or any(
            resource.kind == kind for resource in served.first.parts("resources")
        ):
            continue
        advice, fix = "Stay on this version, or choose one that is made for this Kubernetes.", NO_COMMAND
        if not is_built_in(group):
            package, fix = provider_of(preview.snapshot, preview.subject.namespace, group, kind)
            crd = f"{guessed_plural(kind)}.{group}"
            advice = f"Install package {package} first, which provides it:" if package else f"Install CRD {crd} first."
        message = f"{csv.name} needs {kind} ({api}), which this cluster doesn't serve"
        yield MISSING_API.at(csv, message, advice=advice, fix=fix)


def _too_old(preview: Preview, csv: Obj) -> Finding | None:
    if not (least := csv.text("spec.minKubeVersion")):
        return None
    found = preview.snapshot.probe(ReadVersion())
    version = found.first.text("gitVersion").partition("-")[0]
    if not (preview.sees(found, csv, "the server's version") and is_newer(least, version)):
        return None
    message = f"{csv.name} needs Kubernetes {least}, and this cluster has {version}"
    return codes.KUBERNETES_TOO_OLD.at(csv, message, advice="Upgrade Kubernetes first.")


def _deferred(preview: Preview, installed: Obj) -> Finding | None:
    found = preview.snapshot.list(OPERATOR_CONDITION, installed.namespace, name=installed.name)
    if found.gap is Gap.NOT_SERVED or not preview.sees(found, installed, f"OperatorCondition {installed.name}"):
        return None
    override = Obj(status={"conditions": found.first.parts("spec.overrides")}).condition("Upgradeable")
    own = found.first.condition("Upgradeable")
    is_stale = own.number("observedGeneration") != found.first.number("metadata.generation")
    if not (override.get("status") != "True" if override else own and (is_stale or own.get("status") == "False")):
        return None
    return codes.NOT_UPGRADEABLE.at(
        found.first,
        f"{installed.name} says that it can't be upgraded now",
        evidence=(override or own).text("message"),
        advice="Wait until it allows that. To see its conditions:",
        fix=preview.origin.kubectl(
            "describe", OPERATOR_CONDITION.resource, installed.name, namespace=installed.namespace
        ),
    )
