"""A resource's verdict, as steps: its operator, itself, and all that it owns. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.actions.verdicts.owners import add_operator
from kubectl_plugins.actions.verdicts.resources import Verdicts
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.resources.tree import Node, deepest_cause
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import Component, Report


def assess_resource(
    assessment: Assessment, kind: Kind, resource: Obj, depth: int = 0, *, part: Obj | None = None
) -> Report | None:
    """Returns the report on its operator, if it has one. A `part` of it that was asked about has to be well too."""
    verdict = Verdicts(assessment, whole_trees=True).on(kind, resource)
    assessment.found(*verdict.findings)
    if verdict.operator:
        add_operator(assessment, verdict.operator, depth)
        depth += 1
    assessment.step(resource, verdict.own.state, verdict.own.message, depth)
    for level, node in (step for root in verdict.tree for step in root.walk(depth + 1)):
        assessment.components.append(Component(Ref.to(node.object), *node.verdict[:2], level, is_owned=True))
    if part:
        _assess_part(assessment, part, verdict.tree)
    return verdict.operator


def _assess_part(assessment: Assessment, part: Obj, tree: Sequence[Node]) -> None:
    for node in (node for root in tree for _, node in root.walk() if node.object.uid == part.uid):
        if cause := deepest_cause([node]):
            assessment.withdraw(as_warning(cause).__eq__)
            assessment.found(None if assessment.has_cause else cause)
        elif node.verdict.state is not State.READY:
            assessment.expect(State.PROGRESSING)
