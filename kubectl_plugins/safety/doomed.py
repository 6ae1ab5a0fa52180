"""What is on its way out already, and lasts only until a write takes away what holds it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.crds import is_built_in, served_versions
from kubectl_plugins.cluster.kinds import (
    AUTOSCALER,
    CONFIG_MAP,
    CRD,
    MUTATING_WEBHOOKS,
    NAMESPACE,
    POD,
    SECRET,
    VALIDATING_WEBHOOKS,
    VOLUME,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_types
from kubectl_plugins.health.operators.webhooks import Webhook
from kubectl_plugins.model.effects import Creation, Deletion, Effect, Update, written
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.ownership.sharing import has_claims, mounts
from kubectl_plugins.safety.consequences import Cascade
from kubectl_plugins.safety.data import is_custom, may_hold_data
from kubectl_plugins.safety.sight import Found, Sight

_OWNERS = "metadata.ownerReferences"


def let_go_by(sight: Sight, effects: Sequence[tuple[int, Effect]], cascade: Cascade) -> Iterator[tuple[int, Effect]]:
    """Each as a deletion, with the position of the step that may set it off."""
    for gone in cascade.going.values():
        if gone.kind == POD:
            yield from ((gone.position, Deletion(*found)) for found in _held_by_pod(sight, gone.object))
        elif gone.kind in (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS):
            yield from ((gone.position, Deletion(*found)) for found in _held_by_webhooks(sight, gone.kind, gone.object))
    stated = [(position, effect) for position, effect in effects if isinstance(effect, Creation | Update | Deletion)]
    first, own = min((position for position, _ in stated), default=0), [effect for _, effect in stated]
    held = (*_held_by_any_pod(sight, own), *_held_by_admission(sight, own), *_of_unknown_owners(sight, own))
    yield from ((first, Deletion(*found)) for found in held)


def _held_by_pod(sight: Sight, pod: Obj) -> list[Found]:
    """Someone has deleted these claims, and they last only as long as it does."""
    deleted = (found for found in sight.contents(pod.namespace, [VOLUME_CLAIM]) if found.object.deleting)
    return [claim for claim in deleted if mounts(sight.whole(POD, pod), claim.object)]


def _held_by_any_pod(sight: Sight, effects: Sequence[Effect]) -> list[Found]:
    """A workload replaces its own Pods, and an operator that is upgraded or gets a new spec those of any namespace."""
    changed = [(kind, before or after) for kind, before, after in written(effects) if _may_stop_pods(kind, before)]
    if not changed:
        return []
    snapshot, places = sight.snapshot, {item.namespace for _, item in changed}
    claims = [*(everywhere := snapshot.list(VOLUME_CLAIM, metadata_only=True))]
    for place in sorted(places - {""}) if not everywhere.seen and not snapshot.missing else ():
        claims += (nearby := snapshot.list(VOLUME_CLAIM, place, metadata_only=True))
        if any(kind in WORKLOADS and item.namespace == place and has_claims(item) for kind, item in changed):
            sight.need(VOLUME_CLAIM, place, nearby)
    return [
        Found(VOLUME_CLAIM, claim)
        for claim in claims
        if claim.deleting
        if claim.namespace in places
        or any(mounts(pod, claim) and not pod.deleting for pod in snapshot.list(POD, claim.namespace))
    ]


def _may_stop_pods(kind: Kind, before: Obj) -> bool:
    if kind.resource == AUTOSCALER.resource:
        return True
    return bool(before) and (kind.group in ("apps", "batch") or kind == POD or not is_built_in(kind.group))


def _held_by_admission(sight: Sight, effects: Sequence[Effect]) -> Iterator[Found]:
    """A deleted Namespace whose contents a webhook or a policy doesn't let go."""
    changed = (effect for effect in effects if isinstance(effect, Update | Deletion))
    guards = [effect for effect in changed if effect.kind.group == VALIDATING_WEBHOOKS.group]
    for namespace in (each for each in (sight.glance(NAMESPACE) if guards else ()) if each.deleting):
        said = sight.whole(NAMESPACE, namespace).condition("NamespaceDeletionContentFailure", "True").text("message")
        wholes = (sight.whole(guard.kind, guard.object) for guard in guards)
        names = (
            name for each in wholes for name in (each.name, *(hook.text("name") for hook in each.parts("webhooks")))
        )
        if any(name and name in said for name in names):
            yield Found(NAMESPACE, namespace)


def _held_by_webhooks(sight: Sight, kind: Kind, configuration: Obj) -> Iterator[Found]:
    """What the garbage collector is not let to delete."""
    whole = sight.whole(kind, configuration)
    webhooks = [Webhook(whole, entry) for entry in whole.parts("webhooks")]
    guarded = [kind for kind in sight.kinds if any(webhook.intercepts("DELETE", kind) for webhook in webhooks)]
    existing = {found.object.uid for found in sight.contents("")} if guarded else set()
    for found in sight.contents("", list(filter(may_hold_data, guarded))):
        if found.object.owner_uids and existing.isdisjoint(found.object.owner_uids):
            owners = found.object.parts(_OWNERS)
            yield from () if any(sight.exists(owner, found.object.namespace) for owner in owners) else [found]


def _of_unknown_owners(sight: Sight, effects: Sequence[Effect]) -> Iterator[Found]:
    """Such as copies from another cluster. The garbage collector waits until their owner's kind is served."""
    coming = {
        f"{after.text('spec.group')}/{version}"
        for kind, before, after in written(effects)
        if kind == CRD
        for version in {*served_versions(after)} - {*served_versions(before)}
    }
    may_bring_any = any(is_of_an_engine(kind.resource) for kind, _, _ in written(effects))
    if not (coming or may_bring_any):
        return
    served = {(kind.group, kind.name) for kind in served_types(sight.snapshot)}
    listings = {kind: sight.glance(kind) for kind in (SECRET, CONFIG_MAP, VOLUME_CLAIM, VOLUME)}
    # Resources that cannot be listed stop nothing, since this very write may bring their conversion webhook.
    others = (kind for kind in sight.kinds if coming and (is_custom(kind) or kind in WORKLOADS))
    listings |= {kind: sight.snapshot.list(kind, metadata_only=True) for kind in others}
    for kind, item in ((kind, item) for kind, listing in listings.items() for item in listing):
        owners = item.parts(_OWNERS)
        is_unknown = served.isdisjoint((owner.text("apiVersion").rpartition("/")[0], owner.kind) for owner in owners)
        is_coming = any(owner.text("apiVersion") in coming for owner in owners)
        if owners and ((is_unknown and may_bring_any) or is_coming):
            yield from () if any(sight.exists(owner, item.namespace) for owner in owners) else [Found(kind, item)]
