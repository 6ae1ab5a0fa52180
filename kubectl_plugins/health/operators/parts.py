"""What an engine says that an operator is made of."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.operators.remedies import NO_REMEDIES, Remedies
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.ownership.discovery import Discovered

TAKEN_OVER = "kubectl-op/taken-over"

_SECONDS_TO_START_SERVING = 15.0
_SECONDS_TO_GET_CERTIFICATES = 60.0  # the kubelet takes that long to mount a Secret that the operator has just filled


@dataclass(frozen=True, kw_only=True)
class Parts:
    workloads: Sequence[Obj]
    may_be_idle: Collection[str] = ()  # the workloads that are meant to have no Pod at times
    runs_otherwise: bool = False  # it has, or is about to have, Pods besides those
    taken_over_by: str = ""  # the host of an op-dev that runs in its place
    crds: Sequence[str] = ()
    ties: Mapping[str, str] = field(default_factory=dict)  # how each CRD is known to be its own, where that is inferred
    acts_in: Sequence[str] = ()  # the namespaces that it is confined to, where it has no targets to be held to
    converted: Collection[str] = ()  # the CRDs that are known to have a conversion webhook
    api_services: Collection[str] = ()
    owns: Callable[[Obj], bool] = lambda configuration: False
    examples: Sequence[Obj] = ()
    targets: Collection[str] = ()  # the namespaces that it is to act on, where the empty name means all
    is_installed: bool = True  # the engine has nothing more to apply
    remedies: Callable[[Obj], Remedies] = lambda workload: NO_REMEDIES
    lost_access: Finding | None = None  # it has no permissions on its resources at all
    found: Discovered | None = None  # where it is known by its workloads alone

    def serves(self, namespace: str) -> bool:
        places = set(self.targets) or set(self.acts_in)
        return not (places and namespace) or not places.isdisjoint({"", namespace})


def taken_over_by(subject: Obj) -> str:
    """Of the object that decides a workload's size."""
    return parse_object(subject.annotations.get(TAKEN_OVER, "")).text("host")


def allowing_for_start(finding: Finding, message: str, age: float) -> Verdict:
    """A server opens its port some time after its Pod reads ready. `age` is the time since then."""
    if age < _SECONDS_TO_START_SERVING:
        return Verdict(State.PROGRESSING, "not answering yet")
    retried = finding.retried or age < _SECONDS_TO_GET_CERTIFICATES
    return Verdict(finding.state, message, replace(finding, retried=retried))
