"""Helm releases among the manifests, as op-status --export writes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.engines.helm.api import EXPORTED_RELEASE
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.support.files import FileError

_FIELDS = {"chart": str, "repo": str, "version": str, "values": dict}


class WantedRelease(NamedTuple):
    chart: str
    namespace: str | None
    options: dict[str, Any]  # of op-install


def split_releases(
    manifests: Sequence[Manifest], namespace: str | None, **options: Any
) -> tuple[list[WantedRelease], list[Manifest]]:
    """The releases, each with those options, and the other manifests."""
    others = [manifest for manifest in manifests if not manifest.is_a(EXPORTED_RELEASE)]
    made = {manifest.object.name for manifest in others if manifest.is_a(NAMESPACE)}
    releases = []
    for manifest in (manifest for manifest in manifests if manifest.is_a(EXPORTED_RELEASE)):
        item, spec = manifest.object, manifest.object.part("spec")
        _check(manifest, namespace)
        own = {"release": item.name, "repo": spec.get("repo"), "version": spec.get("version")}
        own |= {"values": [spec.part("values")], **({"create_namespace": True} if item.namespace in made else {})}
        releases.append(WantedRelease(spec.text("chart"), item.namespace or namespace, options | own))
    return releases, others


def _check(manifest: Manifest, namespace: str | None) -> None:
    item = manifest.object
    if not item.text("spec.chart"):
        raise FileError(manifest.position, f"{manifest.title} has no spec.chart")
    if namespace and item.namespace not in ("", namespace):
        raise FileError(
            manifest.position, f"{manifest.title} is for namespace {item.namespace}, and -n says {namespace}"
        )
    for name, value in item.part("spec").items():
        if name not in _FIELDS:
            raise FileError(manifest.position, f"spec.{name} is unknown", fix=f"Choose from {', '.join(_FIELDS)}.")
        if not isinstance(value, _FIELDS[name] | None):
            raise FileError(manifest.position, f"spec.{name} is not {'a map' if name == 'values' else 'text'}")
