"""An operator's OperatorGroup, as a link of its chain."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import originals
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import (
    Targets,
    annotated_targets,
    describe_targets,
    resolve_targets,
    status_targets,
)
from kubectl_plugins.engines.olm.groups.faults import group_faults, no_group, too_many_groups
from kubectl_plugins.engines.olm.status.csv import CsvContext
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.finding import Finding, Ref


def assess_group(assessment: Assessment, namespace: str, csv: Obj, package: str) -> CsvContext:
    groups = assessment.snapshot.list(OPERATOR_GROUP, namespace)
    around = CsvContext(originals(assessment.snapshot, namespace))
    told = annotated_targets(csv.annotations)
    if not assessment.need(groups, OPERATOR_GROUP.name, namespace):
        return around
    if not groups:
        state = assessment.found(no_group(assessment.origin, namespace, package=package, last_targets=told))
        assessment.step(Ref(OPERATOR_GROUP.name, "", namespace), state, "absent")
        return around
    if len(groups) > 1:
        state = assessment.found(too_many_groups(assessment.origin, groups.items))
        for group in groups:
            assessment.step(group, state, f"one of {len(groups)}")
        return around
    group = groups.first
    resolved = resolve_targets(assessment.snapshot, group)
    faults = group_faults(assessment.snapshot, group, resolved)
    state = assessment.found(*faults, None if faults else _lag(assessment, group, resolved.targets))
    assessment.step(group, state, f"targets {describe_targets(resolved.targets)}")
    return replace(around, group=group, targets=None if faults else resolved.targets)


def _lag(assessment: Assessment, group: Obj, targets: Targets) -> Finding | None:
    """OLM doesn't reconcile for a new namespace that matches a selector, as it does for any edit of the group."""
    known = status_targets(group)
    if not known or known == targets or group.texts("spec.targetNamespaces") or "" in targets | known:
        return None
    return codes.TARGETS_OUT_OF_DATE.at(
        group,
        f"OLM has not noticed that OperatorGroup {group.name} now selects {describe_targets(targets)}",
        advice="It will within about five minutes. To have it reconcile now:",
        fix=assessment.origin.plugin("op-groups", "repair", group.name, namespace=group.namespace),
    )
