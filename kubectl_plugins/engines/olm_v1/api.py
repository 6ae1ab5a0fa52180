"""OLM v1's kinds, and how its objects refer to each other."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.controllers import CrdUser

NAME = "olm-v1"
_GROUP = "olm.operatorframework.io"
EXTENSION = Kind(f"{_GROUP}/v1", "ClusterExtension", "clusterextensions", namespaced=False)
CATALOG = Kind(f"{_GROUP}/v1", "ClusterCatalog", "clustercatalogs", namespaced=False)
CATALOG_NAME_LABEL = f"{_GROUP}/metadata.name"
_OWNED = Selector.parse(f"{_GROUP}/owner-kind=ClusterExtension")


def package_of(extension: Obj) -> str:
    return extension.text("spec.source.catalog.packageName")


def extensions_in(snapshot: Snapshot, namespace: str | None) -> list[Obj]:
    """They belong to the cluster, but each installs into one namespace."""
    return [
        extension for extension in snapshot.list(EXTENSION) if namespace in (None, extension.text("spec.namespace"))
    ]


def answering_to(snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
    """The ClusterExtension with this name, or else those of the package with this name."""
    extensions = extensions_in(snapshot, namespace)
    named = [extension for extension in extensions if extension.name == name]
    return named or [extension for extension in extensions if package_of(extension) == name]


def is_owned_by(item: Obj, extension: Obj) -> bool:
    labelled = _OWNED.matches(item.labels) and item.labels.get(f"{_GROUP}/owner-name") == extension.name
    return labelled or any(owner.text("uid") == extension.uid for owner in item.parts("metadata.ownerReferences"))


def owned_by(snapshot: Snapshot, extension: Obj, kind: Kind, *, metadata_only: bool = False) -> Listing:
    """What the extension installed of this kind."""
    listing = snapshot.list(kind, extension.text("spec.namespace"), labels=_OWNED, metadata_only=metadata_only)
    owned = (resource for resource in listing if is_owned_by(resource, extension))
    return Listing(tuple(sorted(owned, key=lambda resource: resource.name)), listing.gap)


def selects(extension: Obj, catalog: Obj) -> bool:
    try:
        selector = Selector.from_object(extension.part("spec.source.catalog.selector"))
    except ValueError:
        return False
    return selector.matches({CATALOG_NAME_LABEL: catalog.name} | catalog.labels)


def current(subject: Obj, condition_type: str) -> Obj:
    """The condition, if it speaks of the present spec."""
    condition = subject.condition(condition_type)
    return condition if condition.number("observedGeneration", -1) >= subject.number("metadata.generation") else Obj()


def as_owner_of(extension: Obj, crds: Iterable[Obj]) -> CrdUser:
    return CrdUser(
        operator=Ref(extension.kind, extension.name, extension.text("spec.namespace")),
        engine=NAME,
        crds=frozenset(crd.name for crd in crds),
        evidence="OLM v1 installed them with it",
        targets=frozenset({extension.text("spec.config.inline.watchNamespace")}),
    )
