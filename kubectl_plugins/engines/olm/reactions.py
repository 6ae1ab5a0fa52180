"""What OLM does about a write to one of its objects, whichever command makes it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    NAMESPACE,
    SECRET,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.catalogsource import GLOBAL_NAMESPACES, is_ready
from kubectl_plugins.engines.olm.api.csv import (
    OWNED,
    copies,
    crd_names,
    is_owned_by,
    originals,
    provided_apis,
    source_namespace,
)
from kubectl_plugins.engines.olm.api.installplan import awaits_approval
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, CSV, INSTALL_PLAN, OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import (
    GLOBAL,
    Targets,
    group_apis,
    resolve_targets,
    rivals,
    selector_of,
)
from kubectl_plugins.engines.olm.api.packagemanifest import Channel, catalog_of, source_of, subscribed_channel
from kubectl_plugins.engines.olm.api.subscription import Install, is_manual
from kubectl_plugins.engines.olm.effects import plan_effects
from kubectl_plugins.model.effects import AtRisk, Creation, Deletion, Effect, Update, unseen_in, written

_CONTENT = ("spec.image", "spec.address", "spec.configMap")
_RESOLVED_TOGETHER = (CATALOG_SOURCE, SUBSCRIPTION, CSV, OPERATOR_GROUP, INSTALL_PLAN)


def reactions(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[Effect]:
    for kind, before, after in written(effects):
        if kind == SUBSCRIPTION and not is_manual(after):
            yield from _of_automatic_plans(snapshot, before, after)
        elif kind == INSTALL_PLAN and awaits_approval(before) and after.at("spec.approved"):
            any_subscription = snapshot.list(SUBSCRIPTION, before.namespace).first or Obj(metadata=before["metadata"])
            yield from plan_effects(snapshot, Install.read(snapshot, any_subscription), before)
        elif kind == CSV and after.text("spec.replaces") != before.text("spec.replaces"):
            yield from unseen_in(found := originals(snapshot, after.namespace), CSV, after.namespace)
            yield from (AtRisk(CSV, old, may_go=True) for old in found if old.name == after.text("spec.replaces"))
        elif kind == CATALOG_SOURCE and _may_offer_more(before, after):
            yield from _of_new_content(snapshot, after)
        elif kind == OPERATOR_GROUP and _as_read(before) != _as_read(after):
            yield from _of_new_targets(snapshot, after, resolve_targets(snapshot, after).targets, is_new=not before)
        elif kind == NAMESPACE and before.labels != after.labels:
            yield from _of_new_labels(snapshot, before, after)
    for gone in (effect for effect in effects if isinstance(effect, Deletion) and effect.kind == CSV):
        yield from _deleted_by_label(snapshot, gone.object)
    yield from _of_held_up_upgrades(snapshot, effects)


def _may_offer_more(before: Obj, after: Obj) -> bool:
    is_repaired = not is_ready(before) and before.get("spec") != after.get("spec")
    return is_repaired or any(before.at(path) != after.at(path) for path in _CONTENT)


def _of_new_content(snapshot: Snapshot, catalog: Obj) -> Iterator[Effect]:
    place, subscriptions = "", snapshot.list(SUBSCRIPTION)
    if subscriptions.gap is Gap.FORBIDDEN and catalog.namespace not in GLOBAL_NAMESPACES:
        place, subscriptions = catalog.namespace, snapshot.list(SUBSCRIPTION, catalog.namespace)
    yield from unseen_in(subscriptions, SUBSCRIPTION, place)
    for user in subscriptions:
        if catalog_of(user) == (catalog.namespace, catalog.name) and not is_manual(user):
            yield from _of_any_bundle(snapshot, Install.read(snapshot, user), None)


def _of_held_up_upgrades(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[Effect]:
    """OLM resolves a namespace as a whole, so any of its objects there may be what an automatic upgrade waits for."""
    touched = [
        each for each in effects if isinstance(each, Creation | Update | Deletion) and each.kind in _RESOLVED_TOGETHER
    ]
    is_global = any(each.kind == CATALOG_SOURCE and each.object.namespace in GLOBAL_NAMESPACES for each in touched)
    own = {each.object.uid for each in touched}
    for place in [""] if is_global else sorted({each.object.namespace for each in touched}):
        for other in snapshot.list(SUBSCRIPTION, place):
            if other.uid not in own and not is_manual(other) and other.text("status.installedCSV"):
                install, channel = Install.read(snapshot, other), subscribed_channel(snapshot, other)
                if channel and channel.head_csv != install.installed:
                    yield from _of_any_bundle(snapshot, install, channel)


def _of_automatic_plans(snapshot: Snapshot, before: Obj, after: Obj) -> Iterator[Effect]:
    """OLM approves those itself, so only one that waits already can be read first."""
    if before and not is_manual(before) and source_of(before) == source_of(after):
        return
    install, channel = Install.read(snapshot, before or after), subscribed_channel(snapshot, after)
    if awaits_approval(install.upcoming_plan) and source_of(before) == source_of(after):
        yield from plan_effects(snapshot, install, install.upcoming_plan)
    if not channel or channel.head_csv != install.installed:
        yield from _of_any_bundle(snapshot, install, channel)


def _of_any_bundle(snapshot: Snapshot, install: Install, channel: Channel | None) -> Iterator[Effect]:
    yield from unseen_in(install.csvs, CSV, install.namespace)
    csv = install.csvs.named(install.installed)
    versions = csv, Obj(spec=channel.head if channel else {})
    names = {name for each in versions for name in crd_names(each)}
    # OLM installs or upgrades a package for a CRD that is required, and that brings the others of its API group.
    groups = {name.partition(".")[2] for each in versions for name in crd_names(each, "required")}
    for kind in (kind for kind in listable_kinds(snapshot) if kind.resource in names or kind.group in groups):
        yield AtRisk(CRD, Obj(kind=CRD.name, metadata={"name": kind.resource}))
    if csv:
        yield AtRisk(CSV, csv, may_go=True)
    for kind in (SECRET, CONFIG_MAP):  # a bundle names its own after its package
        found = snapshot.list(kind, install.namespace, metadata_only=True)
        stem = f"{install.package.removesuffix('-operator')}-"
        yield from (AtRisk(kind, item) for item in found if item.name.startswith(stem) and not item.owner_uids)


def _as_read(group: Obj) -> tuple[object, ...]:
    return group.get("spec"), group_apis(group)


def _of_new_labels(snapshot: Snapshot, before: Obj, after: Obj) -> Iterator[Effect]:
    for group in snapshot.list(OPERATOR_GROUP):
        targets, invalid = resolve_targets(snapshot, group)
        if not (invalid or group.texts("spec.targetNamespaces") or targets == GLOBAL):
            selected = {after.name} if selector_of(group).matches(after.labels) else set()
            if (changed := targets - {after.name} | selected) != targets:
                yield from _of_new_targets(snapshot, group, changed, is_new=not before)


def _of_new_targets(snapshot: Snapshot, group: Obj, targets: Targets, *, is_new: bool) -> Iterator[Effect]:
    """Where two groups would provide one API, OLM fails a CSV of either, and deletes its Deployments."""
    provided = set().union(*map(provided_apis, originals(snapshot, group.namespace)))
    others = rivals(snapshot.list(OPERATOR_GROUP), group.namespace, targets, provided | group_apis(group))
    places = {other.namespace for other, _ in others}
    if others or (group.at("spec.staticProvidedAPIs") and not provided <= group_apis(group)):
        places.add(group.namespace)
    for place in sorted(places):
        yield from unseen_in(found := snapshot.list(DEPLOYMENT, place, labels=OWNED), DEPLOYMENT, place)
        yield from (AtRisk(DEPLOYMENT, deployment, may_go=True) for deployment in found)
    if targets != GLOBAL and not is_new:
        yield from unseen_in(found := copies(snapshot, None), CSV)
        own = (copy for copy in found if source_namespace(copy) == group.namespace)
        yield from (AtRisk(CSV, copy, may_go=True) for copy in own if copy.namespace not in targets)


def _deleted_by_label(snapshot: Snapshot, csv: Obj) -> Iterator[AtRisk]:
    """No owner reference ties these to it."""
    for kind in (CLUSTER_ROLE, CLUSTER_ROLE_BINDING):
        found = snapshot.list(kind, labels=OWNED, metadata_only=True)
        yield from (AtRisk(kind, item, may_go=True) for item in found if is_owned_by(item, csv))
    own = (copy for copy in copies(snapshot, None) if (copy.name, source_namespace(copy)) == (csv.name, csv.namespace))
    yield from (AtRisk(CSV, copy, may_go=True) for copy in own)
