"""Removes an operator, a catalog or leftovers: show the plan, ask, save the data, and then the plan's own steps."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.export import as_manifests, export
from kubectl_plugins.cluster.backups import Backup
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.api.export import Export
from kubectl_plugins.health.resources.removal import REMOVAL_GRACE, RemovalChange
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.plan import Confirm, deletions_in
from kubectl_plugins.model.removal import Removal
from kubectl_plugins.model.report import Ref, RemovalReport, State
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
) -> Removed:
    """`manifests` are those that say what to remove, if any do."""
    job = hashlib.sha256(repr([name, namespace, *map(Ref.to, manifests)]).encode()).hexdigest()[:16]
    is_resumed = not executor.is_dry_run and executor.backups.resume(job)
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


def _asking_first(executor: Executor, removal: Removal, job: str) -> Removal:
    return replace(
        removal,
        steps=[Confirm(f"Remove {removal.name} from context {executor.cluster.context}?"), *removal.steps],
        label="-".join(filter(None, [removal.name.removeprefix("the "), removal.namespace])),
        job=job,
        add_to_new_backup=lambda backup: _add_operator(executor.cluster, removal, backup),
    )


def _add_operator(cluster: Cluster, removal: Removal, backup: Backup) -> None:
    """A removal goes ahead without it, as it does for a user who may not read all that it takes."""
    exported = Export(list(removal.to_install_again))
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
