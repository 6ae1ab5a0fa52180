"""The kinds of Flux and Argo CD."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import Kind

HELM_RELEASE = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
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
APPLYING_KINDS = (HELM_RELEASE, KUSTOMIZATION, APPLICATION)


def versions_of(kind: Kind) -> list[Kind]:
    """The current one, and those that an older Flux serves in its place."""
    if kind.group == APPLICATION.group:
        return [kind]
    return [kind._replace(api_version=kind.api_version + suffix) for suffix in ("", "beta2", "beta1")]


def applying_kind(group: str, name: str) -> Kind | None:
    return next((kind for kind in APPLYING_KINDS if (kind.group, kind.name) == (group, name)), None)


def is_of_gitops(group: str, name: str) -> bool:
    return any(
        (kind.group, kind.name) == (group, name) for kind in (*APPLYING_KINDS, APPLICATION_SET, *SOURCES.values())
    )
