"""What an operator may overwrite or delete once one of its resources is written. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import BLINDING
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.causes.needs import Need
from kubectl_plugins.health.causes.producers import makes
from kubectl_plugins.model.effects import AtRisk, Creation, Effect, written
from kubectl_plugins.safety.data import is_custom
from kubectl_plugins.safety.exposure import texts_in
from kubectl_plugins.safety.sight import Sight

_SOURCE = re.compile(r"(?i)(bootstrap\.|init\.)?(bootstrapFrom|initFrom|dataSource|(clone|restore|recover)\w*)")
_COUNT = re.compile(r"(?i)(replica|instance|member|shard|node|server)s?(count)?$|^(count|size)$")
_STORAGE = re.compile(r"(?i)(storage|persistence|volumeClaim(Template|Spec)s?)$")
_PEOPLES_TOOLS = ("kubectl", "helm", "argocd", "kustomize")  # what they write, no operator has made up


def at_risk_from(sight: Sight, effects: Sequence[Effect]) -> Iterator[AtRisk]:
    created = [effect for effect in effects if isinstance(effect, Creation)]
    rebound = [new.object for new in created if new.kind == VOLUME_CLAIM and new.object.text("status.phase") == "Bound"]
    for kind, before, after in _written_resources(effects):
        yield from _outputs(sight, kind, after)
        if not _source_of(before):
            yield from _loaded_anew(sight, after, rebound)
        if before:  # it may also delete an output that it no longer has
            yield from _outputs(sight, kind, before)
        if _shrinks(before.get("spec"), after.get("spec")):
            yield from (AtRisk(VOLUME_CLAIM, claim, may_go=True) for claim in _claims_of(sight, before))
    yield from (AtRisk(SECRET, secret) for secret in generated_secrets(sight.snapshot, effects))


def _written_resources(effects: Iterable[Effect]) -> Iterator[tuple[Kind, Obj, Obj]]:
    for kind, before, after in written(effects):
        if is_custom(kind) and (not before or before.get("spec") != after.get("spec")):
            yield kind, before, after


def _outputs(sight: Sight, kind: Kind, resource: Obj) -> Iterator[AtRisk]:
    """Such as the Secret of a Certificate, which a person may have made, or a password that is generated anew."""
    names, place, snapshot = _names_in(resource), resource.namespace, sight.snapshot
    for output in (SECRET, CONFIG_MAP):
        heads = snapshot.list(output, place, metadata_only=True)
        for name in sorted(names if heads.gap in BLINDING else names & {head.name for head in heads}):
            if makes(snapshot, kind, resource, Need(kind=output, namespace=place, name=name)):
                yield from (AtRisk(output, head) for head in sight.need(output, place, heads) if head.name == name)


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
    return [
        secret
        for secret in secrets
        if not all(entry.text("manager").startswith(_PEOPLES_TOOLS) for entry in secret.parts("metadata.managedFields"))
    ]


def _names_in(resource: Obj) -> set[str]:
    return {resource.name, *texts_in(resource.get("spec"))}


def _loaded_anew(sight: Sight, resource: Obj, rebound: Sequence[Obj]) -> Iterator[AtRisk]:
    """Its claims, if it says where its first data comes from. At a first install it has none."""
    if not (source := _source_of(resource)):
        return
    for claim in _claims_of(sight, resource, rebound):
        if claim.name not in texts_in(resource.part("spec").at(source)):
            why = f"the operator of {resource.kind} {resource.name} may load its spec.{source}"
            yield AtRisk(VOLUME_CLAIM, claim, why=f"{why} over the data of claim {claim.name}")


def _source_of(resource: Obj) -> str:
    """The path in its spec. A plain value such as a recoveryTimeout is none."""
    spec = resource.part("spec")
    paths = filter(_SOURCE.fullmatch, (*spec, *(f"{key}.{inner}" for key in spec for inner in spec.part(key))))
    return next((path for path in paths if spec.part(path) or (spec.text(path) and path.endswith("From"))), "")


def _claims_of(sight: Sight, resource: Obj, coming: Sequence[Obj] = ()) -> list[Obj]:
    place = resource.namespace
    live = sight.need(VOLUME_CLAIM, place, sight.snapshot.list(VOLUME_CLAIM, place, metadata_only=True))
    return [
        claim
        for claim in (*live, *(claim for claim in coming if place in ("", claim.namespace)))
        if f"-{resource.name}-" in f"-{claim.name}-"
        or resource.name in claim.labels.values()
        or resource.uid in claim.owner_uids
    ]


def _shrinks(before: Any, after: Any, key: str = "") -> bool:
    """Whether a count of members is lowered, or a part goes that has one, or that has storage."""
    if _STORAGE.search(key) and before and not after:
        return True
    if isinstance(before, dict):
        rest = after if isinstance(after, dict) else {}
        return any(_shrinks(value, rest.get(name), name) for name, value in before.items())
    if isinstance(before, list):
        remaining = _by_name(after if isinstance(after, list) else [])
        return any(_shrinks(item, remaining.get(name), key) for name, item in _by_name(before).items())
    return type(before) is int and bool(_COUNT.search(key)) and before > (after if type(after) is int else 0)


def _by_name(items: list[Any]) -> dict[str, Obj]:
    maps = (Obj(item) for item in items if isinstance(item, dict))
    return {item.text("name") or item.name or str(index): item for index, item in enumerate(maps)}
