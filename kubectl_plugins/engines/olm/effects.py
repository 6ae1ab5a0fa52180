"""What OLM does to the cluster as it installs a bundle, or loses a CSV. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, DEPLOYMENT, SECRET, SERVICE, SERVICE_ACCOUNT, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.bundle import bundle_reference, planned_objects
from kubectl_plugins.engines.olm.api.installplan import csvs_in
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.engines.olm.api.subscription import Install
from kubectl_plugins.model.effects import Deletion, Effect, FixEffects, Update, unseen_in
from kubectl_plugins.model.finding import Ref

_REPLACED_WHOLE = {kind.name: kind for kind in (CRD, SECRET, CONFIG_MAP)}


def plan_effects(snapshot: Snapshot, install: Install, plan: Obj) -> Iterator[Effect]:
    for name in csvs_in(plan):
        objects = planned_objects(snapshot, plan, name)
        old = install.csvs.named(install.subscription_for(name).text("status.installedCSV"))
        yield from unseen_in(objects, CONFIG_MAP, bundle_reference(plan, name).text("namespace"), "get")
        if objects.seen:
            yield from bundle_effects(snapshot, install.namespace, list(objects), old if old.name != name else Obj())


def bundle_effects(snapshot: Snapshot, namespace: str, objects: Sequence[Obj], old_csv: Obj) -> Iterator[Effect]:
    """The new CSV takes over what its bundle has too, and the rest goes with the old one."""
    for manifest in objects:
        if kind := _kind_if_replaced_whole(snapshot, manifest):
            live = snapshot.list(kind, namespace, name=manifest.name)
            yield from unseen_in(live, kind, namespace)
            if live:
                yield Update(kind, live.first, _replaced(live.first, manifest))
    if old_csv:
        new_csvs = [manifest for manifest in objects if manifest.kind == CSV.name]
        taken_over = {Ref(manifest.kind, manifest.name) for manifest in objects}.union(*map(_made_for, new_csvs))
        yield Deletion(CSV, old_csv, handed_over=taken_over)


def _replaced(live: Obj, manifest: Obj) -> Obj:
    """Only OLM's own labels come back."""
    labels = {key: value for key, value in live.labels.items() if key.startswith(("olm.", "operators.coreos.com/"))}
    metadata = live.part("metadata") | {"labels": labels | manifest.labels, "annotations": manifest.annotations}
    return Obj({"type": live.get("type"), **manifest}, metadata=metadata)


def _kind_if_replaced_whole(snapshot: Snapshot, manifest: Obj) -> Kind | None:
    api_version = manifest.text("apiVersion")
    if kind := _REPLACED_WHOLE.get(manifest.kind):
        return kind if api_version == kind.api_version else None
    is_custom = manifest.kind != CSV.name and not is_built_in(api_version.rpartition("/")[0])
    return served_kind(snapshot, manifest) if is_custom else None


def deletion_of_csv(csv: Obj) -> FixEffects:
    """For a fix that deletes it, so that another takes its place."""
    instead = (
        "The CSV has to go, but {loss}. Remove it with op-uninstall, which keeps or saves that, and install again."
    )
    remade = {ref for ref in _made_for(csv) if ref.kind != DEPLOYMENT.name}
    return FixEffects(effects=[Deletion(CSV, csv, handed_over=remade)] if csv else [], instead=instead)


def _made_for(csv: Obj) -> Iterator[Ref]:
    """What OLM derives from a CSV, such as its webhooks' certificate."""
    for deployment in csv.parts("spec.install.spec.deployments"):
        name = deployment.text("name")
        service = f"{name.replace('.', '-')}-service"
        yield from (Ref(DEPLOYMENT.name, name), Ref(SERVICE.name, service), Ref(SECRET.name, f"{service}-cert"))
    for key in ("permissions", "clusterPermissions"):
        for permission in csv.parts(f"spec.install.spec.{key}"):
            yield Ref(SERVICE_ACCOUNT.name, permission.text("serviceAccountName"))
