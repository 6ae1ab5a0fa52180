"""What code that we cannot preview, such as a finalizer or a hook, is within reach of. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from kubectl_plugins.cluster.helm_records import is_helm_record
from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    NAMESPACE,
    SECRET,
    STATEFUL_SET,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import AtRisk, Deletion, Effect
from kubectl_plugins.safety.consequences import Cascade, Consequence
from kubectl_plugins.safety.data import finalizers_of, is_custom, is_storage
from kubectl_plugins.safety.doomed import let_go_by
from kubectl_plugins.safety.sight import Found, Sight

Item = TypeVar("Item")


def exposed_by(
    sight: Sight, effects: Sequence[tuple[int, Effect]], cascade: Cascade, consent: Consent
) -> dict[str, Consequence]:
    """All that would go if such code deleted what we can tie to it, and that is meant to stay."""
    roots: list[tuple[int, Effect]] = [
        (position, Deletion(effect.kind, effect.object))
        for position, effect in effects
        if isinstance(effect, AtRisk) and effect.may_go
    ]
    ties = _Ties(sight)
    for gone in cascade.going.values():
        is_finalized = consent.runs_finalizers and bool(finalizers_of(gone.kind, gone.object))
        if is_custom(gone.kind) or is_finalized:
            roots += ((gone.position, Deletion(*found)) for found in ties.of(gone, is_finalized=is_finalized))
    # Some operators delete their resources' claims, whoever owns those.
    for kept in (*cascade.spared.values(), *cascade.left_behind.values()):
        if is_storage(kept.kind) and any(is_custom(above.kind) for above in kept.ancestors):
            roots.append((kept.position, kept.deletion))
    roots += let_go_by(sight, effects, cascade)
    reach = Cascade(sight).follow(roots)
    return {uid: item for uid, item in (reach.left_behind | reach.going).items() if uid not in cascade.going}


class _Ties:
    """Objects that have no owner, and that a resource's operator may find by a label or by name."""

    def __init__(self, sight: Sight) -> None:
        self._sight = sight
        self._indexes: dict[str, tuple[dict[str, list[Found]], dict[str, list[Found]]]] = {}

    def of(self, resource: Consequence, *, is_finalized: bool) -> Iterator[Found]:
        by_label, by_name = self._index(resource.object.namespace)
        labelled = [*by_label.get(resource.object.name, ()), *by_label.get(resource.object.uid, ())]
        yield from (found for found in labelled if is_finalized or found.kind not in (STATEFUL_SET, NAMESPACE))
        yield from self._secrets_elsewhere(resource, labelled)
        yield from named_after(self._sight, resource.object)
        if is_finalized:
            whole = self._sight.whole(resource.kind, resource.object)
            for name in {resource.object.name, *texts_in([whole.get("spec"), whole.get("status")])}:
                yield from by_name.get(name, ())

    def _secrets_elsewhere(self, resource: Consequence, labelled: Sequence[Found]) -> Iterator[Found]:
        """Such as a password for an application's namespace. It has a label that ties other objects to the resource."""
        item, snapshot = resource.object, self._sight.snapshot
        keys = {
            key for found in labelled for key, value in found.object.labels.items() if value in (item.name, item.uid)
        }
        if not (keys and item.namespace):
            return
        namesakes = {
            other.namespace for other in snapshot.list(resource.kind, metadata_only=True) if other.name == item.name
        }
        for secret in self._ownerless_secrets:
            is_tied = any(secret.labels.get(key) in (item.name, item.uid) for key in keys)
            if is_tied and secret.namespace not in namesakes:
                yield Found(SECRET, secret)

    @cached_property
    def _ownerless_secrets(self) -> list[Obj]:
        return list(filter(is_loose, self._sight.glance(SECRET)))

    def _index(self, place: str) -> tuple[dict[str, list[Found]], dict[str, list[Found]]]:
        if place not in self._indexes:
            kinds = [SECRET, CONFIG_MAP, STATEFUL_SET, NAMESPACE, *filter(is_storage, self._sight.kinds)]
            ownerless = [found for found in self._sight.contents(place, kinds) if is_loose(found.object)]
            self._indexes[place] = indexed(ownerless, _marks_of), indexed(ownerless, _names_of)
        return self._indexes[place]


def named_after(sight: Sight, resource: Obj) -> Iterator[Found]:
    """An operator names or labels its outputs after the resource, as in prometheus-main, and finds them by that."""
    for kind in (SECRET, CONFIG_MAP):
        heads = sight.heads(kind, place := resource.namespace)
        index = sight.snapshot.derived((named_after, kind, place), [heads], partial(indexed, heads, _names_on))
        yield from (Found(kind, head) for head in index.get(resource.name, ()))


def _names_on(item: Obj) -> set[str]:
    return {*stems(item.name), *item.labels.values()} if is_loose(item) else set()


def is_loose(item: Obj) -> bool:
    """Nothing says whose it is."""
    return not (item.owner_uids or is_helm_record(item))


def _marks_of(found: Found) -> set[str]:
    return {*found.object.labels.values(), *found.object.annotations.values()}


def _names_of(found: Found) -> set[str]:
    if is_storage(found.kind):
        return stems(found.object.name)
    return set() if found.kind == NAMESPACE else {found.object.name}


def indexed(items: Iterable[Item], keys_of: Callable[[Item], Iterable[str]]) -> dict[str, list[Item]]:
    index = defaultdict(list)
    for item in items:
        for key in keys_of(item):
            index[key].append(item)
    return index


def stems(name: str) -> set[str]:
    """Of `data-shop-0`, that is `shop` and `data-shop` too, but not its ordinal."""
    words = list(re.finditer("[^-.]+", name))
    spans = (name[first.start() : last.end()] for index, first in enumerate(words) for last in words[index:])
    return {span for span in spans if not span.isdecimal()}


def texts_in(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from texts_in(child)
