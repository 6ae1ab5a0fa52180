"""op-status --nodes: the check before a cluster upgrade."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from kubectl_plugins.actions.status.judging import RulesFile, judging
from kubectl_plugins.actions.verdicts.nodes import Drains
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.kinds import NODE, POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.verdict import with_fixes_gated
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.finding import in_order, worst
from kubectl_plugins.model.report import NodeReport, NodesReport, Report, not_checked
from kubectl_plugins.model.summary import summary_of
from kubectl_plugins.model.wording import counted, flag_for
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.quoting import ShellCommand


def check_nodes(cluster: Source, *, probe: bool = True, health_rules: RulesFile = None) -> Report:
    """Whether each node can be drained, as its `members`. Its `findings` have each blocker and deadlock once."""
    return Nodes.of().read_one(judging(cluster, probe, health_rules))


@dataclass(frozen=True, kw_only=True)
class Nodes(Awaited):
    scope = "the cluster"

    @classmethod
    def of(cls, name: str | None = None, **others: Any) -> Nodes:
        if name is not None:
            raise InvalidRequest("--nodes takes no NAME", fix="For one node, ask for node/NAME.")
        if given := [flag for flag in ("engine", "all_components", "version") if others.get(flag)]:
            raise InvalidRequest(f"{flag_for(given[0])} doesn't go with --nodes")
        return cls(name="the nodes", namespace="", engine="")

    def read_one(self, source: Source) -> Report:
        return gather(source, lambda snapshot: self.assess(snapshot, source.now()))

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        return self.one(snapshot, now)

    def one(self, snapshot: Snapshot, now: float) -> Report:
        shared = Assessment(snapshot, now, Detail.TROUBLE)
        pods, nodes = shared.snapshot.list(POD), shared.snapshot.list(NODE)
        drains, members = Drains(shared), []
        if shared.need(nodes, NODE.name) and shared.need(pods, POD.name) and not snapshot.missing:
            by_node: dict[str, list[Obj]] = defaultdict(list)
            for pod in pods:
                by_node[pod.text("spec.nodeName")].append(pod)
            for node in nodes:
                drains.assess(own := Assessment(snapshot, now, Detail.TROUBLE), node, by_node[node.name])
                members.append(NodeReport(**vars(with_fixes_gated(own.aside, own.report(node.name, "", "")))))
            shared.found(*drains.admission.deadlocks(pods.items))
        findings = (*shared.findings, *(finding for member in members for finding in member.findings))
        summary = replace(
            summary_of(snapshot.origin.context, members),
            name=counted(len(members), "node"),
            state=worst(*(each.state for each in members), *(each.state for each in shared.findings)),
            findings=in_order({(each.code, each.object): each for each in findings}.values()),
            not_checked=not_checked(shared.snapshot),
        )
        return NodesReport(**vars(summary), own_findings=tuple(shared.findings))

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin("op-status", "--nodes", "--wait")
