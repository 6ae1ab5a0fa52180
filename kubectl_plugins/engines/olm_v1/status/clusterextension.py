"""The verdict on a ClusterExtension. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm_v1 import codes
from kubectl_plugins.engines.olm_v1.api import CATALOG, NAME, current, is_owned_by, owned_by, package_of, selects
from kubectl_plugins.engines.olm_v1.status.clustercatalog import catalog_health, is_serving, is_switched_off
from kubectl_plugins.engines.olm_v1.status.failures import explain, is_about_catalogs
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import NO_DEPLOYMENTS
from kubectl_plugins.health.operators.operator import assess_operator
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.operators.samples import examples_in
from kubectl_plugins.model.codes import BEING_DELETED, CATALOG_NOT_FOUND, DEPRECATED, as_warning
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.ranges import Range


def judge(assessment: Assessment, extension: Obj, *, version: str | None = None, needs_catalog: bool = False) -> Report:
    """`version` is a range that must be met besides the spec's. `needs_catalog` if we changed where it comes from."""
    installed = extension.text("status.install.bundle.version")
    catalog_trouble = _assess_catalogs(assessment, extension)
    state, message = _outcome(assessment, extension, catalog_trouble, needs_catalog)
    assessment.found(*(as_warning(finding) for finding in catalog_trouble if finding not in assessment.findings))
    assessment.step(extension, state, message)
    rolling_out = current(extension, "Progressing").text("reason") == "RollingOut"
    if (installed or rolling_out) and not extension.deleting:
        _assess_components(
            assessment, extension, arrived=state is State.READY, are_current=state is State.READY or rolling_out
        )
    if version and not _meets(installed, version):
        assessment.step(Ref("Version", version), State.PROGRESSING, f"{installed or 'none'} is installed")
    if deprecated := extension.condition("Deprecated", "True"):
        message = f"{package_of(extension)}, its channel or its version is deprecated"
        assessment.found(DEPRECATED.at(extension, message, evidence=deprecated.text("message")))
    return assessment.report(
        extension.name,
        extension.text("spec.namespace"),
        NAME,
        channel=",".join(extension.texts("spec.source.catalog.channels")) or None,
        version=installed or None,
        target_version=version or extension.text("spec.source.catalog.version") or None,
    )


def _outcome(assessment: Assessment, extension: Obj, catalogs: list[Finding], needs_catalog: bool) -> tuple[State, str]:
    progress = current(extension, "Progressing")
    installed = extension.text("status.install.bundle.version")
    still = f"; {installed} is still installed" if installed else ""
    if extension.deleting:
        return assessment.found(being_deleted(extension)), "being deleted"
    if not progress:
        return State.PROGRESSING, f"waiting for OLM to see it{still}"
    reason = progress.text("reason")
    if reason == "RollingOut" and progress.text("status") == "True":
        return State.PROGRESSING, progress.text("message") or "rolling out"
    if reason != "Succeeded":
        if is_about_catalogs(progress.text("message")) and (blame := _blame_catalogs(assessment, extension, catalogs)):
            return blame, f"waiting for its catalogs{still}"
        return assessment.found(explain(assessment.origin, extension, progress)), f"{reason}{still}"
    if current(extension, "Installed").text("status") != "True" or not installed:
        return State.PROGRESSING, "not installed yet"
    # With no catalog left, OLM falls back on the installed bundle and calls that success.
    if needs_catalog and (gone := [finding for finding in catalogs if finding.code == CATALOG_NOT_FOUND.code]):
        return assessment.found(*gone), f"no catalog{still}"
    if not _meets(installed, wanted := extension.text("spec.source.catalog.version")):
        message = f"OLM reports success, but {installed} is installed and {wanted} was asked for"
        fix = assessment.origin.kubectl("get", CATALOG.resource)
        finding = codes.VERSION_NOT_MET.at(extension, message, advice="Check that a catalog offers it:", fix=fix)
        return assessment.found(finding), f"{installed} is installed"
    return State.READY, f"{installed} is installed"


def being_deleted(extension: Obj) -> Finding:
    held = listed(extension.texts("metadata.finalizers"))
    progress = extension.condition("Progressing")
    evidence = "" if progress.text("reason") == "Succeeded" else progress.text("message")
    message = f"ClusterExtension {extension.name} is being deleted, and waits for {held}"
    return BEING_DELETED.at(extension, message, evidence=evidence)


def _meets(version: str, wanted: str) -> bool:
    """What we can't read, we leave to OLM."""
    allowed = Range.parse(wanted)
    return allowed is None or allowed.allows(version)


def _catalogs_of(assessment: Assessment, extension: Obj) -> list[Obj]:
    return [catalog for catalog in assessment.snapshot.list(CATALOG) if selects(extension, catalog)]


def _assess_catalogs(assessment: Assessment, extension: Obj) -> list[Finding]:
    """Their trouble. It is the cause only where it keeps OLM from finding the package."""
    catalogs = _catalogs_of(assessment, extension)
    if not catalogs and assessment.snapshot.list(CATALOG).seen:
        message = f"there is no ClusterCatalog that ClusterExtension {extension.name} may use"
        fix = assessment.origin.kubectl("get", CATALOG.resource, "--show-labels")
        return [CATALOG_NOT_FOUND.at(extension, message, advice="Add one, or choose another with --catalog:", fix=fix)]
    trouble = []
    for catalog in [catalog for catalog in catalogs if not is_switched_off(catalog)] or catalogs:
        state, message, finding = catalog_health(assessment.origin, catalog)
        assessment.step(catalog, state, message, counts=False)
        trouble += [finding] if finding else []
    return trouble


def _blame_catalogs(assessment: Assessment, extension: Obj, trouble: list[Finding]) -> State | None:
    """One catalog that doesn't serve keeps OLM from resolving anything."""
    catalogs = _catalogs_of(assessment, extension)
    relevant = [catalog for catalog in catalogs if not is_switched_off(catalog)] or catalogs
    down = {catalog.name for catalog in relevant if not is_serving(catalog)}
    if to_blame := [
        finding for finding in trouble if finding.object.name in down or finding.code == CATALOG_NOT_FOUND.code
    ]:
        return assessment.found(*to_blame)
    return State.PROGRESSING if down else None


def _assess_components(assessment: Assessment, extension: Obj, *, arrived: bool, are_current: bool) -> None:
    """OLM's Helm applier reports success without waiting for any Pod."""
    deployments = owned_by(assessment.snapshot, extension, kinds.DEPLOYMENT)
    assessment.need(deployments, kinds.DEPLOYMENT.name, extension.text("spec.namespace"))
    parts = Parts(
        workloads=deployments.items,
        crds=[crd.name for crd in owned_by(assessment.snapshot, extension, kinds.CRD, metadata_only=True)],
        owns=lambda configuration: is_owned_by(configuration, extension),
        examples=[
            example
            for deployment in deployments.items[:1]
            for example in examples_in(deployment.part("spec.template").annotations) or ()
        ],
        targets=[extension.text("spec.config.inline.watchNamespace")],
        is_installed=arrived,
    )
    # The next version may be meant to cure the previous one's trouble.
    with assessment.adjusting(None if are_current else as_warning):
        assess_operator(assessment, parts, 1)
    if arrived and deployments.absent:
        assessment.found(NO_DEPLOYMENTS.at(extension, f"ClusterExtension {extension.name} has no Deployment"))
    for kind in kinds.SUPPORTING_KINDS if assessment.detail is Detail.EVERYTHING else ():
        for component in owned_by(assessment.snapshot, extension, kind, metadata_only=True):
            if all(Ref.to(component) != shown.object for shown in assessment.components):
                assessment.step(component, State.READY, "present", 1, counts=False)
