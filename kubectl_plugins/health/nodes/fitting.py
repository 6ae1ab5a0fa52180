"""Whether an evicted Pod could run on another node. Room is left aside, since a cluster may grow."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.kinds import POD, VOLUME, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Requirement, Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.nodes.evictions import controller_of

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Fitting:
    def __init__(self, snapshot: Snapshot, nodes: Sequence[Obj]) -> None:
        self._snapshot = snapshot
        self._labels = {node.name: node.labels for node in nodes}
        self._open = {node.name: _repelling_taints(node) for node in nodes if is_open(node)}
        self._reasons: dict[object, str] = {}

    def is_open(self, node: str) -> bool:
        return node in self._open

    def why_stranded(self, pod: Obj) -> str:
        """Empty if another node would take its replacement."""
        if not controller_of(pod):
            return "no controller would replace it"
        spec, here = pod.part("spec"), pod.text("spec.nodeName")
        volumes, avoided = list(self._volume_terms(pod)), self._avoided_domains(pod)
        key = here, repr([spec.get(name) for name in ("nodeSelector", "affinity", "tolerations")] + [volumes, avoided])
        if key not in self._reasons:
            self._reasons[key] = self._why_none_fits(spec, here, volumes, avoided)
        return self._reasons[key]

    def _why_none_fits(self, spec: Obj, here: str, volumes: Sequence[list[Obj]], avoided: set[tuple[str, str]]) -> str:
        terms, selector = spec.parts(f"affinity.nodeAffinity.{_REQUIRED}.nodeSelectorTerms"), spec.table("nodeSelector")
        tolerations, furthest = spec.parts("tolerations"), 0
        reasons = (
            "no other node takes Pods",
            "its volume is tied to this node",
            "its node selector or affinity fits no other node",
            "it tolerates no other node's taints",
            "its anti-affinity rules out the other nodes",
        )
        for name, taints in self._open.items():
            labels = self._labels[name]
            checks = (
                name != here,
                all(_fits(each, name, labels) for each in volumes),
                selector.items() <= labels.items() and (not terms or _fits(terms, name, labels)),
                all(any(_tolerates(each, taint) for each in tolerations) for taint in taints),
                avoided.isdisjoint(labels.items()),
            )
            if all(checks):
                return ""
            furthest = max(furthest, checks.index(False))
        return reasons[furthest]

    def _volume_terms(self, pod: Obj) -> Iterator[list[Obj]]:
        for volume in pod.parts("spec.volumes"):
            if name := volume.text("persistentVolumeClaim.claimName"):
                claim = self._snapshot.list(VOLUME_CLAIM, pod.namespace).named(name)
                bound = self._snapshot.list(VOLUME).named(claim.text("spec.volumeName"))
                if terms := bound.parts("spec.nodeAffinity.required.nodeSelectorTerms"):
                    yield terms

    def _avoided_domains(self, pod: Obj) -> set[tuple[str, str]]:
        """The labels of the nodes near Pods that it keeps away from."""
        domains = set()
        for term in pod.parts(f"spec.affinity.podAntiAffinity.{_REQUIRED}"):
            with contextlib.suppress(ValueError):
                selector, key = Selector.from_object(term.part("labelSelector")), term.text("topologyKey")
                for place in term.texts("namespaces") or [pod.namespace] if "labelSelector" in term else ():
                    others = self._snapshot.list(POD, place, labels=selector)
                    nodes = {other.text("spec.nodeName") for other in others} - {pod.text("spec.nodeName")}
                    domains |= {(key, self._labels[name][key]) for name in nodes if key in self._labels.get(name, ())}
        return domains


def is_open(node: Obj) -> bool:
    return node.at("spec.unschedulable") is not True and node.condition("Ready").get("status", "True") == "True"


def _repelling_taints(node: Obj) -> list[Obj]:
    return [taint for taint in node.parts("spec.taints") if taint.get("effect") in ("NoSchedule", "NoExecute")]


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    is_about_it = all(toleration.text(part) in ("", taint.text(part)) for part in ("key", "effect"))
    return is_about_it and (toleration.get("operator") == "Exists" or toleration.text("value") == taint.text("value"))


def _fits(terms: Sequence[Obj], name: str, labels: dict[str, str]) -> bool:
    """Any one term will do. One that is empty matches nothing."""
    return any(
        all(_holds(each, labels) for each in term.parts("matchExpressions"))
        and all((name in each.texts("values")) == (each.get("operator") == "In") for each in term.parts("matchFields"))
        for term in terms
        if term.get("matchExpressions") or term.get("matchFields")
    )


def _holds(expression: Obj, labels: dict[str, str]) -> bool:
    key, operator, values = expression.text("key"), expression.text("operator"), expression.texts("values")
    try:
        if operator in ("Gt", "Lt"):
            difference = int(labels.get(key, "")) - int(values[0])
            return difference > 0 if operator == "Gt" else difference < 0
        return Requirement(key, operator, tuple(values)).matches(labels)
    except (ValueError, IndexError):
        return False
