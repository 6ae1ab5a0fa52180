"""The verdict on many clusters. Its JSON form is a contract."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.model.codes import EXPECTATION_UNKNOWN, SAME_CLUSTER, UNEXPECTED_VERSION
from kubectl_plugins.model.finding import Finding, Ref, State, worst
from kubectl_plugins.model.identity import FleetOperator, fleet_operators
from kubectl_plugins.model.operand import Operand
from kubectl_plugins.model.problems import Problem, problems_of
from kubectl_plugins.model.report import NotChecked, Report, verdict_fields
from kubectl_plugins.model.wording import listed

OPERATOR = "Operator"  # the kind of a finding's object, where it is about an operator that isn't there


@dataclass(frozen=True)
class ClusterReport:
    """`findings` are those that belong to none of its `operators`: that it is unreachable, or lacks one."""

    context: str
    operators: tuple[Report, ...] = ()
    findings: tuple[Finding, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    operands: tuple[Operand, ...] = ()
    is_checked: bool = True
    identity: str = ""
    checked_at: float = field(default=0.0, compare=False)  # the last time that it was, in seconds since the epoch

    @property
    def state(self) -> State:
        return worst(*(report.state for report in self.reports))

    @property
    def stand_ins(self) -> list[Report]:
        """So that a cluster that fails, or an operator that is missing, is a row like any other."""
        return [
            Report(
                self.context,
                finding.object.name if finding.object.kind == OPERATOR else "",
                finding.object.namespace if finding.object.kind == OPERATOR else "",
                "",
                finding.state,
                findings=(finding,),
            )
            for finding in self.findings
            if finding.state is not State.READY
        ]

    @property
    def reports(self) -> list[Report]:
        return [*self.stand_ins, *self.operators]

    @property
    def problems(self) -> list[Problem]:
        return problems_of(self.operators, self.operands)

    @property
    def all_not_checked(self) -> list[NotChecked]:
        return sorted({*self.not_checked, *(gap for report in self.operators for gap in report.not_checked)})

    def to_dict(self) -> dict[str, Any]:
        about = {"context": self.context, "state": str(self.state), "checked": self.is_checked}
        return about | verdict_fields(self.findings, self.not_checked)


@dataclass(frozen=True)
class FleetReport:
    """`to_dict()` is what `-o json` prints."""

    clusters: tuple[ClusterReport, ...]
    is_listing: bool = True  # so the operators' health doesn't decide the exit code
    of_operands: bool = False

    @property
    def reports(self) -> list[Report]:
        """One for each operator in each cluster, and one in the place of each that we couldn't find or see."""
        return [report for cluster in self.clusters for report in cluster.reports]

    @property
    def state(self) -> State:
        return worst(*(cluster.state for cluster in self.clusters))

    @property
    def exit_code(self) -> int:
        if not self.is_listing:
            return self.state.exit_code
        about_versions = (
            finding
            for report in self.reports
            for finding in report.findings
            if finding.code in (UNEXPECTED_VERSION.code, EXPECTATION_UNKNOWN.code)
        )
        about_clusters = (finding for cluster in self.clusters for finding in cluster.findings)
        return worst(*(finding.state for finding in (*about_versions, *about_clusters))).exit_code

    @property
    def operators(self) -> list[FleetOperator]:
        return fleet_operators(report for report in self.reports if report.name)

    @property
    def findings(self) -> list[Finding]:
        """About the fleet as a whole."""
        contexts: dict[str, list[str]] = {}
        for cluster in self.clusters:
            if cluster.identity:
                contexts.setdefault(cluster.identity, []).append(cluster.context)
        return [
            SAME_CLUSTER.at(Ref("Context", names[0]), f"contexts {listed(names)} lead to the same cluster")
            for names in contexts.values()
            if len(names) > 1
        ]

    def to_dict(self) -> dict[str, Any]:
        def from_all(part: str) -> list[dict[str, Any]]:
            return [
                {"context": cluster.context} | entry.to_dict()
                for cluster in self.clusters
                for entry in getattr(cluster, part)
            ]

        return {
            "apiVersion": "v1",
            "kind": "List",
            "items": from_all("operands" if self.of_operands else "reports"),
            "findings": [*from_all("findings"), *(finding.to_dict() for finding in self.findings)],
            "problems": from_all("problems"),
            "notChecked": from_all("not_checked"),
            "clusters": [cluster.to_dict() for cluster in self.clusters],
            "operators": [operator.to_dict() for operator in self.operators],
        }
