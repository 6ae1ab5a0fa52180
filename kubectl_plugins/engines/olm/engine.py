"""OLM behind the Engine seam."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm.discovery import find, operators_in
from kubectl_plugins.engines.olm.goal import Goal
from kubectl_plugins.engines.olm.judge import judge_lone_csv, judge_subscription
from kubectl_plugins.engines.olm.kinds import ENGINE_NAME, SUBSCRIPTION
from kubectl_plugins.engines.olm.packages import manifests
from kubectl_plugins.engines.olm.subscriptions import Install, is_manual, pin_of
from kubectl_plugins.plans.assessment import Detail
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.engine import Claim
from kubectl_plugins.plans.report import Report
from kubectl_plugins.plans.requests import InstallRequest
from kubectl_plugins.versions import is_newer


class Olm:
    name = ENGINE_NAME
    options = frozenset(
        {"version", "channel", "catalog", "approval", "approve", "approve_shared", "make_namespace_manual"}
        | {"target_namespaces", "watch_all_namespaces", "env", "config"}
    )

    def claim(self, snapshot: Snapshot, request: InstallRequest) -> Claim:
        subscriptions = snapshot.list(SUBSCRIPTION, request.namespace)
        offers = manifests(snapshot, request.namespace, request.package)
        if subscriptions.gap is Gap.NOT_SERVED:
            return Claim.NOT_SERVED
        if any(each.text("spec.name") == request.package for each in subscriptions):
            return Claim.INSTALLED
        return Claim.OFFERS if offers else Claim.SERVED if offers.seen else Claim.MAY_OFFER

    def install(self, request: InstallRequest, writer: Writer) -> Change:
        from kubectl_plugins.engines.olm.installing import install

        return install(request, writer)

    def operators(self, snapshot: Snapshot, namespace: str | None, now: float, *, waiting: bool) -> list[Report]:
        return [_judge(snapshot, each, now, Detail.BRIEF, waiting, None) for each in operators_in(snapshot, namespace)]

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
        return [_judge(snapshot, each, now, detail, waiting, version) for each in find(snapshot, name, namespace)]


def _judge(snapshot: Snapshot, operator: Obj, now: float, detail: Detail, waiting: bool, version: str | None) -> Report:
    if operator.kind != SUBSCRIPTION.name:
        return judge_lone_csv(snapshot, operator, now, detail, version)
    if version:
        goal = Goal(version=version.removeprefix("v"), exact=True)
    elif not waiting:
        goal = Goal()
    elif is_manual(operator):
        install, pin = Install.read(snapshot, operator), pin_of(operator)
        goal = Goal(version=pin, exact=True) if is_newer(pin, install.version_of(install.installed)) else Goal()
    else:
        goal = Goal(follow_channel=True)
    return judge_subscription(snapshot, operator, goal, now, detail)


ENGINE = Olm()
