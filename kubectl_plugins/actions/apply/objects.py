"""Finds where a manifest belongs, and whether applying it would change anything."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import Discover
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Apply
from kubectl_plugins.engines.api.apply import Written
from kubectl_plugins.model.codes import WRITE_DENIED
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.report import Finding
from kubectl_plugins.support.errors import ApiError, Error
from kubectl_plugins.support.quoting import NO_COMMAND


def served_kind(snapshot: Snapshot, item: Obj) -> Kind | None:
    found = snapshot.probe(Discover(api=item.text("apiVersion")))
    if found.gap not in (None, Gap.NOT_FETCHED):
        raise Error(f"the server cannot say what {item.text('apiVersion')} holds: {found.error}", fix="Try again.")
    for resource in found.first.parts("resources"):
        if resource.kind == item.kind and "/" not in resource.text("name"):
            return Kind(item.text("apiVersion"), item.kind, resource.text("name"), resource.get("namespaced") is True)
    return None


def placed(manifest: Manifest, kind: Kind, default_namespace: str) -> Manifest:
    metadata = {key: value for key, value in manifest.object.part("metadata").items() if key != "namespace"}
    if kind.namespaced:
        metadata["namespace"] = manifest.object.namespace or default_namespace
    return replace(manifest, object=Obj(manifest.object, metadata=metadata))


def try_out(cluster: Cluster, kind: Kind, wanted: Obj, live: Obj) -> Written:
    """As a server-side dry run. It may raise ApiError."""
    return Written(wanted, live, Executor(cluster, dry_run="server").write(Apply(kind, wanted, live)))


def is_changed(tried: Written) -> bool:
    """Its status and the server's bookkeeping don't count."""

    def content(item: Obj) -> Obj:
        return Obj(item, status=None, metadata=[item.labels, item.annotations, item.texts("metadata.finalizers")])

    return not tried.before or content(tried.before) != content(tried.after)


def denial(manifest: Manifest, error: ApiError) -> Finding:
    # The server may quote what it refuses.
    evidence = error.reason if manifest.object.kind == "Secret" and error.status != 403 else error.message
    return manifest.located(WRITE_DENIED.at(manifest.object, f"the server refuses {manifest.title}", evidence=evidence))


def in_terms_of(manifest: Manifest, finding: Finding) -> Finding:
    """Advice to run another install would go behind the manifest's back."""
    if finding.fix.runs("kubectl", "op-install") or finding.fix.runs("kubectl", "op-groups", "set-targets"):
        finding = replace(finding, advice="Correct that in the manifests.", fix=NO_COMMAND)
    return manifest.located(finding)
