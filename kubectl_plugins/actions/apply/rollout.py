"""Writes checked manifests, each as soon as what it needs works. Independent operators go side by side."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from kubectl_plugins.actions.apply.checks import Entry, Input
from kubectl_plugins.actions.apply.objects import denial, in_terms_of, is_changed, placed, served_kind, try_out
from kubectl_plugins.actions.apply.workloads import follow_workloads
from kubectl_plugins.actions.runtime.executor import Operation
from kubectl_plugins.actions.runtime.wait_loop import Outcome, Until, Wait
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.explain.owners import owners_of
from kubectl_plugins.cluster.client import backoff
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import (
    API_SERVICE,
    CLUSTER_ROLE_BINDING,
    CRD,
    MUTATING_WEBHOOKS,
    NAMESPACE,
    ROLE_BINDING,
    VALIDATING_WEBHOOKS,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.threads import Task, in_parallel
from kubectl_plugins.engines.api.apply import Applier, Written
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_CHECK, NOT_APPLIED, Refused
from kubectl_plugins.model.report import Finding, Ref, Report, State, in_order
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import ApiError, Error

T = TypeVar("T")

_SECONDS_TO_APPEAR = 60.0  # for a package in the package server, a CRD that an operator makes, or a webhook


@dataclass(eq=False)
class Member:
    """An operator or a catalog of the input, as it goes along."""

    outcome: Outcome
    change: Change | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def report(self) -> Report:
        return self.outcome.report

    def end(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.ended.set()

    def end_with(self, state: State, *findings: Finding) -> None:
        self.end(Outcome(replace(self.report, state=state, findings=in_order(findings))))


class Rollout:
    def __init__(
        self, operation: Operation, checked: Input, policy: Callable[[], WaitPolicy], *, to_the_end: bool
    ) -> None:
        self._operation, self._input, self._policy = operation, checked, policy
        self._cluster = operation.cluster
        self._to_the_end = to_the_end or any(each.is_custom for each in checked.entries)
        self._members = {each: self._member(each.applier, each.object) for each in checked.entries if each.applier}
        self.operators = [member for each, member in self._members.items() if each.is_operator]
        self.findings: list[Finding] = []  # about what is no operator
        self._on_progress: Callable[[], object] = lambda: None

    def run(self, on_progress: Callable[[], object]) -> None:
        self._on_progress, entries = on_progress, self._input.entries
        plain = sorted((each for each in entries if not (each.applier or each.is_custom)), key=_rank)
        workloads = []
        for _, alike in itertools.groupby(plain, _rank):
            for entry, written in in_parallel(lambda each: (each, self._write(each, each.object)), alike):
                workloads += [written.after] * entry.is_operator
        jobs: list[Callable[[], object]] = []
        for change in gather(self._cluster, lambda snapshot: follow_workloads(snapshot, workloads)):
            self.operators.append(
                member := Member(Outcome(self._first_report(change.name, change.namespace, change.engine)))
            )
            is_written = any(write.result.namespace == change.namespace for write in self._operation.writer.writes)
            jobs.append(partial(self._follow, member, replace(change, changed=is_written)))
        jobs += (partial(self._add_catalog, each) for each in self._members if not each.is_operator)
        jobs += (partial(self._install, each) for each in _grouped([e for e in self._members if e.is_operator], _place))
        jobs += (partial(self._add_resources, each) for each in _grouped([e for e in entries if e.is_custom], _type))
        for task in [Task(job) for job in jobs]:
            task.result()

    def _member(self, applier: Applier, item: Obj) -> Member:
        name, namespace = applier.identify(item)
        return Member(Outcome(self._first_report(name or item.name, namespace, applier.engine)))

    def _first_report(self, name: str, namespace: str, engine: str) -> Report:
        return Report(self._cluster.context, name, namespace, engine, State.PROGRESSING, changed=False)

    def _write(self, entry: Entry, wanted: Obj) -> Written:
        """Raises Refused. What is served only in a while, or admitted only in a while, is tried again."""
        cluster, limit = self._cluster, time.monotonic() + _SECONDS_TO_APPEAR
        if (
            entry.tried
            and entry.tried.wanted == wanted
            and not (entry.is_changed or entry.applier or entry.is_operator)
        ):
            return entry.tried
        for pause in backoff():
            try:
                kind = entry.kind or gather(cluster, lambda snapshot: served_kind(snapshot, entry.object))
                if not kind:
                    raise ApiError(f"no operator has brought a CRD for {wanted.kind}", status=404, reason="NotFound")
                wanted = placed(replace(entry.manifest, object=wanted), kind, self._input.namespace).object
                live = cluster.get(kind, wanted.name, wanted.namespace)
                if live and not is_changed(try_out(cluster, kind, wanted, live)):
                    return Written(wanted, live, live)
                return Written(wanted, live, self._operation.writer.apply(kind, wanted, live))
            except ApiError as error:
                may_pass = error.status in (404, 409) or "failed calling webhook" in error.message
                if not (may_pass and self._may_wait(pause, limit)):
                    raise Refused(denial(entry.manifest, error)) from None
        raise AssertionError

    def _may_wait(self, pause: float, limit: float) -> bool:
        if may := time.monotonic() + 2 * pause < min(limit, self._cluster.deadline):
            time.sleep(pause)
        return may

    def _follow(self, member: Member, change: Change, *, to_the_end: bool = False) -> None:
        def show(report: Report) -> None:
            member.outcome = Outcome(report)
            self._on_progress()

        member.change = change
        until = Until.FINAL if to_the_end or self._to_the_end else Until.HANDED_OVER
        wait = Wait(self._cluster, change, self._policy(), until=until, on_write=self._operation.record)
        try:
            member.end(wait.outcome(wait.run(self._operation.timeout.left, show)))
        except Error as error:
            member.end_with(State.UNKNOWN, _failure(member, error))
        finally:
            member.ended.set()
            self._on_progress()

    def _add_catalog(self, entry: Entry) -> None:
        member = self._members[entry]
        assert entry.applier
        try:
            self._follow(member, entry.applier.follow_catalog(self._write(entry, entry.object).after), to_the_end=True)
        except Error as error:
            member.end_with(State.UNKNOWN, _failure(member, error))
        finally:
            member.ended.set()
        is_used = any(entry in self._input.catalogs_of(each) for each in self._members if each.is_operator)
        if member.report.state is not State.READY and not is_used:
            self.findings.append(_held_up(entry, member, f"{entry.manifest.title} doesn't serve"))

    def _install(self, entries: list[Entry]) -> None:
        """Of one namespace, where all share their plans: so all are written before any is approved."""
        applier, cluster = entries[0].applier, self._cluster
        assert applier
        try:
            prepared = [
                (each, wanted)
                for each in entries
                if (wanted := self._or_end(each, partial(self._prepare, applier, each)))
            ]
            results = in_parallel(lambda pair: self._or_end(pair[0], partial(self._write, *pair)), prepared)
            written = {each: result for (each, _), result in zip(prepared, results, strict=True) if result}
            changes = gather(cluster, lambda snapshot: applier.follow(snapshot, list(written.values()), cluster.now()))
            waits = [
                Task(partial(self._follow, self._members[each], replace(change, changed=its.before is not its.after)))
                for (each, its), change in zip(written.items(), changes, strict=True)
            ]
            for each in waits:
                each.result()
        finally:
            for entry in entries:
                self._members[entry].ended.set()

    def _or_end(self, entry: Entry, step: Callable[[], T]) -> T | None:
        member = self._members[entry]
        try:
            return step()
        except _HeldUp as holdup:
            member.end_with(holdup.finding.state, holdup.finding)
        except Refused as refusal:
            member.end_with(State.REFUSED, *refusal.findings)
        except Error as error:
            member.end_with(State.UNKNOWN, _failure(member, error))
        self._on_progress()
        return None

    def _prepare(self, applier: Applier, entry: Entry) -> Obj:
        cluster, catalogs = self._cluster, self._input.catalogs_of(entry)
        for each in catalogs:
            self._members[each].ended.wait()
            # One that is installed and unchanged may well work without its catalog.
            if self._members[each].report.state is not State.READY and (entry.is_changed or each.is_changed):
                raise _HeldUp(
                    _held_up(
                        entry, self._members[each], f"it was not applied, because {each.manifest.title} doesn't serve"
                    )
                )
        limit = time.monotonic() + _SECONDS_TO_APPEAR * any(each.is_changed for each in catalogs)
        for pause in backoff():
            try:
                return gather(
                    cluster, lambda seen: applier.prepare(seen, entry.object, self._input.manifests, cluster.now())
                )
            except Refused as refusal:
                if not (refusal.findings[0].code.endswith("NotFound") and self._may_wait(pause, limit)):
                    raise Refused(*(in_terms_of(entry.manifest, each) for each in refusal.findings)) from None
        raise AssertionError

    def _add_resources(self, entries: list[Entry]) -> None:
        """Of one kind."""
        if not any(each.is_changed for each in entries):
            return
        try:
            if broken := self._await_operator_of(entries[0]):
                titles = listed((each.manifest.title for each in entries), 3)
                why = f"{titles} was not applied, because {broken.report.name} isn't ready"
                self.findings.append(replace(_held_up(entries[0], broken, why), evidence="", advice="", fix=""))
                return
            self._add_resource(entries[0])  # it may have to wait for the kind, and the rest then need not
            in_parallel(self._add_resource, entries[1:])
        except Error as error:
            self.findings.append(
                entries[0].manifest.located(NOT_APPLIED.at(entries[0].object, error.message, advice=error.fix))
            )

    def _add_resource(self, entry: Entry) -> None:
        try:
            self._write(entry, entry.object)
        except Refused as refusal:
            self.findings += refusal.findings

    def _await_operator_of(self, entry: Entry) -> Member | None:
        """Returns it if it doesn't work. An operator whose CRDs aren't known yet may be the one."""
        cluster, kind = self._cluster, entry.kind
        if kind and entry.is_served:
            owners, _ = gather(cluster, lambda snapshot: owners_of(snapshot, kind.resource))
            if owners and {e.user.operator.namespace for e in owners}.isdisjoint(
                e.report.namespace for e in self.operators
            ):
                return None
        while True:
            crds = {each: _crd_groups(each.report) for each in self.operators}
            its = [each for each in self.operators if entry.manifest.group in crds[each]]
            if all(each.ended.is_set() for each in its or self.operators):
                suspects = its or [each for each in self.operators if not crds[each] and not entry.is_served]
                return next((each for each in suspects if each.report.state is not State.READY), None)
            time.sleep(0.1)


class _HeldUp(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def _held_up(entry: Entry, by: Member, what: str) -> Finding:
    cause = by.report.cause or NOT_APPLIED.at(entry.object, "time ran out")
    finding = NOT_APPLIED.at(
        entry.object, f"{what}: {cause.message}", evidence=cause.evidence, advice=cause.advice, fix=cause.fix
    )
    return entry.manifest.located(replace(finding, state=by.report.state))


def _failure(member: Member, error: Error) -> Finding:
    subject = Ref("Operator", member.report.name, member.report.namespace)
    return replace(CANNOT_CHECK.at(subject, error.message, advice=error.fix), state=State.UNKNOWN)


def _crd_groups(report: Report) -> set[str]:
    return {each.object.name.partition(".")[2] for each in report.components if each.object.kind == CRD.name}


def _rank(entry: Entry) -> int:
    """A webhook comes after its server, and after all that it might refuse while that starts."""
    if entry.is_operator:
        return 4
    tiers = {
        NAMESPACE: 0,
        CRD: 1,
        ROLE_BINDING: 3,
        CLUSTER_ROLE_BINDING: 3,
        API_SERVICE: 5,
        MUTATING_WEBHOOKS: 5,
        VALIDATING_WEBHOOKS: 5,
    }
    return next((rank for kind, rank in tiers.items() if entry.manifest.is_a(kind)), 2)


def _place(entry: Entry) -> object:
    return entry.applier, entry.object.namespace or entry.object.name


def _type(entry: Entry) -> object:
    return entry.object.text("apiVersion"), entry.object.kind


def _grouped(entries: Sequence[Entry], key: Callable[[Entry], object]) -> list[list[Entry]]:
    groups: dict[object, list[Entry]] = {}
    for each in entries:
        groups.setdefault(key(each), []).append(each)
    return list(groups.values())
