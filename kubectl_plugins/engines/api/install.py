"""The install capability: options in, a plan out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import ClassVar, Generic, TypeVar

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.model.codes import NAMESPACE_NOT_FOUND, Refused
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.wording import flag_for
from kubectl_plugins.model.writes import Create
from kubectl_plugins.support.errors import InvalidRequest


@dataclass(frozen=True, kw_only=True)
class InstallOptions:
    """What every engine takes. Each adds its own fields, in which None means: keep what is there."""

    package: str
    namespace: str
    explicit_namespace: bool = True
    create_namespace: bool = False
    version: str | None = None
    force: bool = False

    def refuse_empty(self, *names: str) -> None:
        """An unset shell variable must not pass for "the default"."""
        for name in names:
            if (value := getattr(self, name)) is not None and not value:
                raise InvalidRequest(f"{flag_for(name)} is empty")


class Preference(IntEnum):
    """How strongly an engine answers to an install. The strongest claim wins."""

    NOT_SERVED = 0
    SERVED = 1
    DOUBTS = 2  # it lacks the package, but has one of a similar name, or a catalog that is down
    MAY_OFFER = 3  # it will find out before it writes
    UNCHECKED = 4  # it may have to write without knowing, which a doubt rules out
    OFFERS = 5
    INSTALLED = 6


Options = TypeVar("Options", bound=InstallOptions)


class Installer(ABC, Generic[Options]):
    """`INSTALLER` in an engine's `install` module. One is made for each install."""

    engine: ClassVar[str]
    options_type: ClassVar[type[InstallOptions]]
    own_options: ClassVar[Collection[str]] = ()  # any of these chooses it

    def __init__(self, cluster: Cluster, options: Options, dry_run: DryRun) -> None:
        self.cluster = cluster
        self.options = options
        self.dry_run = dry_run

    @classmethod
    def option_names(cls) -> set[str]:
        return {field.name for field in fields(cls.options_type)}

    @staticmethod
    @abstractmethod
    def claim(snapshot: Snapshot, package: str, namespace: str) -> Preference: ...

    @staticmethod
    def check_claim(snapshot: Snapshot, package: str) -> Preference:
        """A costlier look, for a claim that is UNCHECKED and would win."""
        return Preference.UNCHECKED

    @property
    def operator_name(self) -> str:
        """What op-status calls it."""
        return self.options.package

    @abstractmethod
    def plan(self) -> Installation:
        """Reads and checks, and writes nothing. It may raise Refused, and is called again after a conflict."""

    @abstractmethod
    def diff(self) -> Diff:
        """What that would change in the operator, and what it would break."""


def must_create_namespace(snapshot: Snapshot, options: InstallOptions) -> bool:
    """Refuses a namespace that is going away, or is absent and wasn't asked for."""
    found = snapshot.list(NAMESPACE, name=options.namespace, metadata_only=True)
    subject = Ref("Namespace", options.namespace)
    if found.first.deleting:
        message = f"namespace {options.namespace} is being deleted"
        raise Refused(NAMESPACE_NOT_FOUND.at(subject, message, advice="Wait until it is gone, or choose another."))
    if found.absent and not options.create_namespace:
        message = f"namespace {options.namespace} does not exist"
        fix = snapshot.origin.kubectl("create", "namespace", options.namespace)
        raise Refused(NAMESPACE_NOT_FOUND.at(subject, message, advice="Add --create-namespace, or run:", fix=fix))
    return found.absent


def new_namespace(name: str) -> Create:
    return Create(NAMESPACE, {"metadata": {"name": name}})


def is_location(package: str) -> bool:
    """Whether it is a path or a URL. A bare name never means a folder that happens to have it."""
    return "/" in package or "\\" in package or package in (".", "..") or package.endswith((".tgz", ".tar.gz"))
