"""What can be installed, and from where, in terms that fit every engine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.report import API_VERSION
from kubectl_plugins.support.errors import InvalidRequest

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
class SearchResult(Generic[T]):
    """`unsearched` says, a sentence each, where we couldn't look. An engine that is absent has nothing in either."""

    items: Sequence[T] = ()
    unsearched: Sequence[str] = ()
    searched: bool = False  # whether we could look anywhere

    def __iter__(self) -> Iterator[T]:
        return iter(self.items)


@dataclass(frozen=True, kw_only=True)
class CatalogOptions:
    name: str
    namespace: str = ""
    image: str | None = None
    address: str | None = None
    display_name: str | None = None

    def __post_init__(self) -> None:
        if bool(self.image) == bool(self.address):
            raise InvalidRequest("give either an IMAGE or --address")
        if not is_object_name(self.name):
            raise InvalidRequest(
                f'"{self.name}" cannot be a catalog\'s name', fix="Use lower-case letters, digits and dashes."
            )
