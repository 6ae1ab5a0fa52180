"""Asks every engine for its operators, and keeps "none" apart from "couldn't look". Pure."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT
from kubectl_plugins.cluster.names import is_namespace_name
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, StatusOptions
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.api.verdict import verdict_on
from kubectl_plugins.engines.helm.api import newest, revisions
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.codes import NOT_CREATED_YET, NOT_VISIBLE
from kubectl_plugins.model.finding import Finding, Named, Ref
from kubectl_plugins.model.operand import Operand
from kubectl_plugins.model.problems import Problem, problems_of
from kubectl_plugins.model.report import NotChecked, Report, not_checked
from kubectl_plugins.model.summary import summary_of
from kubectl_plugins.model.wording import listed, near_matches, plural
from kubectl_plugins.ownership.controllers import by_certainty
from kubectl_plugins.support.errors import Error, InvalidRequest, NotFound
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.versions import parse_version

_CHECKS = ("kubectl_plugins.health.operators.operator", "kubectl_plugins.actions.verdicts.resources")
_NAMESPACES_TO_SAMPLE = 12
_NO_SUCH_ENGINE = (Gap.NOT_SERVED, Gap.NOT_IN_DUMP)


class Operators(list[Report]):
    """Reports, sorted by namespace and name. `not_checked` says where we couldn't look for more.

    `findings` are about no operator that is there, such as a CRD that nothing controls. `nearby` are the resources
    in the namespace that was asked about, wherever their operators run.
    """

    def __init__(
        self,
        reports: Iterable[Report] = (),
        not_checked: Iterable[NotChecked] = (),
        optional: Iterable[NotChecked] = (),
    ) -> None:
        super().__init__(sorted(reports, key=lambda report: (report.namespace, report.name, report.engine)))
        self._essential = sorted(set(not_checked))
        self.not_checked = tuple(sorted({*self._essential, *optional}))
        self.findings: tuple[Finding, ...] = ()
        self.nearby: Sequence[Operand] = ()
        self.resources_not_checked: Sequence[NotChecked] = ()

    @property
    def resources(self) -> list[Operand]:
        """Each once."""
        own = (operand for report in self if report.resources for operand in report.resources.items)
        return list({(operand.api_version, operand.object): operand for operand in (*own, *self.nearby)}.values())

    @property
    def problems(self) -> list[Problem]:
        return problems_of(self, self.resources)

    @property
    def blind_spots(self) -> str:
        """The gaps that could hide an operator, in words."""
        gaps = (gap for gap in self._essential if gap.reason not in _NO_SUCH_ENGINE or (not self and _hides_all(gap)))
        return listed(dict.fromkeys(f"{gap.kind}s ({gap.reason})" for gap in gaps))

    @property
    def may_hide_some(self) -> bool:
        """Whether finding none leaves it open that there are some."""
        return bool(self.blind_spots or self.forbidden)

    @property
    def forbidden(self) -> list[NotChecked]:
        return [gap for gap in self.not_checked if gap.reason == Gap.FORBIDDEN]

    def plus_gaps_of(self, other: Operators) -> Operators:
        return Operators(self, (*self._essential, *other._essential), (*self.not_checked, *other.not_checked))


@dataclass(frozen=True, kw_only=True)
class Search(Awaited):
    """The operators that a status is about. An empty name, namespace or engine means any."""

    fallback: str = ""  # the namespace to look in, if we may not look in all of them
    detail: Detail = Detail.CHAIN
    waiting: bool = False
    with_resources: bool = False
    version: str | None = None

    @classmethod
    def of(
        cls,
        source: Source,
        name: str | None,
        *,
        namespace: str | None = None,
        all_namespaces: bool = False,
        engine: str | None = None,
        all_components: bool = False,
        version: str | None = None,
        waiting: bool = False,
        all_events: bool = True,
    ) -> Search:
        for what, value in (("NAME", name), ("--version", version)):
            if value == "":  # an unset shell variable must not turn a verdict into a listing, which exits 0
                raise InvalidRequest(f"{what} is empty")
        if not name and (version or all_components):
            raise InvalidRequest(f"{'--version' if version else '--all-components'} needs a NAME")
        if version and not parse_version(version):
            raise InvalidRequest(f'"{version}" is not a version like 1.2.3')
        namespace = namespace or source.namespace
        if waiting:
            detail = Detail.CHAIN
        elif all_events and name:
            detail = Detail.EVENTS
        else:
            detail = Detail.TROUBLE
        return cls(
            name=name or "",
            namespace="" if all_namespaces else namespace,
            fallback=namespace,
            engine=engine or "",
            detail=Detail.EVERYTHING if all_components else detail,
            waiting=waiting,
            with_resources=not waiting,
            version=version,
        )

    def read_one(self, source: Source) -> Report:
        meanwhile = partial(_import, *_CHECKS)
        return gather(source, lambda snapshot: self.one(snapshot, source.now()), meanwhile=meanwhile)

    def read_all(self, source: Source, *needed_next: str) -> Operators:
        """`needed_next` are modules that the caller is about to import."""
        meanwhile = partial(_import, *_CHECKS, *needed_next)
        return gather(source, lambda snapshot: self.all(snapshot, source.now()), meanwhile=meanwhile)

    def all(self, snapshot: Snapshot, now: float) -> Operators:
        found = self.find(snapshot, now)
        lacking = [] if found else [plural(gap.kind) for gap in found.not_checked if _hides_all(gap)]
        if not (found or found.nearby or lacking) and found.blind_spots and not _saw_anything(snapshot):
            raise Error(f"cannot list {found.blind_spots} in {self.scope}", fix="Name a namespace of yours with -n.")
        found.findings = self.leftovers(snapshot)
        if lacking:
            message = f"whether there are operators is unknown, since the dump has no {' and no '.join(lacking)}"
            found.findings += (NOT_VISIBLE.at(Ref("Operator", ""), message, advice="Ask for a dump that has them."),)
        return found

    def leftovers(self, snapshot: Snapshot) -> tuple[Finding, ...]:
        """What a listing of the whole cluster says besides its operators."""
        if self.namespace or self.engine or snapshot.missing:
            return ()
        from kubectl_plugins.actions.status.leftovers import cluster_findings

        return tuple(cluster_findings(snapshot))

    def one(self, snapshot: Snapshot, now: float) -> Report:
        if found := self.find(snapshot, now):
            report = self._only(found)
            return replace(report, not_checked=tuple(sorted({*report.not_checked, *found.resources_not_checked})))
        if found.blind_spots:
            raise Error(f"cannot tell whether {self.name} is in {self.scope}: cannot list {found.blind_spots}")
        if elsewhere := self._elsewhere(snapshot, now):
            raise NotFound(f'no operator "{self.name}" in {self.scope}', fix=elsewhere)
        if newest(revisions(snapshot, self.namespace), self.name).labels.get("status") in ("deployed", "failed"):
            fix = f"Release {self.name} is no operator. To uninstall it or roll it back, add --engine helm."
            raise NotFound(f'no operator "{self.name}" in {self.scope}', fix=fix)
        names = (report.name for report in self.briefly(name="").find(snapshot, now))
        guesses = near_matches(self.name, names)
        fix = f"Did you mean {' or '.join(guesses)}? " if guesses else ""
        if lacking := listed(
            dict.fromkeys(f"{gap.kind}s" for gap in found.not_checked if gap.reason == Gap.NOT_IN_DUMP)
        ):
            fix += f"The dump has no {lacking}."
        else:
            fix += f"To list them all: {snapshot.origin.plugin('op-status', '-A')}"
        raise NotFound(f'no operator "{self.name}" in {self.scope}', fix=fix)

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        """For a wait, in which nothing being there yet is only a stage."""
        found = self.find(snapshot, now)
        if self.name and found:
            return self._only(found)
        subject = Ref("Operator", self.name, self.namespace)
        context = snapshot.origin.context
        findings = []
        # One that is yet to come may well turn up where we can look. But "every operator" takes seeing them all.
        if found.blind_spots and not (self.name and _saw_anything(snapshot)):
            message = f"cannot list {found.blind_spots} in {self.scope}"
            findings.append(NOT_VISIBLE.at(subject, message, advice="Narrow the search with -n or --engine."))
        elif not found:
            message = f"there is no operator {self.name + ' ' if self.name else ''}in {self.scope} yet"
            findings.append(NOT_CREATED_YET.at(subject, message))
        summary = summary_of(context, found, findings)
        return replace(
            summary,
            name=self.name or summary.name,
            namespace=self.namespace,
            engine=self.engine,
            target_version=self.version,
            not_checked=found.not_checked,
        )

    def resume_command(self, origin: Origin) -> ShellCommand:
        words = [self.name, self.version and f"--version={self.version}", not self.namespace and "-A"]
        return origin.plugin("op-status", *(str(word) for word in words if word), "--wait", namespace=self.namespace)

    @property
    def scope(self) -> str:
        return f"namespace {self.namespace}" if self.namespace else "any namespace"

    def briefly(self, **changes: Any) -> Search:
        return replace(self, detail=Detail.BRIEF, with_resources=False, **changes)

    def find(self, snapshot: Snapshot, now: float) -> Operators:
        found = self._operators(snapshot, now)
        if self.detail is Detail.BRIEF:
            return found
        from kubectl_plugins.actions.verdicts.resources import Verdicts

        verdicts = Verdicts(assessment := Assessment(snapshot, now, Detail.TROUBLE), found)
        found[:] = map(verdicts.with_root_causes, found)
        if self.with_resources:
            found[:] = map(verdicts.with_resources, found)
            is_confined = self.namespace or (found.forbidden and self.fallback)
            if is_confined and not (self.name or self.engine):
                found.nearby = verdicts.in_namespace(self.namespace or self.fallback)
            elif not (self.name or self.engine) and any(gap.reason == Gap.NOT_IN_DUMP for gap in not_checked(snapshot)):
                found.nearby = [each for each in verdicts.in_namespace("") if not each.operator]  # it may be missing
            found.resources_not_checked = not_checked(assessment.snapshot)
        return found

    def _operators(self, snapshot: Snapshot, now: float) -> Operators:
        found = self._ask_engines(snapshot, self.namespace or None, now)
        if self.namespace or not self.fallback or found or not found.forbidden:
            return found
        return self._ask_engines(snapshot, self.fallback, now).plus_gaps_of(found)

    def _ask_engines(self, snapshot: Snapshot, namespace: str | None, now: float) -> Operators:
        reports: list[Report] = []
        gaps: set[NotChecked] = set()
        optional: set[NotChecked] = set()
        absent: set[NotChecked] = set()
        options = StatusOptions(detail=self.detail, waiting=self.waiting, version=self.version)
        for tier in by_certainty(engines(self.engine or None)):
            if self.name and (reports or any(gap.reason == Gap.NOT_FETCHED for gap in gaps)):
                break
            for engine in tier:
                view = snapshot.branch()
                operators = engine.find(view, self.name, namespace) if self.name else engine.operators(view, namespace)
                found = self._judge_all(engine, view, operators or self._by_qualified_name(engine, view), now, options)
                reports += found
                # Each report has its own gaps. The rest were met in the search itself.
                unseen = set(not_checked(view)).difference(*(report.not_checked for report in found))
                if all(listing.gap in _NO_SUCH_ENGINE for listing in view.asked.values()):
                    absent |= unseen
                elif engine.infers and not self.engine:
                    # Permissions that are enough for the other engines have to stay enough.
                    optional |= (forbidden := {gap for gap in unseen if gap.reason == Gap.FORBIDDEN})
                    gaps |= unseen - forbidden
                else:
                    gaps |= unseen
        return Operators(reports, gaps if reports else gaps | absent, optional)

    def _judge_all(
        self, engine: Engine[Any], snapshot: Snapshot, operators: list[Named], now: float, options: StatusOptions
    ) -> list[Report]:
        """A verdict that lacks an answer is thrown away. A few of those show which lists to fetch for all."""
        reports, lacking = [], set()
        for operator in operators:
            reports.append(report := verdict_on(view := snapshot.branch(), engine, operator, now, options))
            if any(not query.probe for query in view.missing):
                lacking.add(report.namespace)
                if len(lacking) == _NAMESPACES_TO_SAMPLE:
                    break
        return reports

    def _elsewhere(self, snapshot: Snapshot, now: float) -> str:
        """Where it is instead, and whether it serves this namespace from there."""
        if not self.namespace or snapshot.missing:
            return ""
        found = self.briefly(namespace="", fallback="").find(snapshot, now)
        places = {report.namespace: _serves(snapshot, report, self.namespace) for report in found}
        if not places:
            places = {
                place: True
                for candidate in engines()
                if (place := candidate.serves_from(snapshot, self.name, self.namespace))
            }
        if not places:
            return ""
        place = max(places, key=lambda namespace: bool(places[namespace]))
        whether = {True: ", and serves this one from there", False: ", and doesn't serve this one", None: ""}
        command = snapshot.origin.plugin("op-status", self.name, namespace=place)
        return f"It is in namespace {place}{whether[places[place]]}. To see it: {command}"

    def _by_qualified_name(self, engine: Engine[Any], snapshot: Snapshot) -> list[Named]:
        """As `-o name` prints it."""
        name, _, place = self.name.rpartition(".")
        is_possible = name and is_namespace_name(place) and place[0].isalpha() and not snapshot.missing
        return (
            [operator for operator in engine.find(snapshot, name, place) if engine.namespace_of(operator) == place]
            if is_possible
            else []
        )

    def _only(self, found: Operators) -> Report:
        if len(found) > 1:
            places = listed(f"{report.name} in {report.namespace} ({report.engine})" for report in found)
            fix = "Choose with -n, with --engine, or by the Subscription's own name."
            raise Error(f'{len(found)} operators answer to "{self.name}": {places}', fix=fix)
        return found[0]


def _import(*modules: str) -> None:
    """While the first requests are under way, with their TLS handshakes."""
    for module in modules:
        importlib.import_module(module)


def _serves(snapshot: Snapshot, report: Report, namespace: str) -> bool | None:
    targets = [
        user.targets for user in engines(report.engine)[0].users_of(snapshot, report) if user.targets is not None
    ]
    return any({"", namespace} & watched for watched in targets) if targets else None


def _hides_all(gap: NotChecked) -> bool:
    return gap.reason == Gap.NOT_IN_DUMP and gap.kind in (DEPLOYMENT.name, CRD.name)


def _saw_anything(snapshot: Snapshot) -> bool:
    return any(listing.seen and not query.probe for query, listing in snapshot.asked.items())
