"""From a resource's verdict to its cause: in what it refers to, in what leaves it out, or in what it owns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import PAUSED, RECONCILE_FAILS
from kubectl_plugins.health.resources.reconcile import edited_at, is_touched
from kubectl_plugins.health.resources.references import missing_reference
from kubectl_plugins.health.resources.selection import choosers_of, left_out_by_resources, left_out_by_settings
from kubectl_plugins.health.resources.tree import Node, Trees, deepest_cause
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.report import Finding, State
from kubectl_plugins.support.quoting import NO_COMMAND

_MOST_TRACED_AHEAD = 50
_SECONDS_TO_MAKE_IT = 5.0  # its operator may be about to make what it names


class Traced(NamedTuple):
    verdict: Verdict
    tree: Sequence[Node] = ()
    beside: Sequence[Finding] = ()  # what follows from the cause, and warnings


@dataclass(frozen=True)
class Tracer:
    """`crds` and `workloads` are those of the resources' operator."""

    assessment: Assessment
    crds: Sequence[Obj]
    workloads: Sequence[Obj]

    def trace(self, resources: Sequence[Judged]) -> list[Traced]:
        trees = Trees(self.assessment, [(judged.kind, judged.resource) for judged in resources], self.workloads)
        # While an answer is outstanding, these verdicts are thrown away. A few show what to fetch for all.
        count = _MOST_TRACED_AHEAD if self.assessment.snapshot.missing else len(resources)
        traces = [self._trace(judged, trees.below(judged.resource)) for judged in resources[:count]]
        return [*traces, *(Traced(judged.verdict) for judged in resources[count:])]

    @cached_property
    def _kinds(self) -> list[Kind]:
        return list(map(defined_kind, self.crds))

    @cached_property
    def _choosers(self) -> Callable[[str], list[tuple[Kind, str]]]:
        """Going through the schemas for each of thousands of resources would take half a minute."""
        return cache(partial(choosers_of, crds=self.crds))

    def _trace(self, judged: Judged, tree: Sequence[Node]) -> Traced:
        verdict, resource = judged.verdict, judged.resource
        if resource.deleting or (verdict.finding and verdict.finding.code == PAUSED.code):
            return Traced(verdict, tree)
        below = deepest_cause(tree)
        if verdict.state is State.READY:
            return Traced(verdict, tree, [as_warning(below)] if below else [])
        is_ignored = not (is_touched(resource) or tree or verdict.state is State.STUCK)
        own = verdict.finding if verdict.state is State.STUCK else None
        left_out = self._left_out(resource) if is_ignored else None
        causes = _root_first(own, self._missing_reference(judged), below)
        if not (cause := left_out or next(iter(causes), None)):
            return Traced(verdict, tree)
        symptoms = [replace(finding, advice="", fix=NO_COMMAND) for finding in causes if finding is not cause]
        return Traced(Verdict(State.STUCK, verdict.message if own else cause.summary, cause), tree, symptoms)

    def _left_out(self, resource: Obj) -> Finding | None:
        by_settings = left_out_by_settings(self.assessment, resource, self.workloads)
        return by_settings or left_out_by_resources(self.assessment, resource, self._choosers(resource.kind))

    def _missing_reference(self, judged: Judged) -> Finding | None:
        if (
            judged.verdict.state is not State.STUCK
            and self.assessment.now - edited_at(judged.resource) < _SECONDS_TO_MAKE_IT
        ):
            return None
        crd = next((crd for crd in self.crds if crd.name == judged.kind.resource), Obj())
        return missing_reference(self.assessment, crd, judged.resource, self._kinds)


def _root_first(own: Finding | None, reference: Finding | None, below: Finding | None) -> list[Finding]:
    """An error of its operator is about what that has tried, and so comes before what a child makes of it.

    An absent object is the root if it is named further down. Otherwise it may only be yet to be made.
    """
    is_logged = bool(own and own.code == RECONCILE_FAILS.code)
    causes = list(filter(None, [own, below] if is_logged else [below, own]))
    if not reference:
        return causes
    is_named = any(reference.object.name in f"{cause.message} {cause.evidence}" for cause in causes)
    return [reference, *causes] if is_named or not (is_logged or below) else causes
