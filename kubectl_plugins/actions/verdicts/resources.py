"""The one verdict on a custom resource, which every view shows. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.actions.verdicts.obstacles import denial, held, is_held_by_others, no_operator, stranded, unwatched
from kubectl_plugins.actions.verdicts.owners import causes_in, report_on, workloads_in
from kubectl_plugins.cluster.crds import defined_kind, is_built_in
from kubectl_plugins.cluster.gitops_kinds import applying_kind
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.api.verdict import safe_to_paste
from kubectl_plugins.health.assessment import Assessment, Detail, Verdict
from kubectl_plugins.health.causes.selection import switched_off_nearby
from kubectl_plugins.health.causes.tracing import Hops, Tracer
from kubectl_plugins.health.codes import SECOND_COPY
from kubectl_plugins.health.operators.deleted_claims import deleted_claims, with_volumes_kept
from kubectl_plugins.health.resources.tree import Node, Trees
from kubectl_plugins.health.resources.verdict import Judged, own_verdict, resources_of, with_operators_word
from kubectl_plugins.model.codes import NOT_WATCHED
from kubectl_plugins.model.finding import Finding, Ref, State, in_order, worst
from kubectl_plugins.model.operand import Operand, Resources
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser, CrdUsers, controllers_of, crds_of, crds_shown_in
from kubectl_plugins.ownership.gitops import owners_of
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.safety.fixes import unless_it_overwrites

_MOST_HOPS = 8
_MOST_JUDGED_AHEAD = 50


class ResourceVerdict(NamedTuple):
    state: State
    findings: tuple[Finding, ...]
    own: Verdict  # of the resource itself, whatever its operator's state
    tree: Sequence[Node] = ()
    operator: Report | None = None

    @property
    def cause(self) -> Finding | None:
        return self.findings[0] if self.state in (State.STUCK, State.FAILED) else None


class _Operator(NamedTuple):
    report: Report
    tracer: Tracer


class Verdicts:
    """`known` are reports that the caller has already. With `whole_trees`, those have what has no state too."""

    def __init__(self, assessment: Assessment, known: Iterable[Report] = (), *, whole_trees: bool = False) -> None:
        self._assessment, self._snapshot = assessment, assessment.snapshot
        self._known = {_identity(report): report for report in known}
        self._hops = Hops(assessment, lambda kind, resource: self.on(kind, resource).cause)
        self._trees = Trees(assessment)
        self._first_trees = Trees(assessment, whole=True) if whole_trees else self._trees
        self._controllers: dict[Kind, CrdUsers] = {}
        self._operators: dict[tuple[str, str, str], _Operator | None] = {}
        self._without_operator: dict[Kind, Tracer] = {}
        self._denials: dict[tuple[object, ...], Finding | None] = {}
        self._verdicts: dict[Ref, ResourceVerdict] = {}
        self._path: list[Ref] = []  # of the hops that led here
        self._was_cut_short = False

    def on(self, kind: Kind, resource: Obj) -> ResourceVerdict:
        """`resource` has to come with its managers."""
        key = Ref(kind.resource, resource.name, resource.namespace)
        if key in self._path or len(self._path) > _MOST_HOPS:
            self._was_cut_short = True
            return ResourceVerdict(State.UNKNOWN, (), Verdict(State.UNKNOWN, ""))
        if key in self._verdicts:
            return self._verdicts[key]
        self._path.append(key)
        was_cut_short, self._was_cut_short = self._was_cut_short, False
        verdict = self._judge(kind, resource)
        verdict = verdict._replace(findings=safe_to_paste(self._assessment.aside, verdict.findings))
        self._path.pop()
        if not self._was_cut_short:  # or else it depends on where the search began
            self._verdicts[key] = verdict
        self._was_cut_short = bool(self._path) and (self._was_cut_short or was_cut_short)
        return verdict

    def deepened(self, finding: Finding) -> Finding:
        return self._hops.deepened(finding)

    def with_root_causes(self, report: Report) -> Report:
        return replace(report, findings=tuple(map(self._hops.deepened, report.findings)))

    def with_resources(self, report: Report) -> Report:
        operands = [
            each for kind, own in self.resources_of(report) for each in self._as_operands(kind, own, report.name)
        ]
        return replace(report, resources=Resources(tuple(operands)) if operands else None)

    def resources_of(self, report: Report) -> Iterator[tuple[Kind, list[Obj]]]:
        """Those that it serves, and those of its kinds that nobody does."""
        for name, user in crds_of(self._snapshot, engines(report.engine)[0], report).items():
            for crd in self._snapshot.list(CRD, name=name):
                kind = defined_kind(crd)
                listings = resources_of(self._snapshot, crd, [*(user.targets or ()), report.namespace])
                yield kind, [item for listing in listings for item in listing if self._is_of(report, kind, item)]

    def in_namespace(self, namespace: str) -> list[Operand]:
        """Wherever their operators run. What has none, such as mere data, is left out."""
        operands: list[Operand] = []
        for kind in listable_kinds(self._snapshot):
            if (namespace and not kind.namespaced) or is_built_in(kind.group) or is_of_an_engine(kind.resource):
                continue
            if not self._assessment.aside.list(kind, namespace, with_managers=True):
                continue
            controllers, crd = self._controllers_of(kind), self._snapshot.list(CRD, name=kind.resource).first
            if controllers.users or not controllers.is_complete:
                stored = defined_kind(crd) if crd else kind
                operands += self._as_operands(stored, self._snapshot.list(stored, namespace, with_managers=True))
        return operands

    def _as_operands(self, kind: Kind, resources: Iterable[Obj], operator: str = "") -> list[Operand]:
        operands = []
        for resource in sorted(resources, key=lambda item: (item.namespace, item.name)):
            verdict = self.on(kind, resource)
            is_watched = all(finding.code != NOT_WATCHED.code for finding in verdict.findings)
            reason = verdict.cause.message if verdict.cause else verdict.own.message
            name = verdict.operator.name if verdict.operator else operator
            operands.append(
                Operand(Ref.to(resource), kind.api_version, verdict.state, reason, is_watched, name, verdict.findings)
            )
            # While an answer is outstanding, these verdicts are thrown away. A few show what to fetch for all.
            if len(operands) >= _MOST_JUDGED_AHEAD and len(self._snapshot.missing) > _MOST_JUDGED_AHEAD:
                break
        return operands

    def _is_of(self, report: Report, kind: Kind, resource: Obj) -> bool:
        user = self._user_for(kind, resource)
        serving = self._operator(user) if user else None
        return not serving or _identity(serving.report) == _identity(report)

    def _controllers_of(self, kind: Kind) -> CrdUsers:
        """For someone who may not look everywhere, one that is known already will do."""
        if kind not in self._controllers:
            found = CrdUsers() if is_built_in(kind.group) else controllers_of(self._snapshot, engines(), kind.resource)
            if not (found.users or found.is_complete or self._snapshot.missing):
                own = (crds_of(self._snapshot, engines(report.engine)[0], report) for report in self._known.values())
                found = replace(found, users=[users[kind.resource] for users in own if kind.resource in users])
            self._controllers[kind] = found
        return self._controllers[kind]

    def _user_for(self, kind: Kind, resource: Obj) -> CrdUser | None:
        users = self._controllers_of(kind).users
        return min(users, key=lambda user: (not user.may_serve(resource.namespace), user.is_locked_out), default=None)

    def _operator(self, user: CrdUser) -> _Operator | None:
        key = (user.engine, user.operator.namespace, user.operator.name)
        if key not in self._operators:
            self._operators[key] = None  # for as long as its own causes are being followed
            if report := self._known.get(key) or report_on(self._snapshot, user, self._assessment.now):
                crds = (self._snapshot.list(CRD, name=name).first for name in sorted(crds_shown_in(report)))
                tracer = Tracer(self._hops, list(filter(None, crds)), workloads_in(self._snapshot, report))
                self._operators[key] = _Operator(report, tracer)
                self._operators[key] = _Operator(self.with_root_causes(report), tracer)
        return self._operators[key]

    def _judge(self, kind: Kind, resource: Obj) -> ResourceVerdict:
        snapshot = self._snapshot
        if not resource.deleting and (applying := applying_kind(kind.group, kind.name)):
            return self._judge_gitops(applying, resource)
        crd, user = snapshot.list(CRD, name=kind.resource).first, self._user_for(kind, resource)
        operator = self._operator(user) if user else None
        verdict, report = own_verdict(snapshot, kind, crd, resource), operator and operator.report
        findings = list(filter(None, self._obstacles(Judged(kind, resource, verdict), crd, user, operator)))
        has_cause = any(finding.state in (State.STUCK, State.FAILED) for finding in findings)
        verdict = with_operators_word(verdict, resource, report) if report else verdict
        if resource.deleting and not has_cause:
            verdict = held(self._assessment, kind, resource, report)
        tree = [] if resource.deleting else (self._trees if self._path[1:] else self._first_trees).below(kind, resource)
        alone = Tracer(self._hops, list(filter(None, [crd])), [])
        tracer = operator.tracer if operator else self._without_operator.setdefault(kind, alone)
        verdict, beside = tracer.trace(Judged(kind, resource, verdict), [node for node in tree if node.has_a_state])
        said = report.findings if report else ()
        if verdict.finding and not (has_cause and (verdict.state is not State.STUCK or verdict.finding in said)):
            findings.append(self.lasting(verdict.finding, resource))
        findings += (finding for finding in said if finding.code == SECOND_COPY.code)
        findings += (finding for finding in beside if finding not in said)
        aside = self._assessment.aside
        findings += deleted_claims(
            aside,
            (
                node.object
                for root in tree
                for _, node in root.walk()
                if node.object.kind == POD.name and node.object.is_whole
            ),
        )
        findings = [each if each in said else unless_it_overwrites(aside, each, kind, resource) for each in findings]
        steps = (verdict.state, report.state if report and not _is_unaffected(verdict, report) else State.READY)
        state = worst(
            *(finding.state for finding in findings),
            *(step if step is State.READY else State.PROGRESSING for step in steps),
        )
        return ResourceVerdict(state, in_order(dict.fromkeys(findings)), verdict, tree, report)

    def _obstacles(
        self, judged: Judged, crd: Obj, user: CrdUser | None, operator: _Operator | None
    ) -> list[Finding | None]:
        """What keeps its operator from it."""
        assessment, (kind, resource, verdict) = self._assessment, judged
        place = resource.namespace
        namespace = assessment.aside.list(NAMESPACE, name=place, metadata_only=True) if place else None
        found = [stranded(assessment.origin, resource) if namespace is not None and namespace.absent else None]
        if not (user and operator):
            if resource.deleting or not self._controllers_of(kind).is_complete:
                return found
            off = switched_off_nearby(assessment.aside, kind, resource)
            return [*found, off or no_operator(assessment, kind, resource, verdict)]
        report, workloads = operator.report, operator.tracer.workloads
        found += () if _is_unaffected(verdict, report) else causes_in(report)
        obstacle = unwatched(assessment, user, report, workloads, resource)
        is_going, denied = bool(namespace and namespace.first.deleting), None
        needs_access = is_going or not is_held_by_others(kind, resource, workloads)
        if needs_access and (verdict.state is not State.READY or obstacle):
            key = (kind, place, resource.deleting, bool(resource.get("status")))
            if key not in self._denials:
                self._denials[key] = denial(assessment, kind, crd, resource, report, workloads, is_going=is_going)
            denied = self._denials[key]
        found.append(denied if is_going else None)
        if not any(finding and finding.state in (State.STUCK, State.FAILED) for finding in found):
            found.append((cause := obstacle or denied) and with_volumes_kept(cause, report.findings))
        return found

    def lasting(self, finding: Finding, resource: Obj) -> Finding:
        """An edit of a resource from Git has to be made there."""
        if not (finding.fix and not finding.root and (chain := owners_of(self._assessment.aside, resource))):
            return finding
        from kubectl_plugins.health.gitops.advice import Adviser

        return Adviser(self._assessment.aside, resource, chain, [resource.name]).lasting(finding)

    def _judge_gitops(self, kind: Kind, resource: Obj) -> ResourceVerdict:
        from kubectl_plugins.actions.verdicts.gitops import assess_gitops

        apart = Assessment(self._snapshot, self._assessment.now, Detail.TROUBLE)
        assess_gitops(apart, kind, resource)
        report = self.with_root_causes(apart.report(resource.name, resource.namespace, ""))
        return ResourceVerdict(report.state, report.findings, Verdict(report.state, report.components[0].message))


def _identity(report: Report) -> tuple[str, str, str]:
    return report.engine, report.namespace, report.name


def _is_unaffected(own: Verdict, operator: Report) -> bool:
    """A resource that is reconciled stays Ready while its operator restarts."""
    return own.state is State.READY and operator.state is State.PROGRESSING
