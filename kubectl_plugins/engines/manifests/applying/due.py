"""Writes the operators and resources that have become due. One that fails doesn't stop the others."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.retrying import attempts, despite, is_conflict
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.manifests.api import NAME
from kubectl_plugins.engines.manifests.applying.checks import Input
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.engines.manifests.applying.refusals import in_terms_of
from kubectl_plugins.engines.manifests.applying.step import SECONDS_TO_APPEAR, ApplyManifest
from kubectl_plugins.engines.manifests.applying.trial import try_out
from kubectl_plugins.engines.manifests.reading import placed
from kubectl_plugins.model.codes import (
    CATALOG_NOT_FOUND,
    CHANNEL_NOT_FOUND,
    NOT_APPLIED,
    PACKAGE_NOT_FOUND,
    VERSION_NOT_FOUND,
    Refused,
)
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.plan import Plan, PlannedWrite
from kubectl_plugins.support.errors import ApiError, Cancelled, Error, Unreachable

_NOT_IN_CATALOG = {cause.code for cause in (CATALOG_NOT_FOUND, PACKAGE_NOT_FOUND, CHANNEL_NOT_FOUND, VERSION_NOT_FOUND)}


@dataclass(frozen=True, eq=False)
class DueManifests(PlannedWrite):
    checked: Input
    entries: Sequence[Entry]

    @property
    def effects(self) -> Sequence[Effect]:
        return [effect for entry in self.entries for effect in ApplyManifest(entry).effects]

    def plan(self, cluster: Cluster) -> Plan:
        """What could not be checked at the start can be now."""
        for of_type in _by_type(entry for entry in self.entries if not entry.kind):
            self._await_kind(cluster, of_type)
        unchecked = [entry for entry in self.entries if entry.is_pending and (entry.is_operator or not entry.tried)]
        in_parallel(lambda entry: _noting_faults(entry, lambda: self._check(cluster, entry)), unchecked)
        return Plan(steps=[replace(self, entries=[entry for entry in self.entries if entry.is_pending])], label=NAME)

    def _await_kind(self, cluster: Cluster, entries: Sequence[Entry]) -> None:
        """Some operators create their CRDs as they start."""
        tries = (
            gather(cluster, lambda seen: served_kind(seen, entries[0].object))
            for _ in attempts(cluster, SECONDS_TO_APPEAR)
        )
        kind = next(filter(None, tries), None)
        for entry in entries:
            if kind:
                entry.kind, entry.manifest = kind, placed(entry.manifest, kind, self.checked.namespace)
            else:
                message = f"no operator has brought a CRD for {entry.manifest.title}"
                entry.faults = (entry.manifest.located(NOT_APPLIED.at(entry.object, message)),)

    def _check(self, cluster: Cluster, entry: Entry) -> None:
        assert entry.kind
        if applier := entry.applier:
            is_new = any(catalog.is_changed for catalog in self.checked.catalogs_of(entry))
            manifests, tries = self.checked.manifests, attempts(cluster, SECONDS_TO_APPEAR if is_new else 0.0)
            try:
                entry.prepared = despite(
                    _is_not_in_catalog,
                    lambda: gather(cluster, lambda seen: applier.prepare(seen, entry.object, manifests, cluster.now())),
                    tries,
                )
            except Refused as refusal:
                raise Refused(*(in_terms_of(entry.manifest, finding) for finding in refusal.findings)) from None
        entry.live, entry.tried = cluster.get(entry.kind, entry.object.name, entry.object.namespace), None
        with contextlib.suppress(ApiError):  # the write itself says why, unless that has passed by then
            entry.tried = try_out(cluster, entry.kind, entry.wanted, entry.live) if entry.live else None

    def apply(self, writer: Writer) -> Obj:
        def write(entry: Entry) -> None:
            _noting_faults(entry, lambda: ApplyManifest(entry).apply(writer))

        # The first of a type may have to wait for a webhook, and the rest then need not.
        groups = _by_type(self.entries)
        in_parallel(write, [group[0] for group in groups])
        in_parallel(write, [entry for group in groups for entry in group[1:]])
        for applier, place in {(entry.applier, entry.place) for entry in self.entries if entry.applier}:
            self._follow(
                writer.cluster,
                [entry for entry in self.checked.entries if (entry.applier, entry.place) == (applier, place)],
            )
        return Obj()

    def _follow(self, cluster: Cluster, neighbours: Sequence[Entry]) -> None:
        written = {entry: entry.written for entry in neighbours if entry.is_operator and entry.written}
        if applier := neighbours[0].applier:
            changes = gather(cluster, lambda seen: applier.follow(seen, list(written.values()), cluster.now()))
            for (entry, result), change in zip(written.items(), changes, strict=True):
                entry.change = replace(change, changed=result.before is not result.after)


def _noting_faults(entry: Entry, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except Refused as refusal:
        entry.faults = refusal.findings
    except (Cancelled, Unreachable):
        raise
    except Error as error:
        if is_conflict(error):
            entry.tried = None  # it stays due, and is checked again
        else:
            fault = entry.manifest.located(NOT_APPLIED.at(entry.object, error.message, advice=error.fix))
            entry.faults = Refused(fault).findings


def _is_not_in_catalog(error: Error) -> bool:
    return isinstance(error, Refused) and error.findings[0].code in _NOT_IN_CATALOG


def _by_type(entries: Iterable[Entry]) -> list[list[Entry]]:
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.type, []).append(entry)
    return list(groups.values())
