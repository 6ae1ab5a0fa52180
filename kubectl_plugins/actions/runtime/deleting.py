"""Deletes user data only as it was saved."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kubectl_plugins.cluster.backups import is_same_content
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.model.consent import Finalizers
from kubectl_plugins.safety.data import finalizers_of
from kubectl_plugins.support.errors import ApiError, Error

_ROUNDS = 8
_ROUNDS_AGAINST_AN_OPERATOR = 80  # it puts its finalizer back at once, until its client throttles it


def delete_saved(
    writer: Writer,
    kind: Kind,
    objects: Sequence[Obj],
    on_edit: Callable[[list[Obj]], object],
    finalizers: Finalizers | None,
) -> None:
    """`on_edit` is given the objects whose content is no longer what was read, and has to save them or raise."""
    pending, edited, skips_finalizers = list(objects), [], finalizers == "skip"
    for attempt in range(1, _ROUNDS_AGAINST_AN_OPERATOR + 1):
        deleted = in_parallel(lambda item: _delete_if_unchanged(writer, kind, item, skips_finalizers), pending)
        changed = {item.uid: item for item, is_gone in zip(pending, deleted, strict=True) if not is_gone}
        pending = read_again(writer.cluster, kind, list(changed.values()))
        if edited := [item for item in pending if not is_same_content(item, changed[item.uid])]:
            on_edit(edited)
        if not pending:
            return
        held = next((item for item in pending if finalizers_of(kind, item) and not item.deleting), None)
        if held and not finalizers:
            message = f"{kind.name} {held.name} has just got a finalizer, so it was not deleted"
            raise Error(message, fix="Run the command again, with --finalizers=run or skip.")
        if attempt >= _ROUNDS and (edited or not (held and skips_finalizers)):
            break
    if edited:
        message = f"{kind.name} {edited[0].name} keeps being edited, so it was not deleted"
        raise Error(message, fix="Stop whatever writes to it, and run the command again.")
    if held and skips_finalizers:
        message = f"{kind.name} {held.name} keeps getting its finalizer back, so it was not deleted"
        raise Error(message, fix="Stop the operator or the webhook that adds it, and run the command again.")
    _delete_despite_status(writer, kind, pending, on_edit)


def _delete_if_unchanged(writer: Writer, kind: Kind, item: Obj, skips_finalizers: bool) -> bool:
    """With no finalizer it goes at once. If one is back by then, it has changed, and is not even marked as deleted."""
    try:
        if skips_finalizers and (theirs := operator_finalizers(item)):
            rest = [name for name in item.texts("metadata.finalizers") if name not in theirs]
            stripped = writer.aside().patch(kind, item, {"metadata": {"finalizers": rest}})
            item = stripped if writer.dry_run == "none" else item
            if item is stripped and operator_finalizers(stripped):  # a mutating webhook has put it back
                return False
        writer.delete(kind, item, item.namespace and f"in {item.namespace}", if_unchanged=True)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return False
    return True


def read_again(cluster: Cluster, kind: Kind, objects: list[Obj]) -> list[Obj]:
    """Those that still exist. A later one of the same name is another object."""
    queries = [Query(kind, item.namespace or None, item.name, with_managers=True) for item in objects]
    listings = gather(cluster, lambda snapshot: [snapshot.read(query) for query in queries])
    if any(listing.gap not in (None, Gap.NOT_SERVED) for listing in listings):
        raise Error(f"some {kind.plural} have changed and cannot be read again, so they were left", fix="Try again.")
    return [found.first for found, item in zip(listings, objects, strict=True) if found.first.uid == item.uid]


def _delete_despite_status(
    writer: Writer, kind: Kind, objects: list[Obj], on_edit: Callable[[list[Obj]], object]
) -> None:
    """Their status changes faster than we can read and delete. The server's history shows an edit that slips in."""

    def delete(item: Obj) -> list[Obj]:
        writer.delete(kind, item, item.namespace and f"in {item.namespace}")
        history = writer.cluster.fetch(Query(kind, item.namespace or None, item.name, since=item.resource_version))
        last = [event for event in history if event.uid == item.uid and not event.deleting][-1:]
        return [resource for resource in last if not is_same_content(resource, item)]

    if edited := [resource for found in in_parallel(delete, objects) for resource in found]:
        on_edit(edited)
