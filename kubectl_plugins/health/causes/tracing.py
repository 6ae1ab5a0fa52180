"""From a resource's verdict to its root: through what it owns, what it needs, and whoever should make that."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from kubectl_plugins.cluster.crds import defined_kind, is_built_in
from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, STORAGE_CLASS, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.resource_types import as_stored, listable_kinds
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.causes.needs import Need, keys_of, not_found_in
from kubectl_plugins.health.causes.neighbours import absence, look_next_door, other_keys, selects_nothing
from kubectl_plugins.health.causes.producers import producer_of, writers_of
from kubectl_plugins.health.causes.references import BUILT_IN, Reference, references_of
from kubectl_plugins.health.causes.selection import Selection
from kubectl_plugins.health.codes import PAUSED, RECONCILE_FAILS, RESOURCE_FAILING
from kubectl_plugins.health.operators.logs import quoted, running_logs
from kubectl_plugins.health.operators.workloads import fault_of, pods_of
from kubectl_plugins.health.resources.advice import advice_on
from kubectl_plugins.health.resources.reconcile import edited_at, is_touched
from kubectl_plugins.health.resources.reported import Guessed
from kubectl_plugins.health.resources.signals import complaints_of
from kubectl_plugins.health.resources.tree import Node, deepest_cause
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import NO_COMMAND

_SECONDS_TO_MAKE_IT = 5.0  # its operator may be about to make what it names
_OF_A_SELECTOR = re.compile("(?i)match|select|instance")

CauseOf = Callable[[Kind, Obj], Finding | None]  # of another resource, if that is broken


class Traced(NamedTuple):
    verdict: Verdict
    beside: Sequence[Finding] = ()  # what follows from the cause, and warnings


@dataclass(frozen=True)
class Hops:
    """From something that is needed to the reason why it isn't there, or doesn't work."""

    assessment: Assessment
    cause_of: CauseOf

    def deepened(self, finding: Finding) -> Finding:
        """The same finding, unless it is about a Pod that lacks something, and we can say why it does."""
        if finding.root or not isinstance(need := finding.facts, Need):
            return finding
        if cause := self.unmade(need, Obj(), finding.object.name) or self._unwritten(need, finding):
            return replace(cause, state=finding.state, severity=finding.severity)
        if producer := producer_of(self.assessment.aside, need, Obj()):
            kind, item = producer
            fix = self.assessment.origin.plugin("op-status", f"{kind.resource}/{item.name}", namespace=item.namespace)
            return replace(finding, advice=f"{kind.name} {item.name} is meant to make it. To see how that is:", fix=fix)
        similar, elsewhere = look_next_door(self.assessment, need) if not need.key else ("", [])
        hint = f", though {similar} does" if similar else f", but in {listed(elsewhere, 3)}" if elsewhere else ""
        if need.key and (keys := keys_of(need.find(self.assessment.aside).first)) and need.key not in keys:
            hint = f", which has only {listed(sorted(keys))}"
        return replace(finding, message=finding.message + hint, facts=None)

    def unmade(self, need: Need, consumer: Obj, name: str) -> Finding | None:
        """Why the resource that should make it has not. `name` is that of whatever needs it."""
        producer = producer_of(self.assessment.aside, need, consumer) if need.kind in (SECRET, CONFIG_MAP) else None
        if not (producer and (cause := self.cause_of(*producer))):
            return None
        return cause.behind(f"{name} needs {need.title}, which {producer[0].name} {producer[1].name} should make")

    def broken(self, need: Need) -> Finding | None:
        snapshot = self.assessment.snapshot
        kind = as_stored(snapshot, need.kind)
        for item in snapshot.list(kind, need.namespace, name=need.name, with_managers=True):
            if cause := self.cause_of(kind, item):
                return cause.behind(f"it refers to {need.title}, which doesn't work")
        return None

    def _unwritten(self, need: Need, finding: Finding) -> Finding | None:
        """By the workload that has a flag for that Secret: its own fault, that flag, or its log."""
        quiet = self.assessment.quietly
        for workload, flag in writers_of(quiet.snapshot, need):
            pods = pods_of(quiet.snapshot, workload)
            if finding.object.name in (pod.name for pod in pods):
                continue
            start = f"{finding.object.name} needs {need.title}, which {workload.kind} {workload.name} should fill"
            if fault := fault_of(quiet, workload):
                return fault.behind(start)
            if flag.partition("=")[2] != need.name:
                return replace(
                    finding, message=f"{start}, but that has {flag}", advice="Correct that flag.", fix=NO_COMMAND
                )
            if errors := [error for pod in pods for log in running_logs(quiet, pod) for error in log.errors]:
                said = quoted(errors[-1].text)
                advice, fix = advice_on(quiet.origin, workload, said, [workload])
                return replace(finding, message=f"{start}, but that fails", evidence=said, advice=advice, fix=fix)
        return None


@dataclass(frozen=True)
class Tracer:
    """For the resources of one operator, whose `crds` and `workloads` it has."""

    hops: Hops
    crds: Sequence[Obj]
    workloads: Sequence[Obj]

    def trace(self, judged: Judged, tree: Sequence[Node]) -> Traced:
        verdict, resource = judged.verdict, judged.resource
        if resource.deleting or (verdict.finding and verdict.finding.code == PAUSED.code):
            return Traced(verdict)
        below = (deepest := deepest_cause(tree)) and self.hops.deepened(deepest)
        if verdict.state is State.READY:
            return Traced(verdict, [as_warning(below)] if below else [])
        own = self._with_advice(verdict.finding, resource) if verdict.state is State.STUCK else None
        is_ignored = not (is_touched(resource) or tree or own)
        if is_ignored and (left_out := self._selection.left_out(resource)):
            return Traced(Verdict(left_out.state, left_out.summary, left_out))
        if not (causes := list(dict.fromkeys(filter(None, self._ranked(judged, own, below, tree))))):
            return Traced(verdict)
        root, *others = causes
        symptoms = [replace(each, advice="", fix=NO_COMMAND) for each in others if each in (own, below)]
        symptoms = [each for each in symptoms if each.object != root.object or each is own]
        return Traced(Verdict(State.STUCK, verdict.message if own else root.summary, root), symptoms)

    def _ranked(
        self, judged: Judged, own: Finding | None, below: Finding | None, tree: Sequence[Node]
    ) -> Iterator[Finding | None]:
        """What its operator names, what that has tried, what the cluster says of its parts, and what we infer."""
        resource, assessment = judged.resource, self.hops.assessment
        said = "\n".join([own.evidence if own else "", *complaints_of(resource), below.evidence if below else ""])
        references = self._references(judged, said)
        is_due = bool(own) or assessment.now - edited_at(resource) >= _SECONDS_TO_MAKE_IT
        named = [reference for reference in references if _is_named(reference.need, resource, said)]
        sure = [reference for reference in references if reference.is_sure]
        if any(node.object.kind == VOLUME_CLAIM.name for root in tree for _, node in root.walk()):
            # A claim speaks for itself, and needs no StorageClass to bind to a volume that exists.
            sure = [reference for reference in sure if reference.need.kind != STORAGE_CLASS]
        if own and isinstance(own.facts, Guessed):
            named = list(dict.fromkeys([*sure, *named]))
        is_deep = bool(below and below.root)  # it has been followed further already
        yield below if is_deep else self._lacking(resource, named, references) if is_due else None
        if own and _OF_A_SELECTOR.search(f"{own.message} {own.evidence}"):
            yield selects_nothing(assessment, self._crd_of(judged), resource, self._kinds)
        yield own if own and own.code == RECONCILE_FAILS.code else None
        yield below
        unnamed = [reference for reference in sure if reference not in named]
        guess = self._lacking(resource, unnamed, references) if is_due else None
        yield guess if guess and (guess.root or not (own and own.evidence)) else None
        yield own

    def _lacking(self, resource: Obj, some: Sequence[Reference], references: Sequence[Reference]) -> Finding | None:
        """The first of `some` that is absent, broken or without its key."""
        assessment, title = self.hops.assessment, f"{resource.kind} {resource.name}"
        for reference, found in [(reference, reference.need.find(assessment.snapshot)) for reference in some]:
            need = reference.need
            lacks_key = bool(need.key and (keys := keys_of(found.first)) and need.key not in keys)
            # Where we cannot look, whatever should make it and fails is still the likeliest cause.
            is_in_doubt = found.gap in (Gap.FORBIDDEN, Gap.NOT_IN_DUMP, Gap.NOT_FETCHED)
            if (found.absent or lacks_key or is_in_doubt) and (cause := self.hops.unmade(need, resource, title)):
                return cause
            if found.absent and reference.path:
                sure = (other for other in references if other.is_sure or other in some)
                rest = [other for other in sure if other.path and other.need.find(assessment.snapshot).absent]
                return absence(assessment, resource, [reference, *rest])
            if lacks_key:
                return other_keys(assessment, resource, reference, keys_of(found.first))
            if found and not is_built_in(need.kind.group) and (cause := self.hops.broken(need)):
                return cause
        return None

    def _references(self, judged: Judged, said: str) -> list[Reference]:
        """Those of its spec, and then what only an error calls absent."""
        resource, served = judged.resource, listable_kinds(self.hops.assessment.aside)
        references = references_of(self._crd_of(judged), resource, self._kinds, served)
        known = {reference.need.ref for reference in references}
        absent = not_found_in(said, [*BUILT_IN.values(), *self._kinds], resource.namespace)
        return [*references, *(Reference(need, ()) for need in dict.fromkeys(absent) if need.ref not in known)]

    def _with_advice(self, finding: Finding | None, resource: Obj) -> Finding | None:
        if not (finding and finding.code == RESOURCE_FAILING.code):
            return finding
        advice, fix = advice_on(self.hops.assessment.origin, resource, finding.evidence, self.workloads)
        return replace(finding, advice=advice, fix=fix)

    def _crd_of(self, judged: Judged) -> Obj:
        return next((crd for crd in self.crds if crd.name == judged.kind.resource), Obj())

    @cached_property
    def _kinds(self) -> list[Kind]:
        return list(map(defined_kind, self.crds))

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self.hops.assessment, self.crds, self.workloads)


def _is_named(need: Need, resource: Obj, said: str) -> bool:
    """A resource's own name is in most of its errors, so that alone says nothing of a namesake."""
    has_name = bool(re.search(rf"(?<![\w-]){re.escape(need.name)}(?![\w-])", said))
    has_kind = need.kind.name.lower() in said.lower().replace(" ", "")
    if not is_built_in(need.kind.group):
        return has_kind or (has_name and need.name != resource.name)
    has_key = bool(need.key) and need.key in said and "key" in said.lower()
    return has_key or (has_name and (has_kind or need.name != resource.name))
