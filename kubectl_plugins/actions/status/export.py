"""op-status --export: what is installed, as manifests for op-install -f."""

from __future__ import annotations

from typing import Any

from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import manifests_of
from kubectl_plugins.engines.api.export import Export
from kubectl_plugins.engines.api.registry import engines, exporters
from kubectl_plugins.model.codes import NOT_EXPORTED
from kubectl_plugins.model.report import Named, Ref, not_checked
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.gitops import first_owned, source_of
from kubectl_plugins.support.errors import Error, NotFound
from kubectl_plugins.support.quoting import UNSAFE
from kubectl_plugins.support.urls import without_credentials
from kubectl_plugins.support.yaml_writing import to_yaml

_WHY_NOT = {
    "helm": "is a Helm release, which doesn't record where its chart came from",
    "manifests": "came from plain manifests, and nothing records all that those applied",
}


def export(
    cluster: Source,
    name: str | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    engine: str | None = None,
    pinned: bool = False,
) -> Export:
    """The `objects` that install the same operators again. `pinned` pins those that follow a channel too."""
    place = None if all_namespaces else namespace or cluster.namespace
    return gather(cluster, lambda snapshot: _export(snapshot, name, place, engine, pinned))


def _export(snapshot: Snapshot, name: str | None, namespace: str | None, only: str | None, pinned: bool) -> Export:
    result, found = Export(), False
    for engine in engines(only):
        view = snapshot.branch()
        operators = engine.operators(view, namespace) if name is None else engine.find(view, name, namespace)
        found = found or bool(operators)
        gaps = [gap for gap in not_checked(view) if gap.reason not in (Gap.NOT_SERVED, Gap.NOT_IN_DUMP)]
        if unseen := listed(dict.fromkeys(f"{plural(gap.kind)} ({gap.reason})" for gap in gaps)):
            if not engine.infers:
                raise Error(f"cannot export, because we cannot list {unseen}", fix="Narrow it with -n or --engine.")
            result.notes.append(f"Operators from {engine.title} were not looked for: we cannot list {unseen}.")
        if not (exporter := exporters(engine.name)):
            why = _WHY_NOT.get(engine.name, f"came from {engine.title}, which has no export")
            for operator in operators:
                if _export_owner(snapshot, result, operator):
                    continue
                subject = Ref("Operator", operator.name, operator.namespace)
                result.leave_out(subject, f"{operator.name} in {operator.namespace} {why}")
        else:
            ordered = sorted(operators, key=lambda operator: (operator.namespace, operator.name))
            exporter[0](snapshot, result, ordered, pinned)
    if name is not None and not found:
        raise NotFound(f'no operator "{name}" in {f"namespace {namespace}" if namespace else "any namespace"}')
    result.findings = list(dict.fromkeys(result.findings))
    return result


def _export_owner(snapshot: Snapshot, result: Export, operator: Named) -> bool:
    """What has Flux or Argo CD install it. The Secrets that this refers to are left out."""
    _, chain = first_owned(snapshot, manifests_of(operator))
    if not (chain and chain[0].is_confirmed):
        return False
    owner, sources = chain[0].object, list[Obj]()
    while len(sources) < 2 and (source := source_of(snapshot, (sources or [owner])[-1])):
        if not source.object:
            result.leave_out(source.ref, f"{source.title}, the source of {chain[0].title}, cannot be read")
            break
        sources.append(source.object)
    for item in (*sources, owner):
        result.add(item, spec=_without_logins(item.part("spec")), operation=None)
    values = [*owner.part("spec.values"), *owner.part("spec.source.helm"), *owner.part("spec.postBuild.substitute")]
    result.warn_of_values(owner, "the settings", values)
    return True


def _without_logins(node: Any, key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _without_logins(value, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_without_logins(item) for item in node]
    is_address = key in ("url", "repoURL") and isinstance(node, str) and node.startswith("http")
    return without_credentials(node) if is_address else node


def as_manifests(exported: Export) -> str:
    left_out = (
        f"Not exported: {finding.message}." for finding in exported.findings if finding.code == NOT_EXPORTED.code
    )
    comments = (f"# {UNSAFE.sub(' ', line)}\n" for line in dict.fromkeys([*exported.notes, *left_out]))
    return "".join([*comments, *(f"---\n{to_yaml(manifest)}" for manifest in exported.objects)])
