"""Whether a disruption budget will let a node's Pods go, and if not, whose field has to change. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.actions.verdicts.owners import causes_in
from kubectl_plugins.actions.verdicts.resources import ResourceVerdict, Verdicts
from kubectl_plugins.cluster.kinds import BUDGET, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import DrainRule
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import BUDGET_BLOCKS, BUDGET_MAY_BLOCK, DRAIN_WAITS, MOVED_ON_CORDON, PAUSED
from kubectl_plugins.health.nodes.evictions import controller_of, is_ready, selector_of
from kubectl_plugins.health.nodes.fitting import Fitting
from kubectl_plugins.health.nodes.rules import drain_rule_for, what_blocks
from kubectl_plugins.health.operators.pods import assess_pod, has_ended
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.owners import resource_above


class _Resource(NamedTuple):
    kind: Kind
    object: Obj
    verdict: ResourceVerdict
    rule: DrainRule | None

    @property
    def title(self) -> str:
        return f"{self.kind.name} {self.object.name}"


class BudgetCheck:
    """Of one budget, for those of its `pods` that are on one node."""

    def __init__(
        self, assessment: Assessment, verdicts: Verdicts, fitting: Fitting, budget: Obj, pods: Sequence[Obj]
    ) -> None:
        self._assessment, self._verdicts, self._fitting = assessment, verdicts, fitting
        self._budget, self._pods = budget, pods
        self._title = f"disruption budget {budget.namespace}/{budget.name}"

    def one_at_a_time(self) -> Verdict:
        """It allows fewer than there are. The rest follow only as replacements become ready elsewhere."""
        allowed = self._budget.number("status.disruptionsAllowed")
        stranded = [(pod, why) for pod in self._pods if (why := self._fitting.why_stranded(pod))]
        if len(stranded) < allowed or len(self._pods) <= allowed:
            return Verdict(State.READY, f"lets its {len(self._pods)} Pods go, {allowed} at a time")
        pod, why = stranded[0]
        message = f"{self._title} lets {allowed} of the node's {len(self._pods)} Pods go, "
        message += f"and then waits for Pod {pod.name} to come back, but {why}"
        finding = BUDGET_BLOCKS.at(self._budget, message, advice="Give those Pods another node to run on.")
        if len(stranded) == allowed:  # it depends on which goes first
            return Verdict(
                State.READY,
                "may hold the drain up",
                as_warning(replace(finding, message=f"{message}, unless that goes last")),
            )
        return Verdict(State.STUCK, f"lets only {allowed} go", finding)

    def at_zero(self) -> Verdict:
        budget, resource = self._budget, self._resource()
        start = f"{self._title}{f' of {resource.title}' if resource else ''} allows no eviction"
        if (failure := budget.condition("DisruptionAllowed")).get("reason") == "SyncFailed":
            advice = "Kubernetes cannot count its Pods. Give it a number as minAvailable."
            return _stuck(BUDGET_BLOCKS.at(budget, start, evidence=failure.text("message"), advice=advice))
        unready = [pod for pod in self._selected() if not is_ready(pod) and not has_ended(pod)]
        for pod in unready[:3]:
            if (fault := assess_pod(self._assessment, pod).finding) and fault.state is State.STUCK:
                return _stuck(self._verdicts.deepened(fault).behind(f"{start} while Pod {pod.name} is unwell"))
        operator = resource.verdict.operator if resource else None
        if operator and operator.state in (State.STUCK, State.FAILED):
            return _stuck(self._by_rule(start, resource) or causes_in(operator)[0].behind(start))
        expected, healthy = (budget.number(f"status.{count}") for count in ("expectedPods", "desiredHealthy"))
        if unready or budget.get("status", {}).get("disruptedPods") or expected > healthy:
            if resource and resource.verdict.cause:
                return _stuck(resource.verdict.cause.behind(start))
            waits_for = f"Pod {listed((pod.name for pod in unready), 3)}" if unready else "a replacement"
            return _waiting(DRAIN_WAITS.at(budget, f"{start} until {waits_for} is ready"))
        return self._of_resource(start, resource) if resource else _stuck(self._plain(start))

    def is_left_to_its_operator(self, verdict: Verdict) -> bool:
        return bool(verdict.finding and verdict.finding.code == MOVED_ON_CORDON.code)

    def _of_resource(self, start: str, resource: _Resource) -> Verdict:
        """All its Pods are well, so only its operator can change that."""
        budget, pod, verdict = self._budget, self._pods[0], resource.verdict
        paused = next((finding for finding in verdict.findings if finding.code == PAUSED.code), None)
        if finding := self._by_rule(start, resource):
            return _stuck(finding)
        if cause := verdict.cause or paused:
            return _stuck(replace(cause.behind(start), state=State.STUCK))
        if not (resource.rule and resource.rule.moves_once_cordoned and verdict.operator):
            who = f"its operator, {verdict.operator.name}," if verdict.operator else "its operator"
            message = f"{start} now, and whether {who} moves Pod {pod.name} once the node is cordoned isn't known"
            advice = (
                f"Its docs say so, or name the field of {resource.title} to change. An edit of the budget won't last."
            )
            return Verdict(State.UNKNOWN, "allows none now", BUDGET_MAY_BLOCK.at(budget, message, advice=advice))
        if not any(self._may_take_over(peer) for peer in self._peers()):
            message = f"{start}, and none of its other Pods can run on another node to take over from {pod.name}"
            return _stuck(BUDGET_BLOCKS.at(budget, message, advice=f"Give {resource.title} a Pod on another node."))
        if self._fitting.is_open(pod.text("spec.nodeName")):
            message = f"{verdict.operator.name} moves the work of Pod {pod.name} once the node is cordoned"
            return Verdict(State.READY, "is released once the node is cordoned", MOVED_ON_CORDON.at(budget, message))
        return _waiting(
            DRAIN_WAITS.at(budget, f"{start} until {verdict.operator.name} has moved the work of Pod {pod.name}")
        )

    def _by_rule(self, start: str, resource: _Resource | None) -> Finding | None:
        if not (resource and resource.rule and (blocked := what_blocks(resource.rule, resource.object))):
            return None
        item, words = resource.object, ("--type=merge", "-p", blocked.patch)
        finding = BUDGET_BLOCKS.at(self._budget, f"{start}, since {blocked.because}", advice=blocked.advice)
        operator = resource.verdict.operator
        if operator and (causes := causes_in(operator)) and operator.state is not State.PROGRESSING:
            # Nothing would act on the edit.
            return causes[0].behind(f"{finding.message}, and nothing would act on a change")
        if blocked.patch:
            fix = self._assessment.origin.kubectl(
                "patch", resource.kind.resource, item.name, *words, namespace=item.namespace
            )
            finding = self._verdicts.lasting(replace(finding, fix=fix), item)
        return finding

    def _plain(self, start: str) -> Finding:
        budget = self._budget
        limit = next(
            name for name in ("maxUnavailable", "minAvailable") if name == "minAvailable" or name in budget.part("spec")
        )
        message = f"{start}: it has {limit} {budget.at(f'spec.{limit}')}, and {counted(len(self._selected()), 'Pod')}"
        patch = '{"spec": {"minAvailable": null, "maxUnavailable": 1}}'
        if not controller_of(self._pods[0]).text("apiVersion").startswith("apps/"):  # Kubernetes cannot count those
            patch = '{"spec": {"minAvailable": 0, "maxUnavailable": null}}'
        fix = self._assessment.origin.kubectl(
            "patch", BUDGET.resource, budget.name, "--type=merge", "-p", patch, namespace=budget.namespace
        )
        advice = (
            "Run more replicas. Or let Pods go, which may mean downtime:"
            if limit == "minAvailable"
            else "Let a Pod go:"
        )
        return self._verdicts.lasting(BUDGET_BLOCKS.at(budget, message, advice=advice, fix=fix), budget)

    def _resource(self) -> _Resource | None:
        snapshot = self._assessment.snapshot
        if not (above := resource_above(snapshot, self._budget)) and not self._budget.owner_uids:
            # Some operators set no owner on a budget. One that someone has applied is theirs to edit.
            managers = snapshot.list(BUDGET, self._budget.namespace, with_managers=True).named(self._budget.name)
            names = [
                entry.text("manager")
                for entry in managers.parts("metadata.managedFields")
                if not entry.get("subresource")
            ]
            is_a_persons = any(name.startswith(("kubectl", "helm", "kustomize", "argocd")) for name in names)
            above = None if is_a_persons else resource_above(snapshot, self._pods[0])
        if not above:
            return None
        return _Resource(*above, self._verdicts.on(*above), drain_rule_for(self._assessment.origin, above[0]))

    def _selected(self) -> Sequence[Obj]:
        selector = selector_of(self._budget)
        return (
            ()
            if selector is None
            else self._assessment.snapshot.list(POD, self._budget.namespace, labels=selector).items
        )

    def _peers(self) -> list[Obj]:
        own = {pod.uid for pod in self._pods}
        nearby = self._assessment.snapshot.list(POD, self._budget.namespace)
        return [pod for pod in nearby if pod.owner_uids & self._pods[0].owner_uids and pod.uid not in own]

    def _may_take_over(self, peer: Obj) -> bool:
        node = peer.text("spec.nodeName")
        is_elsewhere = node != self._pods[0].text("spec.nodeName") and self._fitting.is_open(node)
        return not has_ended(peer) and (is_elsewhere or not self._fitting.why_stranded(peer))


def _stuck(finding: Finding) -> Verdict:
    return Verdict(State.STUCK, "allows no eviction", finding)


def _waiting(finding: Finding) -> Verdict:
    return Verdict(State.PROGRESSING, "allows no eviction yet", finding)
