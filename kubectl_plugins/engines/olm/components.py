"""The rest of what an operator is made of: RBAC, accounts, Services and the like."""

from __future__ import annotations

from collections.abc import Iterator

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.kinds import OPERATOR
from kubectl_plugins.plans.assessment import Assessment
from kubectl_plugins.plans.report import Ref, State

_LONGEST_LABEL_NAME = 63
_OWNED_KINDS = (
    kinds.SERVICE_ACCOUNT,
    kinds.SERVICE,
    kinds.ROLE,
    kinds.ROLE_BINDING,
    kinds.CLUSTER_ROLE,
    kinds.CLUSTER_ROLE_BINDING,
)


def operator_name(package: str, namespace: str) -> str:
    """The name of its Operator object, which is cut to fit a label. Two operators can end up sharing it."""
    name = f"{package}.{namespace}"
    return name if len(name) <= _LONGEST_LABEL_NAME else name[:_LONGEST_LABEL_NAME].rstrip("._-")


def add_other_components(notes: Assessment, package: str, namespace: str, csv: Obj) -> None:
    shown = {component.object for component in notes.components}
    for ref in sorted(set(_components(notes, package, namespace, csv)) - shown, key=lambda ref: (ref.kind, ref.name)):
        notes.step(ref, State.READY, "present", 1, counts=False)


def _components(notes: Assessment, package: str, namespace: str, csv: Obj) -> Iterator[Ref]:
    name = operator_name(package, namespace)
    operator = notes.snapshot.list(OPERATOR, name=name).first
    refs = [
        Ref(each.text("kind"), each.text("name"), each.text("namespace"))
        for each in operator.parts("status.components.refs")
    ]
    yield from (ref for ref in refs if ref.namespace == namespace)
    # Under a name that was cut, cluster-wide objects may be another operator's: only their owner labels tell.
    whole = name == f"{package}.{namespace}"
    yield from (ref for ref in refs if whole and not ref.namespace)
    for kind in _OWNED_KINDS:
        if csv and not (refs and (whole or kind.namespaced)):
            found = notes.snapshot.list(kind, namespace, metadata_only=True)
            yield from (Ref.to(each) for each in found if is_owned_by(each, csv))


def is_owned_by(subject: Obj, csv: Obj) -> bool:
    labels = subject.labels
    by_label = (labels.get("olm.owner"), labels.get("olm.owner.namespace")) == (csv.name, csv.namespace)
    return by_label or any(owner.get("uid") == csv.uid for owner in subject.parts("metadata.ownerReferences"))
