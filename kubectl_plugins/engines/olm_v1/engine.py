"""OLM v1 behind the Engine seam. Every op-status and op-install imports this, so the rest loads when it is needed."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, NAME, answering_to, extensions_in, package_of
from kubectl_plugins.plans.assessment import Assessment, Detail
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.engine import Claim
from kubectl_plugins.plans.report import Report
from kubectl_plugins.plans.requests import InstallRequest


class OlmV1:
    name = NAME
    options = frozenset({"version", "channel", "catalog", "service_account"})

    def claim(self, snapshot: Snapshot, request: InstallRequest) -> Claim:
        extensions = snapshot.list(EXTENSION)
        if not extensions.seen:
            return Claim.NOT_SERVED if extensions.gap is Gap.NOT_SERVED else Claim.SERVED
        if any(package_of(extension) == request.package for extension in extensions):
            return Claim.INSTALLED
        # No API lists a catalog's packages.
        return Claim.SERVED if snapshot.list(CATALOG).absent else Claim.MAY_OFFER

    def install(self, request: InstallRequest, writer: Writer) -> Change:
        from kubectl_plugins.engines.olm_v1.install import install

        return install(request, writer)

    def operators(self, snapshot: Snapshot, namespace: str | None, now: float, *, waiting: bool) -> list[Report]:
        return [_judge(snapshot, each, now, Detail.BRIEF, None) for each in extensions_in(snapshot, namespace)]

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
        # A ClusterExtension is in no namespace, so its name finds it from any.
        found = answering_to(snapshot, name, namespace) or answering_to(snapshot, name, None)
        return [_judge(snapshot, each, now, detail, version) for each in found]


def _judge(snapshot: Snapshot, extension: Obj, now: float, detail: Detail, version: str | None) -> Report:
    from kubectl_plugins.engines.olm_v1.judge import judge

    return judge(Assessment(snapshot, now, detail), extension, version=version)


ENGINE = OlmV1()
