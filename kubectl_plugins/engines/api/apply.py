"""The apply capability: what an engine's own objects mean among a user's manifests. Pure."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_PREVIEW
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.upgrades.preview import Preview


@dataclass(frozen=True)
class Written:
    wanted: Obj
    before: Obj  # empty if there was none
    after: Obj


class Applier(ABC):
    """`APPLIER` in an engine's `apply` module. `everything` is the whole input."""

    engine: str
    title: str
    operator_kind: Kind
    catalog_kind: Kind | None = None

    def identify(self, operator: Obj) -> tuple[str, str]:
        """The name and the namespace that its report has."""
        return operator.name, operator.namespace

    def check(self, snapshot: Snapshot, everything: Sequence[Manifest]) -> Iterable[Finding]:
        """What needs no catalog."""
        return ()

    def uses(self, operator: Obj, catalog: Obj) -> bool:
        return False

    def prepare(self, snapshot: Snapshot, operator: Obj, everything: Sequence[Manifest], now: float) -> Obj:
        """What to apply for it, once its catalog serves. It may raise Refused."""
        return operator

    def check_result(self, snapshot: Snapshot, tried: Written) -> Finding | None:
        """Given the server's answer to a dry run."""
        return None

    def follow_catalog(self, written: Obj) -> Change:
        raise NotImplementedError

    @abstractmethod
    def follow(self, snapshot: Snapshot, together: Sequence[Written], now: float) -> list[Change]:
        """What to wait for, for each operator of one namespace."""

    def diff(self, snapshot: Snapshot, tried: Written, *, is_changed: bool) -> Diff:
        preview = Preview(snapshot, *self.identify(tried.wanted), self.engine)
        if is_changed:
            message = f"what {self.title} makes of the changed {tried.wanted.kind} cannot be seen beforehand"
            preview.found(CANNOT_PREVIEW.at(tried.wanted, message))
        return preview.diff(is_pending=is_changed)
