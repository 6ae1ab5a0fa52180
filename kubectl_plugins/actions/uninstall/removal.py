"""Removes an operator, a catalog or leftovers: show the plan, ask, save the data, and then the plan's own steps."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.export import as_manifests, export
from kubectl_plugins.cluster.backups import Backup
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CONFIG_MAP, CRD, SECRET, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.engines.api.export import Export
from kubectl_plugins.health.resources.removal import REMOVAL_GRACE, RemovalChange
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.plan import Confirm, Delete, deletions_in
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.report import RemovalReport
from kubectl_plugins.safety.data import is_custom
from kubectl_plugins.support.errors import Error, NotFound

_QUIET = 5.0  # for an install that was under way to show what it still makes


class Removed(NamedTuple):
    change: RemovalChange
    stopped_at: Outcome | None = None  # the wait for resources that didn't go

    def finish(self, executor: Executor, *, to_the_end: bool) -> Outcome:
        return self.stopped_at or executor.wait(self.change, WaitPolicy(REMOVAL_GRACE), to_the_end=to_the_end)


def remove(
    executor: Executor,
    name: str,
    namespace: str,
    plan: Callable[[Cluster], Removal],
    *,
    ignore_not_found: bool,
    manifests: Sequence[Obj] = (),
    options: UninstallOptions | None = None,
) -> Removed:
    """`manifests` are those that say what to remove, if any do."""
    job = hashlib.sha256(repr([name, namespace, *map(Ref.to, manifests)]).encode()).hexdigest()[:16]
    is_resumed = not executor.is_dry_run and executor.backups.resume(job)
    if is_resumed and options and options.delete_operands and executor.consent.skips_finalizers:
        plan = partial(_with_the_rest, plan, options, executor.backups.were_to_go)
    try:
        execution = executor.execute(lambda: _asking_first(executor, plan(executor.cluster), job))
    except NotFound as absence:
        executor.backups.finish()
        if not (ignore_not_found or is_resumed):
            raise
        why = f"{absence.message}. {'' if namespace else absence.fix}".strip()
        nothing = RemovalChange(name=name, namespace=namespace, engine="", deletions=(), not_found=why)
        return Removed(executor.stamp(nothing))
    except Refused as refusal:
        context, findings = executor.cluster.context, refusal.findings
        refusal.report = RemovalReport(
            context, name, namespace, "", State.REFUSED, findings=findings, changed=executor.changed
        )
        raise
    removal, deleted = execution.plan, deletions_in(execution.results)
    change = RemovalChange(
        name=removal.name,
        namespace=removal.namespace,
        engine=removal.engine,
        warnings=tuple(execution.shown.warnings),
        deletions=deleted,
        kept=tuple(dict.fromkeys([*removal.kept, *(kept for kept in execution.shown.kept if not kept.resources)])),
        unfinished=bool(execution.stopped_at),
    )
    if not execution.stopped_at:
        executor.backups.finish()
        quiet_until = executor.cluster.now() + _QUIET if removal.is_installing else 0.0
        follows = {gone.object.uid: gone for gone in (*execution.shown.follows, *removal.follows)}
        everything = [*deleted, *follows.values()]
        change = replace(change, deletions=everything, stragglers=removal.stragglers, quiet_until=quiet_until)
    return Removed(executor.stamp(change), execution.stopped_at)


def _with_the_rest(
    plan: Callable[[Cluster], Removal], options: UninstallOptions, were_to_go: Sequence[Obj], cluster: Cluster
) -> Removal:
    """Without finalizers, resources go after their operator. Once that is gone, nothing shows that they were its."""
    wanted = [item for item in were_to_go if options.delete_crds or item.kind != CRD.name]
    kinds = gather(cluster, lambda seen: [served_kind(seen, item) for item in wanted])
    saved = [
        (kind, item) for kind, item in zip(kinds, wanted, strict=True) if kind and (kind == CRD or is_custom(kind))
    ]
    found = gather(
        cluster, lambda seen: [seen.list(kind, item.namespace, name=item.name).first for kind, item in saved]
    )
    rest = [Deletion(kind, live) for (kind, item), live in zip(saved, found, strict=True) if live.uid == item.uid]
    try:
        removal = plan(cluster)
    except NotFound:
        if not rest:
            raise
        removal = Removal(name=options.name, namespace=options.namespace, engine="", steps=())
    planned = {gone.object.uid for gone in removal.own_deletions}
    rest = sorted((gone for gone in rest if gone.object.uid not in planned), key=lambda gone: gone.kind == CRD)
    return replace(removal, steps=[*removal.steps, Delete(rest)])


def _asking_first(executor: Executor, removal: Removal, job: str) -> Removal:
    name = next((item.name for item in _workloads(removal.to_install_again)), removal.name.removeprefix("the "))
    return replace(
        removal,
        steps=[Confirm(f"Remove {removal.name} from context {executor.cluster.context}?"), *removal.steps],
        label="-".join(filter(None, [name, removal.namespace])),
        job=job,
        add_to_new_backup=lambda backup: _add_operator(executor.cluster, removal, backup),
    )


def _add_operator(cluster: Cluster, removal: Removal, backup: Backup) -> None:
    """A removal goes ahead without it, as it does for a user who may not read all that it takes."""
    exported = Export([*removal.to_install_again, *_made_for_itself(removal.to_install_again, backup)])
    if removal.engine and not backup.release:
        with suppress(Error):
            exported = export(
                cluster,
                removal.name,
                namespace=removal.namespace,
                engine=removal.engine,
                pinned=True,
                show_secrets=True,
            )
    if exported.objects:
        backup.add_operator(as_manifests(exported), exported.afterwards)


def _workloads(manifests: Sequence[Obj]) -> list[Obj]:
    return [item for item in manifests if item.kind in (kind.name for kind in WORKLOADS)]


def _made_for_itself(manifests: Sequence[Obj], backup: Backup) -> list[Obj]:
    """So that it starts with the keys that it had. If it made new ones, the restore would replace those under it."""
    workloads, given = set(map(Ref.to, _workloads(manifests))), set(map(Ref.to, manifests))
    places = {workload.namespace for workload in workloads}
    settings = (item for item in backup.contents if item.kind in (SECRET.name, CONFIG_MAP.name))
    return [
        restorable(item)
        for item in settings
        if item.namespace in places and Ref.to(item) not in given
        if {Ref(owner.kind, owner.text("name"), item.namespace) for owner in item.parts("metadata.ownerReferences")}
        <= workloads
    ]
