"""OLM v1's operators as manifests. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE_BINDING, ROLE_BINDING, SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.export import Export, seen
from kubectl_plugins.engines.olm_v1.api import CATALOG, package_of, selects
from kubectl_plugins.ownership.rbac import RbacIndex, role_of, service_account


def export_operators(snapshot: Snapshot, export: Export, operators: Sequence[Obj], pinned: bool) -> None:
    for extension in operators:
        namespace, version = extension.text("spec.namespace"), extension.text("status.install.bundle.version")
        export.add_namespaces(snapshot, [namespace, extension.text("spec.config.inline.watchNamespace")])
        for catalog in seen(snapshot.list(CATALOG), "ClusterCatalogs"):
            if not selects(extension, catalog):
                continue
            if resolved := catalog.text("status.resolvedSource.image.ref"):
                export.notes.append(f"Catalog {catalog.name} is now {resolved}.")
            if not catalog.name.startswith("openshift-") and catalog.name != "operatorhubio":
                export.add(catalog)
        if account := extension.text("spec.serviceAccount.name"):
            _add_installer(snapshot, export, namespace, account)
        # OLM v1 has no way to start at one version and then follow a range.
        allowed = extension.text("spec.source.catalog.version")
        if version and allowed != version:
            export.notes.append(
                f"ClusterExtension {extension.name} is pinned here, and allowed {allowed or 'any version'}."
            )
            words = ("op-install", package_of(extension), "--version", allowed or "*", "--wait")
            export.afterwards.append(snapshot.origin.plugin(*words, namespace=namespace))
        export.add(
            Obj(
                apply_merge_patch(extension, {"spec": {"source": {"catalog": {"version": version}}}} if version else {})
            )
        )


def _add_installer(snapshot: Snapshot, export: Export, namespace: str, name: str) -> None:
    listings = [snapshot.list(CLUSTER_ROLE_BINDING), snapshot.list(ROLE_BINDING, namespace)]
    rbac = RbacIndex.of((binding for listing in listings for binding in seen(listing, "RBAC bindings")), ())
    export.add(Obj(apiVersion="v1", kind=SERVICE_ACCOUNT.name, metadata={"name": name, "namespace": namespace}))
    for binding in rbac.bindings_naming(service_account(namespace, name)):
        bound = role_of(binding)
        for role in seen(snapshot.list(bound.kind, namespace, name=bound.name), "roles"):
            if "kubernetes.io/bootstrapping" not in role.labels:
                export.add(role)
        export.add(binding)
