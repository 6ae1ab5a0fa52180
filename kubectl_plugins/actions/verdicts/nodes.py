"""The one verdict on whether a node can be drained. It evicts nothing, not even as a dry run. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from kubectl_plugins.actions.verdicts.budgets import BudgetCheck
from kubectl_plugins.actions.verdicts.owners import causes_in, operator_behind
from kubectl_plugins.actions.verdicts.resources import Verdicts
from kubectl_plugins.cluster.kinds import BUDGET, NODE, POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health import codes
from kubectl_plugins.health.assessment import Assessment, Detail, Verdict
from kubectl_plugins.health.nodes.admission import CREATION, EVICTION, Admission
from kubectl_plugins.health.nodes.evictions import Answer, Budgets, Eviction, evictions, is_drained, is_ready
from kubectl_plugins.health.nodes.fitting import Fitting
from kubectl_plugins.health.operators.pods import has_ended
from kubectl_plugins.health.operators.webhooks import Webhook
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.wording import counted, listed

_SECONDS_PAST_ITS_END = 60.0


class Drains:
    """What all nodes' verdicts share."""

    def __init__(self, assessment: Assessment) -> None:
        self._shared, snapshot = assessment, assessment.snapshot
        self._budgets, self._nodes = snapshot.list(BUDGET), snapshot.list(NODE)
        self._index = snapshot.derived(Budgets, [self._budgets], lambda: Budgets(self._budgets))
        self._fitting = Fitting(snapshot, self._nodes.items)
        self._verdicts = Verdicts(Assessment(snapshot, assessment.now, Detail.TROUBLE))
        self.admission = Admission(assessment)
        self._of_evictions = self.admission.taking(EVICTION)
        closed = (webhook for webhook in self.admission.taking(CREATION) if not webhook.is_ignored)
        self._confined: dict[str, list[Webhook]] = defaultdict(list)  # by the one node that has all their Pods
        for webhook in closed:
            if len(nodes := {pod.text("spec.nodeName") for pod in self._serving(webhook)}) == 1:
                self._confined[nodes.pop()].append(webhook)

    def assess(self, assessment: Assessment, node: Obj, pods: Sequence[Obj]) -> None:
        drained = [pod for pod in pods if is_drained(pod)]
        is_cordoned = node.at("spec.unschedulable") is True
        left = f"{counted(len(drained), 'Pod')} to evict"
        assessment.step(Ref.to(node), State.READY, f"cordoned, with {left}" if is_cordoned else left)
        if not (assessment.need(self._budgets, BUDGET.name) and assessment.need(self._nodes, NODE.name)):
            return
        staying = [pod for pod in drained if not (pod.deleting or has_ended(pod))]
        if staying and node.condition("Ready", "Unknown"):
            message = f"the kubelet of node {node.name} doesn't answer, so its evicted Pods would never end"
            advice = "Bring the node back. If its machine is gone for good, delete the Node."
            assessment.found(codes.NODE_UNREACHABLE.at(node, message, advice=advice))
        for webhook in self._of_evictions:
            self._assess_webhook(assessment, webhook, staying)
        self._assess_budgets(assessment, list(evictions(drained, self._index)))
        for pod in (pod for pod in drained if pod.deleting):
            _assess_ending(assessment, pod, is_cordoned=is_cordoned)
        assessment.found(self._stranded(node, staying), *self._webhooks_that_go(node, staying))

    def _assess_budgets(self, assessment: Assessment, answers: Sequence[Eviction]) -> None:
        groups: dict[tuple[str, ...], list[Eviction]] = defaultdict(list)
        for eviction in (eviction for eviction in answers if eviction.budgets):
            groups[tuple(budget.uid for budget in eviction.budgets)].append(eviction)
        released: list[Obj] = []
        for group in sorted(groups.values(), key=lambda group: group[-1].answer is not Answer.NONE_ALLOWED):
            (_, answer, (budget, *others)), pods = group[-1], [eviction.pod for eviction in group]
            # A primary that has handed over is a replica, and counts against their budget.
            pods += (pod for pod in released if pod.owner_uids & budget.owner_uids)
            check = BudgetCheck(self._shared, self._verdicts, self._fitting, budget, pods)
            if answer is Answer.SEVERAL_BUDGETS:
                verdict = Verdict(State.STUCK, "overlaps with another", _overlap(pods[0], [budget, *others]))
            elif answer is Answer.BUDGET_STALE:
                message = f"Kubernetes has not counted for disruption budget {budget.namespace}/{budget.name} yet"
                verdict = Verdict(State.PROGRESSING, "not counted yet", codes.DRAIN_WAITS.at(budget, message))
            elif answer is Answer.NONE_ALLOWED:
                verdict = check.at_zero()
                released += pods if check.is_left_to_its_operator(verdict) else ()
            elif len(pods) > budget.number("status.disruptionsAllowed"):
                verdict = check.one_at_a_time()
            else:
                continue
            assessment.found(verdict.finding)
            assessment.step(Ref.to(budget), verdict.state, verdict.message, 1)
            for pod in pods if verdict.state is not State.READY else ():
                assessment.step(Ref.to(pod), verdict.state, "cannot be evicted now", 2, counts=False)

    def _assess_webhook(self, assessment: Assessment, webhook: Webhook, pods: Sequence[Obj]) -> None:
        if not any(self.admission.is_called(webhook, EVICTION, pod) for pod in pods):
            return
        endpoint, start = webhook.endpoint, f"{webhook.title} decides on evictions"
        trouble = endpoint.trouble_in_objects(self._shared) if endpoint.name else None
        if trouble and not webhook.is_ignored:
            start = f"{start}, fails closed, and is down"
            operator = operator_behind(self._shared, endpoint)
            causes = causes_in(self._verdicts.with_root_causes(operator)) if operator else []
            advice = f"Bring it back. If it is gone for good, delete {webhook.owner.kind} {webhook.owner.name}."
            own = codes.EVICTION_WEBHOOK_DOWN.at(webhook.owner, f"{start}: {trouble.why}", advice=advice)
            assessment.found(causes[0].behind(start) if causes else own)
        elif not trouble and all(rule.texts("resources") == ["pods/eviction"] for rule in webhook.entry.parts("rules")):
            # A policy engine takes evictions along with all else, and is not about drains.
            message = f"{start}, and may refuse one until its operator has moved the Pod. Objects don't show whether"
            assessment.found(codes.EVICTION_WEBHOOK.at(webhook.owner, f"{message} it will"))

    def _stranded(self, node: Obj, pods: Sequence[Obj]) -> Finding | None:
        by_reason: dict[str, list[str]] = defaultdict(list)
        for pod in pods:
            if why := self._fitting.why_stranded(pod):
                by_reason[why].append(f"{pod.namespace}/{pod.name}")
        if not by_reason:
            return None
        reasons = "; ".join(f"{listed(names, 3)} ({why})" for why, names in by_reason.items())
        return codes.PODS_STRANDED.at(node, f"draining node {node.name} would strand {reasons}")

    def _webhooks_that_go(self, node: Obj, pods: Sequence[Obj]) -> list[Finding]:
        findings: dict[object, Finding] = {}
        for webhook in self._confined[node.name]:
            if is_drained(self._serving(webhook)[0]) and (
                held := [pod for pod in pods if self.admission.is_called(webhook, CREATION, pod)]
            ):
                message = f"{webhook.title} fails closed and has all its Pods on node {node.name}"
                message += f", so the replacements of {counted(len(held), 'Pod')} cannot be created until it is back"
                advice = "Run one of its Pods on another node first."
                findings.setdefault(
                    webhook.endpoint, codes.WEBHOOK_GOES_ALONG.at(webhook.owner, message, advice=advice)
                )
        return list(findings.values())

    def _serving(self, webhook: Webhook) -> list[Obj]:
        return list(filter(is_ready, self.admission.servers_of(webhook)))


def assess_node(assessment: Assessment, node: Obj) -> None:
    pods = assessment.snapshot.list(POD, fields={"spec.nodeName": node.name})
    drains = Drains(assessment)
    if assessment.need(pods, POD.name):
        drains.assess(assessment, node, pods.items)


def _overlap(pod: Obj, budgets: Sequence[Obj]) -> Finding:
    names = listed(sorted(budget.name for budget in budgets))
    message = f"disruption budgets {names} all select Pod {pod.namespace}/{pod.name}"
    message += ", and the server evicts no Pod that has several"
    own = [budget.name for budget in budgets if not budget.owner_uids]
    advice = (
        f"Delete all but one, or narrow their selectors. {listed(own)} has no owner that would put it back."
        if own
        else "Have their owners make only one."
    )
    return codes.BUDGETS_OVERLAP.at(min(budgets, key=lambda budget: budget.name), message, advice=advice)


def _assess_ending(assessment: Assessment, pod: Obj, *, is_cordoned: bool) -> None:
    """A drain waits until an evicted Pod is gone."""
    is_overdue = assessment.now - (pod.time("metadata.deletionTimestamp") or assessment.now) > _SECONDS_PAST_ITS_END
    if not (is_overdue or is_cordoned):
        return
    finalizers, title = pod.texts("metadata.finalizers"), f"Pod {pod.namespace}/{pod.name}"
    finding = codes.DRAIN_WAITS.at(pod, f"the drain waits for {title} to end")
    if is_overdue:
        holder = f"its finalizer {listed(finalizers)} holds it" if finalizers else "its kubelet has not ended it"
        fix = assessment.origin.kubectl("describe", "pod", pod.name, namespace=pod.namespace)
        finding = codes.POD_NEVER_ENDS.at(pod, f"{title} is past its end, and {holder}", advice="See why:", fix=fix)
    assessment.step(Ref.to(pod), assessment.found(finding), "being deleted", 1)
