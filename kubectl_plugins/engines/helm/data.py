"""The data that is lost when Helm deletes a release's objects. Pure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    SECRET,
    VOLUME,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import ReadObject
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.resource_types import served_kind, served_types
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.api.consequences import cannot_see, is_made_by_its_owner
from kubectl_plugins.engines.api.namespaces import USUAL_CONTENTS, is_in_every_namespace, listings_in
from kubectl_plugins.engines.api.volumes import holds_volume_data
from kubectl_plugins.engines.helm.api import MANAGER
from kubectl_plugins.model.codes import CANNOT_CHECK, NOT_SAVED, Refused
from kubectl_plugins.model.plan import Deletion
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.controllers import unseen_in

_HOLDERS = {kind.name: kind for kind in (CRD, NAMESPACE, VOLUME_CLAIM, VOLUME, *WORKLOADS, SECRET, CONFIG_MAP)}


def is_data(kind: Kind) -> bool:
    """Whether an object of this kind is saved before a release takes it, or its fields, from someone else."""
    return kind in (SECRET, CONFIG_MAP) or not is_built_in(kind.group)


def data_holders(snapshot: Snapshot, objects: Sequence[Obj], namespace: str) -> Iterator[tuple[Kind, Obj]]:
    """The live ones among a manifest's objects that hold data or may own some. The record has all of the others."""
    for item in objects:
        place = item.namespace or namespace
        is_an_owner = may_own_data(snapshot, item, namespace)
        kind = _kind_of(snapshot, item, is_an_owner)
        if not kind:
            continue
        found = snapshot.list(kind, place, name=item.name, with_managers=True)
        if found.gap is Gap.FORBIDDEN:  # helm itself needs only get
            found = snapshot.probe(ReadObject(namespace=place, path=kind.path(place, item.name)))
        if found.gap not in (None, Gap.NOT_SERVED):
            message = f"{kind.name} {item.name} cannot be read ({found.gap.value}), and Helm would delete it"
            raise Refused(CANNOT_CHECK.at(item, message, advice=f"That takes permission to get {kind.resource}."))
        if found and (is_an_owner or kind not in (SECRET, CONFIG_MAP) or may_have_others_fields(found.first)):
            yield kind, found.first


def may_own_data(snapshot: Snapshot, item: Obj, namespace: str) -> bool:
    """A custom resource may own anything. Any other object, such as a Job, counts if data names it as its owner."""
    if not is_built_in(item.text("apiVersion").rpartition("/")[0]):
        return True
    place = item.namespace or namespace
    listings = _data_in(snapshot, place)

    def owners() -> set[tuple[str, str]]:
        references = (owner for held in chain(*listings) for owner in held.parts("metadata.ownerReferences"))
        return {(owner.kind, owner.text("name")) for owner in references}

    return (item.kind, item.name) in snapshot.derived((may_own_data, place), listings, owners)


def unseen_data(snapshot: Snapshot, objects: Sequence[Obj], namespace: str) -> list[Finding]:
    """Where data cannot be listed, any of these objects that exists may own some."""
    view = snapshot.branch()
    for item in objects:
        place = item.namespace or namespace
        is_hidden = any(listing.gap for listing in _data_in(snapshot, place))
        if is_hidden and (found := live_object(snapshot, item, namespace)) and found[1]:
            _data_in(view, place)
    return cannot_see(unseen_in(view))


def _data_in(snapshot: Snapshot, namespace: str) -> list[Listing]:
    return [snapshot.list(kind, namespace, metadata_only=True) for kind in (VOLUME_CLAIM, SECRET, CONFIG_MAP)]


def _kind_of(snapshot: Snapshot, item: Obj, is_an_owner: bool) -> Kind | None:
    group = item.text("apiVersion").rpartition("/")[0]
    if is_built_in(group) and (item.kind in _HOLDERS or not is_an_owner):
        return _HOLDERS.get(item.kind)
    served = (kind for kind in served_types(snapshot) if (kind.group, kind.name) == (group, item.kind))
    return next(served, None)


def others_entries(live: Obj) -> list[Obj]:
    """Those of managedFields. A status is its controller's to write again."""
    entries = live.parts("metadata.managedFields")
    return [entry for entry in entries if entry.get("manager") != MANAGER and entry.get("subresource") != "status"]


def may_have_others_fields(live: Obj) -> bool:
    """Such as a key that the operator has made. Helm's record lacks those."""
    return bool(others_entries(live)) or not live.parts("metadata.managedFields")


def contents_of(
    snapshot: Snapshot, namespaces: Sequence[str], is_known: Callable[[Obj], bool]
) -> tuple[list[Deletion], list[Finding]]:
    """What people have put into namespaces that go, with the Namespaces that a restore of it needs."""
    contents: list[Deletion] = []
    unseen: set[str] = set()
    for name in namespaces:
        found = []
        for kind, listing in listings_in(snapshot, name).items():
            if kind in USUAL_CONTENTS or not is_built_in(kind.group):
                must_list(snapshot, kind, name, kind.group or "Kubernetes", with_managers=True)
            elif listing.gap:
                unseen.add(plural(kind.name))
            found += [
                _as_content(kind, item) for item in listing if not is_known(item) and _is_worth_naming(kind, item)
            ]
        if found:
            namespace = snapshot.list(NAMESPACE, name=name)
            contents += [*(Deletion(NAMESPACE, item, is_data=True) for item in namespace), *found]
    if not unseen:
        return contents, []
    message = (
        f"{listed(sorted(unseen), 4)} cannot be listed, so any in namespace {listed(namespaces)} go with no backup"
    )
    return contents, [NOT_SAVED.at(Ref(NAMESPACE.name, namespaces[0]), message)]


def _is_worth_naming(kind: Kind, item: Obj) -> bool:
    if is_in_every_namespace(item):
        return False
    if not item.owner_uids or kind in (SECRET, CONFIG_MAP) or holds_volume_data(kind):
        return True
    return not (is_built_in(kind.group) or is_made_by_its_owner(item))


def _as_content(kind: Kind, item: Obj) -> Deletion:
    return Deletion(kind, item, note="not saved") if holds_volume_data(kind) else Deletion(kind, item, is_data=True)


def live_object(snapshot: Snapshot, item: Obj, namespace: str) -> tuple[Kind, Listing] | None:
    """Of any kind, read as Helm reads it. None if its kind isn't served."""
    if not (kind := served_kind(snapshot, item)):
        return None
    place = (item.namespace or namespace) if kind.namespaced else ""
    return kind, snapshot.probe(ReadObject(namespace=place, path=kind.path(place, item.name)))
