"""KUDO behind the Engine seam. Every op-status and op-install imports this, so the rest loads when it is needed."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.kudo.api import INSTANCE, NAME, answering_to, is_location, operator_of
from kubectl_plugins.plans.assessment import Detail
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.engine import Claim
from kubectl_plugins.plans.report import Report
from kubectl_plugins.plans.requests import InstallRequest

_OWN_OPTIONS = frozenset({"instance", "parameters", "parameter_files", "app_version", "repo", "skip_instance", "plan"})


class Kudo:
    name = NAME
    options = _OWN_OPTIONS | {"version"}

    def claim(self, snapshot: Snapshot, request: InstallRequest) -> Claim:
        if is_location(request.package) or request.options & _OWN_OPTIONS:
            return Claim.SOLE
        instances = snapshot.list(INSTANCE, request.namespace)
        if not instances.seen:
            return Claim.NOT_SERVED if instances.gap is Gap.NOT_SERVED else Claim.SERVED
        # Only a repository knows what is on offer, and none is asked before the engine is chosen.
        installed = any(operator_of(snapshot, instance) == request.package for instance in instances)
        return Claim.INSTALLED if installed else Claim.MAY_OFFER

    def install(self, request: InstallRequest, writer: Writer) -> Change:
        from kubectl_plugins.engines.kudo.install import install

        return install(request, writer)

    def operators(self, snapshot: Snapshot, namespace: str | None, now: float, *, waiting: bool) -> list[Report]:
        return [_judge(snapshot, instance, now, Detail.BRIEF, None) for instance in snapshot.list(INSTANCE, namespace)]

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
        return [
            _judge(snapshot, instance, now, detail, version) for instance in answering_to(snapshot, name, namespace)
        ]


def _judge(snapshot: Snapshot, instance: Obj, now: float, detail: Detail, version: str | None) -> Report:
    from kubectl_plugins.engines.kudo.judge import judge_status

    return judge_status(snapshot, instance, now, detail, version)


ENGINE = Kudo()
