"""OLM's operators as manifests. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import CONFIG_MAP
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.export import Export, is_the_clusters, seen
from kubectl_plugins.engines.olm.api.catalogsource import catalog_pods
from kubectl_plugins.engines.olm.api.csv import originals
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import status_targets
from kubectl_plugins.engines.olm.api.packagemanifest import catalog_of
from kubectl_plugins.engines.olm.api.subscription import PIN, is_generated, is_manual
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.wording import listed

_OWN_GROUPS = ("global-operators", "olm-operators")
_OWN_CATALOGS = (
    "operatorhubio-catalog",
    "redhat-operators",
    "certified-operators",
    "community-operators",
    "redhat-marketplace",
)


def export_operators(snapshot: Snapshot, export: Export, operators: Sequence[Obj], pinned: bool) -> None:
    for operator in operators:
        if operator.kind != SUBSCRIPTION.name:
            if operator.name != "packageserver":
                why = "has no Subscription, so nothing says where it came from"
                export.leave_out(operator, f"CSV {operator.name} in {operator.namespace} {why}")
        elif pinned or is_manual(operator) or not is_generated(operator):
            export.add_namespaces(snapshot, [operator.namespace])
            _add_catalog(snapshot, export, *catalog_of(operator))
            _add_groups(snapshot, export, operator.namespace)
            _add_subscription(snapshot, export, operator, pinned)


def _add_subscription(snapshot: Snapshot, export: Export, subscription: Obj, pinned: bool) -> None:
    csv = seen(originals(snapshot, subscription.namespace), "CSVs").named(subscription.text("status.installedCSV"))
    if csv:  # its own startingCSV only says where it began
        subscription = Obj(apply_merge_patch(subscription, {"spec": {"startingCSV": csv.name}}))
    if csv and pinned and not is_manual(subscription):
        words = ("op-install", subscription.text("spec.name"), "--approval=automatic", "--wait")
        export.afterwards.append(snapshot.origin.plugin(*words, namespace=subscription.namespace))
    pin: dict[str, object] = {"metadata": {"annotations": {PIN: None}}}
    if csv and (pinned or is_manual(subscription)):
        pin = {"metadata": {"annotations": {PIN: csv.text("spec.version")}}, "spec": {"installPlanApproval": "Manual"}}
    export.add(Obj(apply_merge_patch(subscription, pin if csv else {})))


def _add_groups(snapshot: Snapshot, export: Export, namespace: str) -> None:
    for group in seen(snapshot.list(OPERATOR_GROUP, namespace), "OperatorGroups"):
        if is_the_clusters(namespace) and group.name in _OWN_GROUPS:
            continue
        export.add_namespaces(snapshot, sorted(status_targets(group)))
        export.add(group, spec={key: value for key, value in group.part("spec").items() if value != "Default"})
        if account := group.text("spec.serviceAccountName"):
            export.leave_out(
                group, f"ServiceAccount {account} of OperatorGroup {group.name} and its RBAC are yours to bring"
            )


def _add_catalog(snapshot: Snapshot, export: Export, namespace: str, name: str) -> None:
    found = snapshot.list(CATALOG_SOURCE, namespace, name=name)
    if not (catalog := found.first):
        why = "cannot be read" if found.gap else "does not exist"
        export.leave_out(Ref(CATALOG_SOURCE.name, name, namespace), f"CatalogSource {namespace}/{name} {why}")
        return
    image = catalog.text("spec.image")
    statuses = (
        status
        for pod in catalog_pods(snapshot, catalog)
        for key in ("initContainer", "container")
        for status in pod.parts(f"status.{key}Statuses")
    )
    digests = [status.text("imageID").partition("@")[2] for status in statuses if status.text("image") == image]
    if image:
        export.notes.append(
            f"Catalog {namespace}/{name} serves {image}"
            + "".join(f", which is now {digest}" for digest in digests[:1] if digest)
            + "."
        )
    if is_the_clusters(namespace) and name in _OWN_CATALOGS:
        return
    export.add_namespaces(snapshot, [namespace])
    if content := catalog.text("spec.configMap"):
        for config_map in seen(snapshot.list(CONFIG_MAP, namespace, name=content), "ConfigMaps"):
            export.add(config_map)
    export.add(catalog)
    if secrets := catalog.texts("spec.secrets"):
        export.leave_out(catalog, f"Secret {listed(secrets)} of CatalogSource {name} is yours to bring")
