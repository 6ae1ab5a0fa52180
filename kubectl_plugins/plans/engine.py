"""The seam between the shared code and an engine."""

from __future__ import annotations

from enum import IntEnum
from typing import Protocol

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.plans.assessment import Detail
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.report import Report
from kubectl_plugins.plans.requests import InstallRequest


class Claim(IntEnum):
    """How strongly an engine answers to an install. The strongest claim wins."""

    NOT_SERVED = 0
    SERVED = 1
    MAY_OFFER = 2  # it cannot tell whether it has the package
    OFFERS = 3
    INSTALLED = 4
    SOLE = 5  # the request can mean no other engine, whatever the cluster holds


class Engine(Protocol):
    """Only `install` does I/O. The rest are pure, and read what they need from the snapshot."""

    name: str
    options: frozenset[str]  # the fields of InstallRequest that it understands

    def claim(self, snapshot: Snapshot, request: InstallRequest) -> Claim: ...

    def install(self, request: InstallRequest, writer: Writer) -> Change:
        """Checks, then writes. It raises Refused before the first write, and is run again after a conflict."""

    def operators(self, snapshot: Snapshot, namespace: str | None, now: float, *, waiting: bool) -> list[Report]:
        """A brief report on each operator in the namespace, or in all of them."""

    def status(
        self,
        snapshot: Snapshot,
        name: str,
        namespace: str | None,
        now: float,
        *,
        detail: Detail,
        waiting: bool,
        version: str | None,
    ) -> list[Report]:
        """A report on each operator that answers to `name`.

        When `waiting`, Ready means having arrived: at `version`, or else where the engine is taking it.
        """
