"""The export capability: installed operators as manifests for op-install -f. Pure."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.codes import NOT_EXPORTED
from kubectl_plugins.model.finding import Finding, Named
from kubectl_plugins.support.errors import Error

_BOOKKEEPING = re.compile(
    r"kubectl\.kubernetes\.io/last-applied.*|kubernetes\.io/metadata\.name|olm\.(managed|providedAPIs|generated-by)"
    r"|(operators\.coreos\.com|olm\.operatorgroup\.uid|meta\.helm\.sh|argocd\.argoproj\.io/tracking-id)(/.*)?"
    r"|openshift\.io/(sa\.scc\..*|requester)|.*\.toolkit\.fluxcd\.io/name(space)?|kubectl-op/(?!pinned).*"
    r"|olm\.operatorframework\.io/metadata\.name"
)
_NAMESPACES_OF_THE_CLUSTER = re.compile(
    "default|olm|operators|olmv1-system|kube-.*|openshift-(marketplace|operators|operator-life.*)"
)


@dataclass
class Export:
    """`notes` are for the head of the file. `afterwards` is what to run once a `pinned` export is applied."""

    objects: list[Obj] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    afterwards: list[str] = field(default_factory=list)
    values: dict[str, Obj] = field(default_factory=dict)  # of the releases that are not among them, by a heading

    def add(self, item: Obj, **changes: object) -> None:
        """Without what the cluster wrote into it."""
        metadata: dict[str, object] = {"name": item.name, **({"namespace": item.namespace} if item.namespace else {})}
        for part in ("labels", "annotations"):
            kept = {key: value for key, value in item.table(f"metadata.{part}").items() if _is_the_users(item, key)}
            if kept:
                metadata[part] = kept
        rest = {
            key: value
            for key, value in (item | changes).items()
            if key not in ("metadata", "status") and value is not None
        }
        clean = Obj({"apiVersion": item.text("apiVersion"), "kind": item.kind, "metadata": metadata} | rest)
        if clean not in self.objects:
            self.objects.append(clean)

    def add_namespaces(self, snapshot: Snapshot, names: Iterable[str]) -> None:
        for name in names:
            if name and not is_the_clusters(name):
                found = snapshot.list(NAMESPACE, name=name, metadata_only=True)
                self.add(found.first or Obj(apiVersion="v1", kind=NAMESPACE.name, metadata={"name": name}), spec=None)

    def leave_out(self, subject: Named, why: str) -> None:
        self.findings.append(NOT_EXPORTED.at(subject, why))


# `export_operators` in an engine's `export` module. The flag asks for exactly the installed version of each.
Exporter = Callable[[Snapshot, Export, Sequence[Any], bool], None]


def _is_the_users(item: Obj, key: str) -> bool:
    return not _BOOKKEEPING.fullmatch(key) or (key == "olm.providedAPIs" and item.at("spec.staticProvidedAPIs") is True)


def is_the_clusters(namespace: str) -> bool:
    return bool(_NAMESPACES_OF_THE_CLUSTER.fullmatch(namespace))


def seen(listing: Listing, what: str) -> Listing:
    """An export that silently lacked a part would be taken for whole."""
    if listing.gap:
        raise Error(f"cannot export, because {what} cannot be listed ({listing.gap.value})")
    return listing
