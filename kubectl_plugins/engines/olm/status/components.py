"""The rest of what an operator is made of: RBAC, accounts, Services and the like."""

from __future__ import annotations

from collections.abc import Iterator

from kubectl_plugins.cluster.kinds import SUPPORTING_KINDS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.api.csv import is_owned_by
from kubectl_plugins.engines.olm.api.kinds import OPERATOR
from kubectl_plugins.engines.olm.api.operator import operator_name
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.finding import Ref, State


def add_other_components(assessment: Assessment, package: str, namespace: str, csv: Obj) -> None:
    shown = {component.object for component in assessment.components}
    for ref in sorted(
        set(_components(assessment, package, namespace, csv)) - shown, key=lambda ref: (ref.kind, ref.name)
    ):
        assessment.step(ref, State.READY, "present", 1, counts=False)


def _components(assessment: Assessment, package: str, namespace: str, csv: Obj) -> Iterator[Ref]:
    name = operator_name(package, namespace)
    operator = assessment.snapshot.list(OPERATOR, name=name).first
    refs = [
        Ref(ref.text("kind"), ref.text("name"), ref.text("namespace"))
        for ref in operator.parts("status.components.refs")
    ]
    yield from (ref for ref in refs if ref.namespace == namespace)
    # Under a name that was cut, cluster-wide objects may be another operator's: only their owner labels tell.
    whole = name == f"{package}.{namespace}"
    yield from (ref for ref in refs if whole and not ref.namespace)
    for kind in SUPPORTING_KINDS:
        if csv and not (refs and (whole or kind.namespaced)):
            found = assessment.snapshot.list(kind, namespace, metadata_only=True)
            yield from (Ref.to(resource) for resource in found if is_owned_by(resource, csv))
