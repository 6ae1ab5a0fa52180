"""The kinds of Flux and Argo CD."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import Kind

HELM_RELEASE = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
RESOURCE_SET = Kind("fluxcd.controlplane.io/v1", "ResourceSet", "resourcesets")
FLUX_INSTANCE = Kind("fluxcd.controlplane.io/v1", "FluxInstance", "fluxinstances")
APPLICATION = Kind("argoproj.io/v1alpha1", "Application", "applications")
APPLICATION_SET = Kind("argoproj.io/v1alpha1", "ApplicationSet", "applicationsets")
SOURCES = {
    name: Kind("source.toolkit.fluxcd.io/v1", name, plural)
    for name, plural in (
        ("GitRepository", "gitrepositories"),
        ("OCIRepository", "ocirepositories"),
        ("HelmRepository", "helmrepositories"),
        ("HelmChart", "helmcharts"),
        ("Bucket", "buckets"),
        ("ExternalArtifact", "externalartifacts"),
    )
}
LABEL_PREFIXES = {  # with which each of Flux's kinds marks what it applies
    HELM_RELEASE: HELM_RELEASE.group,
    KUSTOMIZATION: KUSTOMIZATION.group,
    RESOURCE_SET: f"resourceset.{RESOURCE_SET.group}",
    FLUX_INSTANCE: FLUX_INSTANCE.group,
}
OF_FLUX_OPERATOR = (RESOURCE_SET, FLUX_INSTANCE)
FLUX_OPERATORS_SWITCH = f"{RESOURCE_SET.group}/reconcile"  # an annotation, in place of spec.suspend
APPLYING_KINDS = (*LABEL_PREFIXES, APPLICATION)


def versions_of(kind: Kind) -> list[Kind]:
    """The current one, and those that an older Flux serves in its place."""
    if not kind.group.endswith(".toolkit.fluxcd.io"):
        return [kind]
    return [kind._replace(api_version=kind.api_version + suffix) for suffix in ("", "beta2", "beta1")]


def applying_kind(group: str, name: str) -> Kind | None:
    return next((kind for kind in APPLYING_KINDS if (kind.group, kind.name) == (group, name)), None)


def is_of_gitops(group: str, name: str) -> bool:
    """Of the kinds whose specs say where manifests are. A ResourceSet's holds the manifests themselves."""
    kinds = (HELM_RELEASE, KUSTOMIZATION, APPLICATION, APPLICATION_SET, *SOURCES.values())
    return any((kind.group, kind.name) == (group, name) for kind in kinds)
