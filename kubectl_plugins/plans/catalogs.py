"""What can be installed, and from where, in terms that fit every engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from kubectl_plugins.plans.report import API_VERSION, Finding, State

if TYPE_CHECKING:
    from kubectl_plugins.cluster.client import Cluster
    from kubectl_plugins.cluster.writing import Writer
    from kubectl_plugins.plans.change import Change
    from kubectl_plugins.plans.removal import Removal

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Package:
    """One package in one catalog. `details` and `examples` are filled in only for `show`."""

    name: str
    engine: str
    catalog: str
    version: str = ""
    default_channel: str = ""
    display_name: str = ""
    description: str = ""
    keywords: Sequence[str] = ()
    kinds: Sequence[str] = ()
    installed_in: Sequence[str] | None = ()  # namespaces; None if we couldn't look
    install_command: str = ""
    # By camelCase name, which also makes the heading: text, a list of texts, or a table as a list of rows.
    details: Mapping[str, str | Sequence[str] | Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    examples: Sequence[Mapping[str, Any]] = ()

    def matches(self, text: str) -> bool:
        """Whether every word of `text` is in its names, description, keywords or kinds."""
        words = " ".join((self.name, self.display_name, *self.keywords, *self.kinds, self.description)).casefold()
        return all(word in words for word in text.casefold().split())

    def to_dict(self) -> dict[str, Any]:
        return {
            "apiVersion": API_VERSION,
            "kind": "Package",
            "name": self.name,
            "engine": self.engine,
            "catalog": self.catalog,
            "version": self.version or None,
            "defaultChannel": self.default_channel or None,
            "displayName": self.display_name,
            "description": self.description,
            "keywords": list(self.keywords),
            "kinds": list(self.kinds),
            "installedIn": None if self.installed_in is None else list(self.installed_in),
            "installCommand": self.install_command,
            **self.details,
        }


@dataclass(frozen=True, kw_only=True)
class Catalog:
    name: str
    namespace: str = ""
    engine: str
    source: str
    state: State
    finding: Finding | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "apiVersion": API_VERSION,
            "kind": "Catalog",
            "name": self.name,
            "namespace": self.namespace or None,
            "engine": self.engine,
            "source": self.source,
            "state": str(self.state),
            "findings": [self.finding.to_dict()] if self.finding else [],
        }


@dataclass(frozen=True)
class Found(Generic[T]):
    """`unsearched` says, a sentence each, where we couldn't look. An engine that is absent has nothing in either."""

    items: Sequence[T] = ()
    unsearched: Sequence[str] = ()
    searched: bool = False  # whether we could look anywhere


@dataclass(frozen=True, kw_only=True)
class CatalogRequest:
    name: str
    namespace: str
    image: str | None = None
    address: str | None = None
    display_name: str | None = None


class Shelf(Protocol):
    """An engine's side of op-catalog. No namespace means all of them."""

    def packages(self, cluster: Cluster, namespace: str | None, name: str | None) -> Found[Package]:
        """All that are on offer; or those of one `name`, with their details."""

    def catalogs(self, cluster: Cluster, namespace: str | None) -> Found[Catalog]: ...

    def can_add(self, cluster: Cluster, request: CatalogRequest) -> bool: ...

    def add(self, request: CatalogRequest, writer: Writer) -> Change:
        """Creates the catalog, or points it at the new source. It is run again after a conflict."""

    def removal(self, cluster: Cluster, name: str, namespace: str) -> Removal | None:
        """None if it has no such catalog. The operators that use it are among the `kept`."""
