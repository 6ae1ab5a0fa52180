"""What an operator may overwrite or delete once one of its resources is written. Pure."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import CONFIG_MAP, DEPLOYMENT, NAMESPACE, SECRET, STATEFUL_SET, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.causes.needs import Need
from kubectl_plugins.health.causes.producers import makes
from kubectl_plugins.model.effects import AtRisk, Creation, Effect, written
from kubectl_plugins.safety.data import is_custom, program_of, reporters_on
from kubectl_plugins.safety.exposure import indexed, named_after, stems, texts_in
from kubectl_plugins.safety.sight import Sight

_SOURCE = re.compile(r"(?i)(bootstrap\.|init\.)?(bootstrapFrom|initFrom|dataSource|(clone|restore|recover)\w*)")
_COUNT = re.compile(r"(?i)(replica|instance|member|shard|node|server)s?(count)?$|^(count|size)$")
_STORAGE = re.compile(r"(?i)(storage|persistence|volumeClaim(Template|Spec)s?)$")
_ISSUER = re.compile("issuer|acme")
_OF_KUBERNETES = re.compile(r"(kubernetes\.io|k8s\.io|helm\.sh|fluxcd\.io|coreos\.com|kubectl-op|checksum)/")
_OF_RELEASES = "helm.sh"  # it only names what helm writes, and has no operator
_OWNERS = "metadata.ownerReferences"
_PEOPLES_TOOLS = ("kubectl", "helm", "argocd", "kustomize")  # what they write, no operator has made up


def at_risk_from(sight: Sight, effects: Sequence[Effect]) -> Iterator[AtRisk]:
    created = [effect for effect in effects if isinstance(effect, Creation)]
    rebound = [new.object for new in created if new.kind == VOLUME_CLAIM and new.object.text("status.phase") == "Bound"]
    named: dict[str, list[Obj]] = defaultdict(list)
    for kind, before, after in _written_resources(effects):
        is_new_spec = is_custom(kind) and (not before or before.get("spec") != after.get("spec"))
        yield from _outputs(sight, kind, before, after, with_inputs=is_new_spec)
        if not is_new_spec:
            continue
        named[kind.group].append(after)
        yield from (AtRisk(*found) for found in named_after(sight, after))
        if not _source_of(before):
            yield from _loaded_anew(sight, after, rebound)
        if before:
            claims = _let_go_of(sight, before, after)
            yield from [*claims, AtRisk(kind, before)] if claims else ()  # only its old spec has a use for them
    for group, resources in named.items():
        yield from of_their_users(sight, group, resources, with_inputs=True)
    for kind, before, after in written(effects):
        if kind == NAMESPACE and before and before.labels != after.labels:
            yield from _placed_by_label(sight, before, after)
        elif kind in (SECRET, CONFIG_MAP) and before and _may_be_made_anew(sight, kind, before, after):
            yield AtRisk(kind, before)
        elif after.part("spec.scaleTargetRef") and before.get("spec") != after.get("spec"):
            yield from _autoscaled(sight, kind, after)


def _may_be_made_anew(sight: Sight, kind: Kind, before: Obj, after: Obj) -> bool:
    """By an operator that owns it or has written to it, or that a new label or annotation of its own hands it to."""
    old, new = ({*state.labels.items(), *restorable(state).annotations.items()} for state in (before, after))
    is_new_data = before.get("data") != after.get("data")
    if any("/" in key and not _OF_KUBERNETES.search(key) for key, _ in new - old):
        return True
    if _is_a_resources(before):
        return is_new_data or old != new
    authors = _authors(sight.whole(kind, before, with_managers=True)) if is_new_data else ()
    return len({name.startswith(_PEOPLES_TOOLS) for name in authors}) > 1


def _autoscaled(sight: Sight, kind: Kind, autoscaler: Obj) -> Iterator[AtRisk]:
    """What Kubernetes' own autoscaler does to its own workloads is a consequence, and no mere risk."""
    target = autoscaler.part("spec.scaleTargetRef")
    if (target.kind == STATEFUL_SET.name and not is_custom(kind)) or target.kind in ("", DEPLOYMENT.name):
        return
    claims, own = _claims_of(
        sight.snapshot, Obj(metadata={"name": target.text("name"), "namespace": autoscaler.namespace})
    )
    sight.need(VOLUME_CLAIM, autoscaler.namespace, claims)
    yield from (AtRisk(VOLUME_CLAIM, claim, may_go=True) for claim in own)


def _is_a_resources(item: Obj) -> bool:
    return not all(is_built_in(owner.text("apiVersion").rpartition("/")[0]) for owner in item.parts(_OWNERS))


def of_their_users(
    sight: Sight, group: str, resources: Sequence[Obj], *, with_inputs: bool = False
) -> Iterator[AtRisk]:
    """A resource that waits for its store or its issuer goes on to write its outputs."""
    names, places = {item.name for item in resources}, {item.namespace for item in resources}
    for kind in (
        kind for kind in sight.kinds if f".{group}".endswith(f".{kind.group}") or kind.group.endswith(f".{group}")
    ):
        for place in [""] if "" in places else sorted(places):
            for user in sight.snapshot.list(kind, place, with_managers=True):
                if not names.isdisjoint(texts_in(user.get("spec"))):
                    yield from foreign_outputs(sight.snapshot, kind, user, with_inputs=with_inputs)


def _placed_by_label(sight: Sight, before: Obj, after: Obj) -> Iterator[AtRisk]:
    """A resource that selects namespaces writes to one that comes to match, and empties one that no longer does."""
    keys = {json.dumps(key) for key, _ in before.labels.items() ^ after.labels.items()}
    kinds = (kind for kind in sight.kinds if is_custom(kind) and not kind.namespaced)
    resources = (resource for kind in kinds for resource in sight.need(kind, "", sight.snapshot.list(kind)))
    selecting = (each for each in resources if any(key in json.dumps(each.get("spec")) for key in keys))
    names = {name for resource in selecting for name in _names_in(resource)}
    for kind in (SECRET, CONFIG_MAP) if names else ():
        for item in sight.heads(kind, before.name):
            if item.name in names or _is_a_resources(item):
                yield AtRisk(kind, item)


def _written_resources(effects: Iterable[Effect]) -> Iterator[tuple[Kind, Obj, Obj]]:
    """Some operators make a password anew when only a label changes. An Ingress can ask for a certificate."""
    for kind, before, after in written(effects):
        is_acted_on = is_custom(kind) or (kind.name == "Ingress" and _asks_for_a_certificate(before, after))
        if is_acted_on and kind.group != _OF_RELEASES and (not before or _as_read(before) != _as_read(after)):
            yield kind, before, after


def _asks_for_a_certificate(*states: Obj) -> bool:
    """Then the Secret that an Ingress or a Gateway names is no input."""
    return any(_ISSUER.search(key) for state in states for key in state.annotations)


def _as_read(resource: Obj) -> tuple[object, ...]:
    return resource.get("spec"), resource.labels, restorable(resource).annotations


def _outputs(sight: Sight, kind: Kind, before: Obj, after: Obj, *, with_inputs: bool = False) -> Iterator[AtRisk]:
    """What it owns, makes or has made. `with_inputs`, also all else that it names, since operators write to those."""
    snapshot, place = sight.snapshot, after.namespace
    names = _names_in(after) | (_names_in(before) if before else set())
    for output in (SECRET, CONFIG_MAP):
        heads = sight.heads(output, place)
        index = snapshot.derived((_outputs, output, place), [heads], partial(indexed, heads, _name_and_owners))
        yield from (AtRisk(output, head) for head in index.get(before.uid, ()))
        for name in sorted(names & index.keys()):
            need = Need(kind=output, namespace=place, name=name)
            is_certificate = output == SECRET and _asks_for_a_certificate(before, after)
            if with_inputs or is_certificate or any(makes(snapshot, kind, state, need) for state in (before, after)):
                yield from (AtRisk(output, head) for head in index[name])


def _name_and_owners(item: Obj) -> set[str]:
    return {item.name, *item.owner_uids}


def foreign_outputs(snapshot: Snapshot, kind: Kind, resource: Obj, *, with_inputs: bool = False) -> list[AtRisk]:
    """Those that others have written, and its operator has yet to overwrite. `resource` comes with its managers."""
    risks = _outputs(Sight(snapshot, everywhere=False), kind, resource, resource, with_inputs=with_inputs)
    return [
        risk
        for risk in risks
        for item in snapshot.list(
            risk.kind, risk.object.namespace, name=risk.object.name, with_managers=True, metadata_only=True
        )
        if _is_foreign(item, resource)
    ]


def _is_foreign(output: Obj, resource: Obj) -> bool:
    """An operator may write what it owns under another name than its reports."""
    if resource.uid in output.owner_uids:
        return any(name.startswith(_PEOPLES_TOOLS) for name in _authors(output))
    authors = {*map(program_of, _authors(output))}
    return not (authors and authors <= reporters_on(resource))


def _authors(item: Obj) -> list[str]:
    entries = item.parts("metadata.managedFields")
    return [entry.text("manager") for entry in entries if entry.part("fieldsV1").keys() != {"f:metadata"}]


def generated_secrets(snapshot: Snapshot, effects: Sequence[Effect]) -> list[Obj]:
    """Those that a new resource names, and that a program has written. Its operator may make up another."""
    names: dict[str, set[str]] = defaultdict(set)  # by namespace, which is none for a cluster-scoped resource
    for _, before, after in _written_resources(effects):
        if not before:
            names[after.namespace] |= _names_in(after)
    heads = (
        head
        for place, named in names.items()
        for head in snapshot.list(SECRET, place, metadata_only=True)
        if head.name in named and not head.owner_uids
    )
    secrets = (snapshot.list(SECRET, head.namespace, name=head.name, with_managers=True).first for head in heads)
    return [secret for secret in secrets if not all(name.startswith(_PEOPLES_TOOLS) for name in _authors(secret))]


def _names_in(resource: Obj) -> set[str]:
    return {resource.name, *texts_in(resource.get("spec"))}


def _loaded_anew(sight: Sight, resource: Obj, rebound: Sequence[Obj]) -> Iterator[AtRisk]:
    """Its claims, if it says where its first data comes from. At a first install it has none."""
    if not (source := _source_of(resource)):
        return
    claims, own = _claims_of(sight.snapshot, resource)
    sight.need(VOLUME_CLAIM, resource.namespace, claims)
    own += (
        claim for claim in rebound if resource.namespace in ("", claim.namespace) and resource.name in _mentions(claim)
    )
    for claim in own:
        if claim.name not in texts_in(resource.part("spec").at(source)):
            why = f"the operator of {resource.kind} {resource.name} may load its spec.{source}"
            yield AtRisk(VOLUME_CLAIM, claim, why=f"{why} over the data of claim {claim.name}")


def _source_of(resource: Obj) -> str:
    """The path in its spec. A plain value such as a recoveryTimeout is none."""
    spec = resource.part("spec")
    paths = filter(_SOURCE.fullmatch, (*spec, *(f"{key}.{inner}" for key in spec for inner in spec.part(key))))
    return next((path for path in paths if spec.part(path) or (spec.text(path) and path.endswith("From"))), "")


def _claims_of(snapshot: Snapshot, resource: Obj) -> tuple[Listing, list[Obj]]:
    """All those of its namespace, and its own among them."""
    claims = snapshot.list(VOLUME_CLAIM, place := resource.namespace, metadata_only=True)
    index = snapshot.derived((_claims_of, place), [claims], partial(indexed, claims, _mentions))
    return claims, [*index.get(resource.name, ()), *index.get(resource.uid, ())]


def _mentions(claim: Obj) -> set[str]:
    return {*stems(claim.name), *claim.labels.values(), *claim.owner_uids} - {""}


def _let_go_of(sight: Sight, before: Obj, after: Obj) -> list[AtRisk]:
    """Operators delete claims as they scale down, and make a StatefulSet anew for a field that cannot change."""
    claims, own = _claims_of(sight.snapshot, before)
    if _shrinks(before.get("spec"), after.get("spec")):
        sight.need(VOLUME_CLAIM, before.namespace, claims)
    else:
        own = [claim for claim in own if any(each.kind == STATEFUL_SET.name for each in claim.parts(_OWNERS))]
    return [AtRisk(VOLUME_CLAIM, claim, may_go=True) for claim in own]


def _shrinks(before: Any, after: Any, key: str = "") -> bool:
    """Whether a count of members may be lowered, storage changes, or a part goes that has either."""
    if before == after:
        return False
    if before and _STORAGE.search(key):
        return True
    if isinstance(before, list):
        remaining = _by_name(after if isinstance(after, list) else [])
        return any(_shrinks(item, remaining.get(name), key) for name, item in _by_name(before).items())
    if isinstance(before, dict) or isinstance(after, dict):
        old, new = (side if isinstance(side, dict) else {} for side in (before, after))
        return any(_shrinks(old.get(name), new.get(name), name) for name in old | new)
    counts = [count for count in (before, after) if type(count) is int]
    return bool(counts and _COUNT.search(key)) and (len(counts) == 1 or after < before)  # a default may be any


def _by_name(items: list[Any]) -> dict[str, Obj]:
    maps = (Obj(item) for item in items if isinstance(item, dict))
    return {item.text("name") or item.name or str(index): item for index, item in enumerate(maps)}
