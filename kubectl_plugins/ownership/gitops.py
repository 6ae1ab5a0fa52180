"""Up: the HelmRelease, Kustomization or Application that manages an object, and whatever stands above that. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from kubectl_plugins.cluster.gitops_kinds import (
    APPLICATION,
    APPLICATION_SET,
    FLUX_OPERATORS_SWITCH,
    HELM_RELEASE,
    KUSTOMIZATION,
    LABEL_PREFIXES,
    OF_FLUX_OPERATOR,
    SOURCES,
    versions_of,
)
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.marks import release_of

_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_THIS_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")
_LONGEST_CHAIN = 6


class Undo(IntEnum):
    """Whether an owner takes back a change that is made in the cluster."""

    PERHAPS = 0  # there is only a mark
    LATER = 1  # at its next upgrade or sync, or once it is resumed
    SOON = 2


@dataclass(frozen=True)
class Owner:
    kind: Kind
    ref: Ref
    object: Obj = field(default_factory=Obj, repr=False)  # empty if it can't be found here
    is_confirmed: bool = False  # its own inventory or status names the object below it
    gap: Gap | None = None

    @property
    def title(self) -> str:
        return f"{self.kind.name} {'/'.join(filter(None, [self.ref.namespace, self.ref.name]))}"

    @property
    def tool(self) -> str:
        return "Argo CD" if self.kind.group == APPLICATION.group else "Flux"

    @property
    def is_suspended(self) -> bool:
        is_disabled = self.object.annotations.get(FLUX_OPERATORS_SWITCH, "").lower() == "disabled"
        return is_disabled or self.object.at("spec.suspend") is True

    @property
    def syncs_by_itself(self) -> bool:
        automated = self.object.at("spec.syncPolicy.automated")
        return isinstance(automated, dict) and automated.get("enabled") is not False

    def undoes(self, item: Obj, *, by_helm: bool = False) -> Undo:
        """A HelmRelease may overlook an edit, but never a release that `helm` has changed."""
        if not self.is_confirmed:
            return Undo.PERHAPS
        marks = item.labels | item.annotations
        if self.kind == APPLICATION:
            is_active = self.syncs_by_itself and self.object.at("spec.syncPolicy.automated.selfHeal") is True
        elif self.kind == KUSTOMIZATION:
            is_spared = marks.get(f"{KUSTOMIZATION.group}/ssa", "").lower() in ("ignore", "ifnotpresent")
            is_active = not is_spared and marks.get(f"{KUSTOMIZATION.group}/reconcile") != "disabled"
        elif self.kind in OF_FLUX_OPERATOR:
            is_active = marks.get(FLUX_OPERATORS_SWITCH, "").lower() != "disabled"
        else:
            is_watched = marks.get(f"{HELM_RELEASE.group}/driftDetection") != "disabled"
            is_active = by_helm or (is_watched and self.object.text("spec.driftDetection.mode") == "enabled")
        return Undo.SOON if is_active and not self.is_suspended else Undo.LATER

    def ignores(self, item: Obj, field: str) -> bool:
        """Whether it is told to leave that field of that object out when it compares. `field` is a JSON pointer."""
        group, ref = _identity(item)
        identity = {"group": group, "kind": ref.kind, "name": ref.name, "namespace": ref.namespace}
        places = ("spec.ignoreDifferences", "spec.driftDetection.ignore", "spec.ignore")
        for rule in (rule for place in places for rule in self.object.parts(place)):
            target = rule if self.kind == APPLICATION else rule.part("target")
            paths = [*rule.texts("paths"), *rule.texts("jsonPointers")]
            paths += (path.replace(".", "/") for path in rule.texts("jqPathExpressions"))
            is_meant = all(target.text(key) in ("", "*", value) for key, value in identity.items())
            is_meant = is_meant and not any(key.endswith("Selector") for key in target)
            if is_meant and any(f"{field}/".startswith(f"{path}/") for path in paths):
                return True
        return False

    @property
    def keeps_what_it_ignores(self) -> bool:
        """Also when it applies something else."""
        options = self.object.texts("spec.syncPolicy.syncOptions")
        return self.kind == KUSTOMIZATION or "RespectIgnoreDifferences=true" in options


def owners_of(snapshot: Snapshot, item: Obj) -> list[Owner]:
    """The nearest first. An object with no mark takes no request."""
    chain: list[Owner] = []
    while len(chain) < _LONGEST_CHAIN and (owner := owner_of(snapshot, item)):
        if owner.ref in (Ref.to(item), *(earlier.ref for earlier in chain)):  # Flux's root manages itself
            break
        chain.append(owner)
        item = owner.object
    return chain


def first_owned(snapshot: Snapshot, items: Iterable[Obj]) -> tuple[Obj, list[Owner]]:
    chains = ((item, owners_of(snapshot, item)) for item in items)
    return next((found for found in chains if found[1]), (Obj(), []))


def owner_of(snapshot: Snapshot, item: Obj) -> Owner | None:
    labels = item.labels
    for kind, prefix in LABEL_PREFIXES.items():
        if name := labels.get(f"{prefix}/name"):
            ref = Ref(kind.name, name, labels.get(f"{prefix}/namespace", ""))
            found = read(snapshot, kind, ref)
            return Owner(kind, ref, found.first, _flux_has(found.first, item), found.gap)
    for reference in item.parts("metadata.ownerReferences"):
        if (reference.text("apiVersion"), reference.kind) == APPLICATION_SET[:2]:
            ref = Ref(reference.kind, reference.text("name"), item.namespace)
            found = read(snapshot, APPLICATION_SET, ref)
            return Owner(APPLICATION_SET, ref, found.first, found.first.uid == reference.get("uid"), found.gap)
    return _application_of(snapshot, item)


def read(snapshot: Snapshot, kind: Kind, ref: Ref) -> Listing:
    for version in versions_of(kind):
        found = snapshot.list(version, ref.namespace, name=ref.name)
        if found.gap is not Gap.NOT_SERVED:
            break
    return found


def source_of(snapshot: Snapshot, owner: Obj) -> Owner | None:
    """Of a HelmRelease, a Kustomization or a HelmChart."""
    reference = _source_reference(owner)
    return referred_to(snapshot, kind, reference, owner) if (kind := SOURCES.get(reference.kind)) else None


def _source_reference(owner: Obj) -> Obj:
    references = (owner.part(path) for path in ("spec.chartRef", "spec.chart.spec.sourceRef", "spec.sourceRef"))
    return next(filter(None, references), Obj())


def inputs_of(snapshot: Snapshot, owner: Obj) -> set[Ref]:
    """Its source, that one's own, and the ConfigMaps and Secrets that have its values."""
    references = (
        _source_reference(owner),
        *owner.parts("spec.valuesFrom"),
        *owner.parts("spec.postBuild.substituteFrom"),
    )
    refs = {Ref(each.kind, each.text("name"), each.text("namespace") or owner.namespace) for each in references}
    chart = source_of(snapshot, owner) if owner.part("spec.chartRef").kind == "HelmChart" else None
    return refs | inputs_of(snapshot, chart.object) if chart else refs


def chart_of(snapshot: Snapshot, helm_release: Obj) -> Owner | None:
    """The HelmChart that Flux has made for it."""
    namespace, _, name = helm_release.text("status.helmChart").partition("/")
    chart = name and referred_to(snapshot, SOURCES["HelmChart"], Obj(name=name, namespace=namespace), helm_release)
    return chart if chart and chart.object else None


def referred_to(snapshot: Snapshot, kind: Kind, reference: Obj, holder: Obj) -> Owner:
    ref = Ref(kind.name, reference.text("name"), reference.text("namespace") or holder.namespace)
    found = read(snapshot, kind, ref)
    return Owner(kind, ref, found.first, bool(found), found.gap)


def release_name(helm_release: Obj) -> Ref:
    """With the namespace that it is installed into."""
    target, latest = helm_release.text("spec.targetNamespace"), next(iter(helm_release.parts("status.history")), Obj())
    name = helm_release.text("spec.releaseName") or "-".join(filter(None, [target, helm_release.name]))
    return Ref("Release", latest.text("name") or name, latest.text("namespace") or target or helm_release.namespace)


def storage_namespace(helm_release: Obj) -> str:
    return (
        helm_release.text("status.storageNamespace")
        or helm_release.text("spec.storageNamespace")
        or helm_release.namespace
    )


def is_for_this_cluster(owner: Obj) -> bool:
    if owner.kind != APPLICATION.name:
        return not owner.part("spec.kubeConfig")
    destination = owner.text("spec.destination.server") or owner.text("spec.destination.name")
    return destination.rstrip("/").removesuffix(":443") in _THIS_CLUSTER


def inventory_of(owner: Obj) -> list[tuple[str, Ref]]:
    """Each object that it has applied, with its API group. A HelmRelease may have none."""
    if owner.kind == APPLICATION.name:
        resources = owner.parts("status.resources")
        return [(item.text("group"), Ref(item.kind, item.text("name"), item.text("namespace"))) for item in resources]
    entries = []
    for entry in owner.parts("status.inventory.entries"):
        namespace, _, rest = entry.text("id").partition("_")
        if len(parts := rest.rsplit("_", 2)) == 3:
            entries.append((parts[1], Ref(parts[2], parts[0].replace("__", ":"), namespace)))
    return entries


def _identity(item: Obj) -> tuple[str, Ref]:
    return item.text("apiVersion").rpartition("/")[0], Ref.to(item)


def _flux_has(owner: Obj, item: Obj) -> bool:
    if not (owner and is_for_this_cluster(owner)):
        return False
    if owner.kind != HELM_RELEASE.name:
        has_never_finished = not owner.part("status.inventory") and bool(owner.condition("Ready", "False"))
        return has_never_finished or _identity(item) in inventory_of(owner)
    release = release_name(owner)
    return release_of(item) == (release.namespace, release.name) or (item.kind == CRD.name and not release_of(item))


def _application_of(snapshot: Snapshot, item: Obj) -> Owner | None:
    group, ref = _identity(item)
    name, _, subject = item.annotations.get(_TRACKING_ID, "").partition(":")
    # Controllers copy annotations to what they make. For an object with no namespace, it has the Application's.
    place, _, own_name = subject.removeprefix(f"{group}/{ref.kind}:").partition("/")
    if own_name != ref.name or ref.namespace not in ("", place):
        name = item.labels.get("argocd.argoproj.io/instance", "")
    is_marked = bool(name)
    name = name or item.labels.get("app.kubernetes.io/instance", "")  # Argo CD 2's mark, which charts set too
    if not name or not (is_marked or snapshot.list(CRD, name=APPLICATION.resource, metadata_only=True)):
        return None
    namespace, _, name = name.rpartition("_")
    found = snapshot.list(APPLICATION, namespace, name=name)
    for application in found:
        if is_for_this_cluster(application) and (group, ref) in inventory_of(application):
            return Owner(APPLICATION, Ref.to(application), application, is_confirmed=True)
    return Owner(APPLICATION, Ref(APPLICATION.name, name, namespace), gap=found.gap) if is_marked else None
