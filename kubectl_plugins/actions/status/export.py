"""op-status --export: what is installed, as manifests for op-install -f."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import manifests_of
from kubectl_plugins.engines.api.export import Export
from kubectl_plugins.engines.api.registry import engines, exporters
from kubectl_plugins.model.codes import LITERAL_VALUES, NOT_EXPORTED, Refused
from kubectl_plugins.model.finding import Finding, Named, Ref
from kubectl_plugins.model.report import not_checked
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.gitops import first_owned, source_of
from kubectl_plugins.support.errors import Error, NotFound
from kubectl_plugins.support.masking import masked_object
from kubectl_plugins.support.quoting import UNSAFE
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.upgrades.fields import changed_fields

_HOW_TO_MOVE = {
    "Subscription": "Put it in a Secret, and give the variable valueFrom.secretKeyRef in place of its value.",
    "Release": "Put it in a Secret, and set the chart's value for that Secret's name, if it has one.",
    "HelmRelease": "Put it in a Secret, and name that in spec.valuesFrom.",
    "HelmRepository": "Put the login in a Secret, and name that in spec.secretRef.",
    "GitRepository": "Put the login in a Secret, and name that in spec.secretRef.",
    "Instance": "Put it in a Secret, and set the package's parameter for that Secret's name, if it has one.",
}


def export(
    cluster: Source,
    name: str | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    engine: str | None = None,
    pinned: bool = False,
    show_secrets: bool = False,
) -> Export:
    """The `objects` that install the same operators again. `pinned` pins those that follow a channel too.

    It raises Refused if they have a literal credential, unless it is to `show_secrets`.
    """
    place = None if all_namespaces else namespace or cluster.namespace
    result = gather(cluster, lambda snapshot: _export(snapshot, name, place, engine, pinned))
    literals = [finding for item in result.objects for finding in _literal_credentials(item)]
    if literals and not show_secrets:
        raise Refused(*(replace(each, advice=f"{each.advice} Or add --show-secrets.") for each in literals))
    result.findings += literals
    if not show_secrets:
        result.values = {heading: Obj(masked_object(values)) for heading, values in result.values.items()}
    return result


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
        ordered = sorted(operators, key=lambda operator: (operator.namespace, operator.name))
        own = [operator for operator in ordered if not (engine.infers and _export_owner(snapshot, result, operator))]
        if exporter := exporters(engine.name):
            exporter[0](snapshot, result, own, pinned)
            continue
        for operator in own:
            why = f"came from {engine.title}, and nothing records all that those applied"
            result.leave_out(
                Ref("Operator", operator.name, operator.namespace), f"{operator.name} in {operator.namespace} {why}"
            )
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
        result.add(item, operation=None)
    return True


def _literal_credentials(item: Obj) -> Iterator[Finding]:
    if paths := [change.path for change in changed_fields(Obj(masked_object(item)), item)]:
        message = f"{item.kind} {item.name} has a literal credential in {listed(paths, 5)}"
        move = _HOW_TO_MOVE.get(item.kind, "Move it to a Secret, and refer to that.")
        yield LITERAL_VALUES.at(item, message, advice=move)


def as_manifests(exported: Export) -> str:
    left_out = (
        f"Not exported: {finding.message}." for finding in exported.findings if finding.code == NOT_EXPORTED.code
    )
    lines = list(dict.fromkeys([*exported.notes, *left_out]))
    for heading, values in exported.values.items():
        lines += [f"{heading}:", *(f"  {line}" for line in to_yaml(values).splitlines())]
    comments = (f"# {UNSAFE.sub(' ', line)}\n" for line in lines)
    return "".join([*comments, *(f"---\n{to_yaml(manifest)}" for manifest in exported.objects)])
