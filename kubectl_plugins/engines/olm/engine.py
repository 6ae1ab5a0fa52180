"""OLM's operators, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, StatusOptions
from kubectl_plugins.engines.olm.api.csv import copies, originals, package_of, source_namespace
from kubectl_plugins.engines.olm.api.kinds import NAME
from kubectl_plugins.engines.olm.api.operator import answering_to, crd_users_among, names_claimed_by, operators_in
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, modes_lacking, target_flags
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser
from kubectl_plugins.ownership.marks import InstallName
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


class Olm(Engine[Obj]):
    name = NAME
    title = "OLM v0"
    way_back = (
        "Upgrade to a version that has the fix, or undo a setting with --env or --config. "
        "Or remove it with op-uninstall, which keeps its resources, and install the earlier --version."
    )

    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Obj]:
        return operators_in(snapshot, namespace)

    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
        return answering_to(snapshot, name, namespace)

    def judge(self, snapshot: Snapshot, operator: Obj, now: float, options: StatusOptions) -> Report:
        from kubectl_plugins.engines.olm.status.operator import judge_operator

        return judge_operator(snapshot, operator, now, options)

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        return crd_users_among(originals(snapshot, namespace))

    def installs(self, snapshot: Snapshot) -> set[InstallName]:
        return {
            InstallName(operator.namespace, name)
            for operator in operators_in(snapshot, None)
            for name in (operator.name, *names_claimed_by(operator))
        }

    def users_of(self, snapshot: Snapshot, report: Report) -> list[CrdUser]:
        names = {
            name
            for operator in answering_to(snapshot, report.name, report.namespace)
            for name in (operator.name, operator.text("status.installedCSV"), operator.text("status.currentCSV"))
        }
        return [
            user for user in self.crd_users(snapshot, report.namespace) if user.owns and user.operator.name in names
        ]

    def serves_from(self, snapshot: Snapshot, name: str, namespace: str) -> str:
        return next(
            (source_namespace(copy) for copy in copies(snapshot, namespace) if name in (copy.name, package_of(copy))),
            "",
        )

    def widen_command(self, snapshot: Snapshot, user: CrdUser, namespace: str) -> ShellCommand:
        own = user.operator.namespace
        spec = originals(snapshot, own).named(user.operator.name).part("spec")
        choices = [(user.targets or frozenset()) | {namespace}, GLOBAL] if namespace else [GLOBAL]
        targets = next((choice for choice in choices if not modes_lacking(spec, choice, own)), None)
        return (
            snapshot.origin.plugin("op-groups", "set-targets", *target_flags(targets), "--wait", namespace=own)
            if targets
            else NO_COMMAND
        )


ENGINE = Olm()
