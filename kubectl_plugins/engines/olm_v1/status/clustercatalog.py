"""Whether a ClusterCatalog serves. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.engines.olm_v1 import codes
from kubectl_plugins.engines.olm_v1.api import CATALOG, current
from kubectl_plugins.model.finding import Finding, State


def is_switched_off(catalog: Obj) -> bool:
    return catalog.text("spec.availabilityMode") == "Unavailable"


def is_serving(catalog: Obj) -> bool:
    return bool(catalog.condition("Serving", "True")) and not is_switched_off(catalog)


def catalog_health(origin: Origin, catalog: Obj) -> tuple[State, str, Finding | None]:
    """Ready only for its present image: it goes on serving the last one that it could pull."""
    progress = current(catalog, "Progressing")
    if is_switched_off(catalog):
        patch = '{"spec":{"availabilityMode":"Available"}}'
        fix = origin.kubectl("patch", CATALOG.resource, catalog.name, "--type=merge", "-p", patch)
        message = f"catalog {catalog.name} is switched off"
        finding = codes.CATALOG_UNREACHABLE.at(catalog, message, advice="Switch it on:", fix=fix)
        return State.STUCK, "switched off", replace(finding, retried=False)
    if progress.text("reason") == "Succeeded" and is_serving(catalog):
        return State.READY, "serving", None
    if progress.text("reason") in ("", "Succeeded"):
        return State.PROGRESSING, "unpacking its image", None
    finding = codes.CATALOG_UNREACHABLE.at(
        catalog,
        f"catalog {catalog.name} cannot unpack {catalog.text('spec.source.image.ref')}",
        evidence=progress.text("message"),
        advice="Check that the image exists, is a catalog, and that OLM may pull it:",
        fix=origin.kubectl("describe", CATALOG.resource, catalog.name),
    )
    message = "serving older content" if is_serving(catalog) else "not serving"
    return State.STUCK, message, replace(finding, retried=progress.text("status") != "False")
