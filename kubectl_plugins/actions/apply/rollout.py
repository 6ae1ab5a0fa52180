"""Writes checked manifests, each as soon as what it needs works. Independent operators go side by side."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from kubectl_plugins.actions.apply.checks import Input
from kubectl_plugins.actions.apply.entry import Entry
from kubectl_plugins.actions.apply.refusals import in_terms_of
from kubectl_plugins.actions.apply.step import SECONDS_TO_APPEAR, ApplyManifest
from kubectl_plugins.actions.apply.workloads import follow_workloads
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.crds import group_of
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
from kubectl_plugins.cluster.retrying import attempts, despite
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.api.apply import Applier, Written
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import (
    CANNOT_CHECK,
    CATALOG_NOT_FOUND,
    CHANNEL_NOT_FOUND,
    NOT_APPLIED,
    PACKAGE_NOT_FOUND,
    VERSION_NOT_FOUND,
    Refused,
)
from kubectl_plugins.model.plan import RequireServed, Together
from kubectl_plugins.model.report import Finding, Ref, Report, State, in_order
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import controllers_of, crds_shown_in
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.quoting import NO_COMMAND

T = TypeVar("T")

_NOT_IN_CATALOG = {cause.code for cause in (CATALOG_NOT_FOUND, PACKAGE_NOT_FOUND, CHANNEL_NOT_FOUND, VERSION_NOT_FOUND)}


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
        self, executor: Executor, checked: Input, policy: Callable[[], WaitPolicy], *, to_the_end: bool
    ) -> None:
        self._executor, self._input, self._policy = executor, checked, policy
        self._cluster = executor.cluster
        self._to_the_end = to_the_end or any(entry.is_custom for entry in checked.entries)
        self._members = {entry: self._member(entry.applier, entry.object) for entry in checked.entries if entry.applier}
        self.operators = [member for entry, member in self._members.items() if entry.is_operator]
        self.findings: list[Finding] = []  # about what is no operator
        self._steps = {entry: ApplyManifest(entry, entry.object, checked.namespace) for entry in checked.entries}
        self._show_progress: Callable[[], object] = lambda: None
        self._progress = threading.Condition()

    @property
    def steps(self) -> list[ApplyManifest]:
        """A dry run takes them in turn, since it has nothing to wait for."""
        return list(self._steps.values())

    def run(self, show_progress: Callable[[], object]) -> None:
        self._show_progress, entries = show_progress, self._input.entries
        plain = sorted((entry for entry in entries if not (entry.applier or entry.is_custom)), key=_rank)
        for _, of_rank in itertools.groupby(plain, _rank):
            tier = list(of_rank)
            crds = [entry.object for entry in tier if entry.manifest.is_a(CRD) and entry.is_changed]
            self._executor.run([Together([self._steps[entry] for entry in tier]), RequireServed(crds)])
        workloads = [item for entry, item in self.applied if entry.is_operator]
        jobs: list[Callable[[], object]] = []
        for change in gather(self._cluster, lambda snapshot: follow_workloads(snapshot, workloads)):
            member = Member(Outcome(self._first_report(change.name, change.namespace, change.engine)))
            self.operators.append(member)
            is_written = any(write.result.namespace == change.namespace for write in self._executor.writes)
            jobs.append(partial(self._follow, member, replace(change, changed=is_written)))
        operators = [entry for entry in self._members if entry.is_operator]
        resources = [entry for entry in entries if entry.is_custom]
        jobs += (partial(self._add_catalog, entry) for entry in self._members if not entry.is_operator)
        jobs += (partial(self._install, neighbours) for neighbours in _grouped(operators, _place))
        jobs += (partial(self._add_resources, of_kind) for of_kind in _grouped(resources, _type))
        self._executor.side_by_side(jobs)

    @property
    def applied(self) -> list[tuple[Entry, Obj]]:
        """Each that is now as asked, with the server's answer."""
        return [(entry, step.written.after) for entry, step in self._steps.items() if step.written]

    def _on_progress(self) -> None:
        with self._progress:
            self._progress.notify_all()
        self._show_progress()

    def _member(self, applier: Applier, item: Obj) -> Member:
        name, namespace = applier.identify(item)
        return Member(Outcome(self._first_report(name or item.name, namespace, applier.engine)))

    def _first_report(self, name: str, namespace: str, engine: str) -> Report:
        return Report(self._cluster.context, name, namespace, engine, State.PROGRESSING, changed=False)

    def _write(self, entry: Entry, wanted: Obj) -> Written:
        step = self._steps[entry]
        step.wanted = wanted
        self._executor.write(step)
        assert step.written
        return step.written

    def _follow(self, member: Member, change: Change, *, to_the_end: bool = False) -> None:
        def show(report: Report) -> None:
            member.outcome = Outcome(report)
            self._on_progress()

        member.change = change
        wait = self._executor.waiting_for(change, self._policy(), to_the_end=to_the_end or self._to_the_end)
        try:
            member.end(wait.outcome(wait.run(self._executor.timeout.left, show)))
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
        is_used = any(entry in self._input.catalogs_of(operator) for operator in self._members if operator.is_operator)
        if member.report.state is not State.READY and not is_used:
            self.findings.append(_held_up(entry, member, f"{entry.manifest.title} doesn't serve"))

    def _install(self, entries: list[Entry]) -> None:
        """Of one namespace, where all share their plans: so all are written before any is approved."""
        applier, cluster = entries[0].applier, self._cluster
        assert applier
        try:
            prepared = [
                (entry, wanted)
                for entry in entries
                if (wanted := self._or_end(entry, partial(self._prepare, applier, entry)))
            ]
            results = in_parallel(lambda pair: self._or_end(pair[0], partial(self._write, *pair)), prepared)
            written = {entry: result for (entry, _), result in zip(prepared, results, strict=True) if result}
            changes = gather(cluster, lambda snapshot: applier.follow(snapshot, list(written.values()), cluster.now()))
            self._executor.side_by_side(
                partial(self._follow, self._members[entry], replace(change, changed=result.before is not result.after))
                for (entry, result), change in zip(written.items(), changes, strict=True)
            )
        finally:
            for entry in entries:
                self._members[entry].ended.set()
            self._on_progress()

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
        for catalog in catalogs:
            self._members[catalog].ended.wait()
            # One that is installed and unchanged may well work without its catalog.
            if self._members[catalog].report.state is not State.READY and (entry.is_changed or catalog.is_changed):
                why = f"it was not applied, because {catalog.manifest.title} doesn't serve"
                raise _HeldUp(_held_up(entry, self._members[catalog], why))

        def prepare() -> Obj:
            return gather(
                cluster, lambda seen: applier.prepare(seen, entry.object, self._input.manifests, cluster.now())
            )

        seconds = SECONDS_TO_APPEAR if any(catalog.is_changed for catalog in catalogs) else 0.0
        try:
            return despite(_is_not_in_catalog, prepare, attempts(cluster, seconds))
        except Refused as refusal:
            raise Refused(*(in_terms_of(entry.manifest, finding) for finding in refusal.findings)) from None

    def _add_resources(self, entries: list[Entry]) -> None:
        """Of one kind."""
        if not any(entry.is_changed for entry in entries):
            in_parallel(self._add_resource, entries)  # nothing is written
            return
        try:
            if broken := self._await_operator_of(entries[0]):
                titles = listed((entry.manifest.title for entry in entries), 3)
                why = f"{titles} was not applied, because {broken.report.name} isn't ready"
                self.findings.append(replace(_held_up(entries[0], broken, why), evidence="", advice="", fix=NO_COMMAND))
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
            owners = gather(cluster, lambda snapshot: controllers_of(snapshot, engines(), kind.resource)).users
            places = {member.report.namespace for member in self.operators}
            if owners and not any(owner.operator.namespace in places for owner in owners):
                return None
        with self._progress:
            self._progress.wait_for(
                lambda: all(member.ended.is_set() for member in self._serving(entry) or self.operators)
            )
        unknown = [member for member in self.operators if not (crds_shown_in(member.report) or entry.is_served)]
        suspects = self._serving(entry) or unknown
        return next((member for member in suspects if member.report.state is not State.READY), None)

    def _serving(self, entry: Entry) -> list[Member]:
        group = entry.manifest.group
        return [member for member in self.operators if group in map(group_of, crds_shown_in(member.report))]


def _is_not_in_catalog(error: Error) -> bool:
    return isinstance(error, Refused) and error.findings[0].code in _NOT_IN_CATALOG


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
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return list(groups.values())
