"""CatalogSources: list, add and remove."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, merge_patch
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere, must_list
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.catalogsource import GLOBAL_NAMESPACES, catalog_pods, connection_state, is_ready
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, NAME, PACKAGE_MANIFEST, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.packagemanifest import catalog_of
from kubectl_plugins.engines.olm.status.catalogsource import catalog_down, is_starting
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.operators.pods import assess_pod
from kubectl_plugins.model.catalog import Catalog, CatalogOptions, SearchResult
from kubectl_plugins.model.change import CatalogChange, Change
from kubectl_plugins.model.codes import CANNOT_CHECK, DELETED, SUPERSEDED, as_warning
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import Delete, Kept
from kubectl_plugins.model.removal import Removal
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import counted
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.quoting import ShellCommand

_SECONDS_TO_LIST_PACKAGES = 150.0  # the package server's own connection backs off for up to two minutes


def _source(catalog: Obj) -> str:
    return catalog.text("spec.image") or catalog.text("spec.address") or catalog.text("spec.configMap")


def _assess(assessment: Assessment, catalog: Obj) -> None:
    if is_ready(catalog):
        assessment.step(catalog, State.READY, "ready")
    elif is_starting(assessment, catalog):
        assessment.step(catalog, State.PROGRESSING, "starting")
    elif connection_state(catalog) == "TRANSIENT_FAILURE" or catalog.text("status.message"):
        assessment.step(catalog, assessment.found(catalog_down(assessment, catalog)), connection_state(catalog))
    else:
        assessment.step(catalog, State.PROGRESSING, connection_state(catalog))


def catalogs(snapshot: Snapshot, namespace: str | None, own_namespace: str, now: float) -> SearchResult[Catalog]:
    sources, unsearched = snapshot.list(CATALOG_SOURCE, namespace), []
    if sources.gap is Gap.NOT_SERVED:
        return SearchResult()
    if sources.gap:
        unsearched.append(f"CatalogSources in {namespace or 'other namespaces'} cannot be listed ({sources.gap.value})")
        sources = snapshot.list(CATALOG_SOURCE, namespace or own_namespace)
    found = []
    for source in sources:
        assessment = Assessment(snapshot, now, Detail.BRIEF)
        _assess(assessment, source)
        identity = {
            "name": source.name,
            "namespace": source.namespace,
            "engine": NAME,
            "source": _source(source),
        }
        found.append(Catalog(**identity, state=assessment.state, finding=next(iter(assessment.findings), None)))
    return SearchResult(found, unsearched, sources.seen)


def _assess_packages(assessment: Assessment, catalog: Obj) -> None:
    """An install goes by the package server, which reads a catalog some time after OLM has connected to it."""
    labels = Selector.from_object(
        Obj(matchLabels={"catalog": catalog.name[:63].rstrip(".-"), "catalog-namespace": catalog.namespace})
    )
    offered = assessment.snapshot.list(PACKAGE_MANIFEST, catalog.namespace, labels=labels, metadata_only=True)
    if not assessment.check(offered, PACKAGE_MANIFEST, catalog.namespace):
        return
    subject = Ref(PACKAGE_MANIFEST.name, "")
    connected = catalog.time("status.connectionState.lastConnect") or assessment.now
    if offered:
        assessment.step(subject, State.READY, f"{counted(len(offered), 'package')} on offer", 1)
    elif assessment.now - connected < _SECONDS_TO_LIST_PACKAGES:
        assessment.step(subject, State.PROGRESSING, "waiting for the package server to list its packages", 1)
    else:
        assessment.found(
            codes.PACKAGE_SERVER_DOWN.at(catalog, "the package server lists none of its packages: it may be empty")
        )


@dataclass(frozen=True, kw_only=True)
class CatalogSourceChange(CatalogChange):
    engine: str = NAME

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now)
        found = assessment.snapshot.list(CATALOG_SOURCE, self.namespace, name=self.name)
        catalog = found.first
        if not assessment.need(found, CATALOG_SOURCE.name, self.namespace):
            pass
        elif catalog.uid != self.written.uid:
            assessment.found(DELETED.at(self.written, f"CatalogSource {self.name} was deleted while we waited"))
        elif _source(catalog) != _source(self.written):
            assessment.found(SUPERSEDED.at(catalog, f"someone pointed CatalogSource {self.name} at {_source(catalog)}"))
        else:
            self._assess_source(assessment, catalog)
        return assessment.report(self.name, self.namespace, self.engine)

    def _assess_source(self, assessment: Assessment, catalog: Obj) -> None:
        """READY may still be that of the source before ours."""
        address, image = catalog.text("spec.address"), catalog.text("spec.image")
        if address and catalog.text("status.connectionState.address") != address:
            assessment.step(catalog, State.PROGRESSING, f"not connected to {address} yet")
            return
        _assess(assessment, catalog)
        if image and assessment.need(pods := catalog_pods(assessment.snapshot, catalog), "Pod", self.namespace):
            containers = {pod.name: pod.parts("spec.containers") + pod.parts("spec.initContainers") for pod in pods}
            ours = [pod for pod in pods if any(container.get("image") == image for container in containers[pod.name])]
            for pod in ours:
                verdict = assess_pod(assessment, pod)
                assessment.found(None if assessment.has_cause else verdict.finding)
                assessment.step(pod, verdict.state, verdict.message, 1)
            if not ours:
                assessment.step(
                    Ref("Pod", "", self.namespace), State.PROGRESSING, f"waiting for one that runs {image}", 1
                )
        if assessment.state is State.READY:
            _assess_packages(assessment, catalog)

    def resume_command(self, origin: Origin) -> ShellCommand:
        source = ["--address"] if self.written.text("spec.address") else []
        source.append(_source(self.written))
        return origin.plugin("op-catalog", "add", self.name, *source, "--wait", namespace=self.namespace)


@dataclass(frozen=True, kw_only=True)
class _AddPlan(Installation):
    def change(self, written: Obj) -> Change:
        return CatalogSourceChange(name=written.name, namespace=written.namespace, written=written)


def plan_add(snapshot: Snapshot, options: CatalogOptions) -> Installation | None:
    if snapshot.list(CATALOG_SOURCE, options.namespace).gap is Gap.NOT_SERVED:
        return None
    if options.address and not re.fullmatch(r"[^\s/]+:[0-9]{1,5}", options.address):
        raise InvalidRequest(f'"{options.address}" is not an address like HOST:PORT')
    present = must_list(snapshot, CATALOG_SOURCE, options.namespace, "OLM").named(options.name)
    spec = {"sourceType": "grpc", "image": options.image, "address": options.address, "configMap": None}
    spec |= {"displayName": options.display_name} if options.display_name else {}
    wanted = Obj(
        apply_merge_patch(present, {"metadata": {"name": options.name, "namespace": options.namespace}, "spec": spec})
    )
    if present:
        note = f"{_source(wanted)}, was {_source(present)}"
        patch = Patch(CATALOG_SOURCE, present, merge_patch(present, wanted), note)
        return _AddPlan(main=patch, warnings=tuple(filter(None, [managed_elsewhere(present)])))
    warnings = []
    if options.namespace not in GLOBAL_NAMESPACES:
        message = f"unless {options.namespace} is OLM's global namespace (usually {' or '.join(GLOBAL_NAMESPACES)}), "
        subject = Ref(CATALOG_SOURCE.name, options.name, options.namespace)
        warnings.append(codes.CATALOG_IS_LOCAL.at(subject, message + "only installs there will see this catalog"))
    return _AddPlan(main=Create(CATALOG_SOURCE, wanted, _source(wanted)), warnings=warnings)


def plan_remove(snapshot: Snapshot, name: str, namespace: str) -> Removal | None:
    if snapshot.list(CATALOG_SOURCE, namespace).gap is Gap.NOT_SERVED:
        return None
    if not (catalog := must_list(snapshot, CATALOG_SOURCE, namespace, "OLM").named(name)):
        return None
    subscriptions, warnings = snapshot.list(SUBSCRIPTION), [managed_elsewhere(catalog)]
    if not subscriptions.seen:
        message = "other namespaces' Subscriptions cannot be listed, so more operators may use it"
        warnings.append(as_warning(CANNOT_CHECK.at(catalog, message)))
        subscriptions = snapshot.list(SUBSCRIPTION, namespace)
    users = (subscription for subscription in subscriptions if catalog_of(subscription) == (namespace, name))
    why = "it uses this catalog: it keeps running, but nothing in its namespace can install or upgrade"
    return Removal(
        name=name,
        namespace=namespace,
        engine=NAME,
        steps=[Delete([Deletion(CATALOG_SOURCE, catalog)])],
        kept=tuple(
            Kept(f"operator {subscription.text('spec.name')} in {subscription.namespace}", why)
            for subscription in users
        ),
        warnings=tuple(filter(None, warnings)),
    )
