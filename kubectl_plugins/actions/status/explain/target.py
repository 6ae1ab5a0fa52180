"""Finds what TYPE/NAME names, and gives the verdict on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.actions.status.explain.apis import assess_definition, assess_registration
from kubectl_plugins.actions.status.explain.namespace import assess_namespace
from kubectl_plugins.actions.status.explain.resource import assess_resource
from kubectl_plugins.actions.status.judging import RulesFile, judging
from kubectl_plugins.actions.verdicts.owners import assess_owner, operators_with, report_on
from kubectl_plugins.actions.verdicts.resources import Verdicts
from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.failures import Reason
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.gitops_kinds import applying_kind
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, NAMESPACE, NODE, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.resource_types import find_target, served_types, split_target
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.api.verdict import with_fixes_gated
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.causes.needs import Need
from kubectl_plugins.health.causes.neighbours import look_next_door
from kubectl_plugins.health.causes.producers import producer_of, warnings_in
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.codes import NOT_CREATED_YET
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import EXISTS, Report, ResourceReport
from kubectl_plugins.model.wording import flag_for, listed
from kubectl_plugins.ownership.controllers import controllers_of
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.ownership.owners import resource_above
from kubectl_plugins.ownership.registrations import REGISTRATIONS
from kubectl_plugins.support.errors import Error, InvalidRequest, NotFound
from kubectl_plugins.support.quoting import ShellCommand


def explain(
    cluster: Source, target: str, *, namespace: str | None = None, probe: bool = True, health_rules: RulesFile = None
) -> Report:
    """The report on `TYPE/NAME`: a custom resource or a part of one, a CRD, a registration, a Namespace or a Node.

    Its `operator` is the report on the operator behind it, if there is one. `wait_for` takes such a name too.
    """
    return Explanation.of(cluster, target, namespace=namespace).read_one(judging(cluster, probe, health_rules))


@dataclass(frozen=True, kw_only=True)
class Explanation(Awaited):
    """Ready means reconciled, or working; for what was being deleted, it means gone."""

    detail: Detail = Detail.EVENTS
    _seen_going: list[Obj] = field(default_factory=list)

    @classmethod
    def of(
        cls, source: Source, target: str, *, namespace: str | None = None, all_events: bool = True, **others: Any
    ) -> Explanation:
        split_target(target)
        if given := [name for name, value in others.items() if value and name != "waiting"]:
            raise InvalidRequest(f"{flag_for(given[0])} doesn't go with TYPE/NAME")
        detail = Detail.EVENTS if all_events else Detail.TROUBLE
        return cls(name=target, namespace=namespace or source.namespace, engine="", detail=detail)

    @property
    def scope(self) -> str:
        return f"namespace {self.namespace}"

    def read_one(self, source: Source) -> Report:
        def judge(snapshot: Snapshot) -> Report:
            self._read_ahead(snapshot.branch(), source.now())
            return self.one(snapshot, source.now())

        return gather(source, judge)

    def _read_ahead(self, snapshot: Snapshot, now: float) -> None:
        """The lists that find its operator don't wait until its type is known, nor the operator until it is read."""
        if not served_types(snapshot):
            for engine in engines():
                engine.crd_users(snapshot)
        kind, found = find_target(snapshot, self.name, self.namespace)
        if found.gap is Gap.NOT_FETCHED and not is_built_in(kind.group):
            warnings_in(snapshot, self.namespace)
            for user in controllers_of(snapshot, engines(), kind.resource).users[:1]:
                report_on(snapshot, user, now)

    def one(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now, self.detail)
        kind, found = find_target(assessment.snapshot, self.name, self.namespace)
        item, operator = found.first, None
        if len(found) > 1:
            raise Error(f"{self.name} is in {listed(item.namespace for item in found)}", fix="Choose with -n.")
        is_made = kind in (SECRET, CONFIG_MAP) and (found.absent or (item and not item.owner_uids))
        need = Need(kind, item.namespace or self.namespace, split_target(self.name)[1])
        if is_made and (producer := producer_of(assessment.aside, need, Obj())):
            operator = assess_resource(assessment, *producer)
            assessment.step(need.ref, State.READY if item else State.PROGRESSING, EXISTS if item else "not made yet", 2)
            return self._report(assessment, need.namespace, operator)
        if found.absent:
            where = f" in {self.scope}" if kind.namespaced and self.namespace else ""
            similar, elsewhere = look_next_door(assessment, need)
            fix = (
                f"Did you mean {similar}?"
                if similar
                else f"There is one in {listed(elsewhere, 3)}."
                if elsewhere
                else ""
            )
            raise NotFound(f'there is no {kind.name} "{need.name}"{where}', fix=fix)
        if item.deleting and not self._seen_going:
            self._seen_going.append(item)
        if found.failure.reason is Reason.CONVERSION_FAILED and (
            crd := assessment.snapshot.list(CRD, name=kind.resource).first
        ):
            operator = assess_definition(assessment, crd)
        if assessment.need(found, kind.name, self.namespace):
            operator = _assess(assessment, kind, item)
        return self._report(assessment, item.namespace or (self.namespace if kind.namespaced else ""), operator)

    def _report(self, assessment: Assessment, namespace: str, operator: Report | None) -> Report:
        report = with_fixes_gated(
            assessment.aside, assessment.report(self.name, namespace, operator.engine if operator else "")
        )
        return ResourceReport(**vars(Verdicts(assessment).with_root_causes(report)), operator=operator)

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        try:
            return self.one(snapshot, now)
        except NotFound as absence:
            assessment, subject = Assessment(snapshot, now), Ref(*split_target(self.name))
            if self._seen_going:
                assessment.step(subject, State.READY, "gone")
            else:
                assessment.found(NOT_CREATED_YET.at(subject, f"{absence.message} yet"))
            return ResourceReport(
                **vars(assessment.report(self.name, self.namespace, "")), is_gone=bool(self._seen_going)
            )

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin("op-status", self.name, "--wait", namespace=self.namespace)


def _assess(assessment: Assessment, kind: Kind, item: Obj) -> Report | None:
    if kind == NAMESPACE:
        assess_namespace(assessment, item)
        return None
    if kind == NODE:
        from kubectl_plugins.actions.verdicts.nodes import assess_node

        assess_node(assessment, item)
        return None
    if kind == CRD:
        return assess_definition(assessment, item)
    if kind in REGISTRATIONS:
        return assess_registration(assessment, item)
    if not item.deleting and (applying := applying_kind(kind.group, kind.name)):
        from kubectl_plugins.actions.verdicts.gitops import assess_gitops

        return assess_gitops(assessment, applying, item)
    if not item.deleting and (is_built_in(kind.group) or is_of_an_engine(kind.resource)):
        if is_built_in(kind.group) and (above := resource_above(assessment.snapshot, item)):
            return assess_resource(assessment, *above, part=item)
        return _as_part_of_an_operator(assessment, item)
    return assess_resource(assessment, kind, item)


def _as_part_of_an_operator(assessment: Assessment, item: Obj) -> Report:
    """Such as a Subscription, or a controller's Deployment."""
    for report in operators_with(assessment, item.namespace, {Ref.to(item)}, StatusOptions()):
        assess_owner(assessment, report)
        return report
    raise Error(f"{item.kind} {item.name} is no custom resource, is owned by none, and is no part of an operator")
