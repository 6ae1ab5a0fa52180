"""One run of an action: its cluster, timeout and writes, and who is told about them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kubectl_plugins.actions.runtime.safeguard import safeguard
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import OnProgress, Outcome, Until, Wait
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import DryRun, Write, Writer, despite_conflicts
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.support.errors import ApiError, Error, InvalidRequest

if TYPE_CHECKING:
    from kubectl_plugins.cluster.backups import Backup

T = TypeVar("T")
SomeChange = TypeVar("SomeChange", bound=Change)
_DRY_RUNS: dict[object, DryRun] = {
    False: "none",
    True: "client",
    "none": "none",
    "client": "client",
    "server": "server",
}


class Observer:
    """Is told what an action does. This one, which the library uses, says nothing and consents to everything."""

    asks_first = False

    def planned(self, plan: Any) -> None:
        """What the action is about to do, before any question."""

    def confirm(self, question: str, *, required: bool = True) -> None:
        """Raises Error without consent. If that isn't `required`, having nobody to ask is no obstacle."""

    def offer(self, question: str) -> bool:
        """Asks about a step that can be left out."""
        return True

    def saved(self, backup: Backup) -> None: ...

    def wrote(self, write: Write) -> None: ...

    def follow(self, wait: Wait, timeout: Timeout) -> Outcome:
        return wait.outcome(wait.run(timeout.left))

    def progress(self, timeout: Timeout) -> AbstractContextManager[OnProgress]:
        """For several waits at once, which make one report between them."""
        return nullcontext(lambda report: None)


class Operation:
    def __init__(
        self, cluster: Cluster, *, dry_run: DryRun | bool = False, timeout: Timeout, observer: Observer | None = None
    ) -> None:
        mode = _DRY_RUNS.get(dry_run)
        if mode is None:
            raise InvalidRequest(f'"{dry_run}" is not a kind of dry run', fix="Choose none, client or server.")
        self.is_dry_run = mode != "none"
        self.timeout = timeout
        self.observer = observer or Observer()
        self.backups: list[Backup] = []
        self._cluster = cluster
        on_write = None if self.is_dry_run else self.observer.wrote
        self.writer = Writer(timeout.bound(cluster), dry_run=mode, on_write=on_write)

    @property
    def cluster(self) -> Cluster:
        return self.writer.cluster

    @property
    def changed(self) -> bool:
        return bool(self.writer.writes) and not self.is_dry_run

    def apply(self, plan: Callable[[], Plan]) -> Change:
        """Plans, then writes. After a conflict the checks saw a state that is gone, so both start again."""
        try:
            change = despite_conflicts(lambda: self._safeguarded(plan()).apply(self.writer))
        except ApiError as error:
            if error.status != 409:
                raise
            raise Error(f"others keep changing the same object: {error.message}", fix="Try again.") from error
        if self.is_dry_run and (write := gather(self.cluster, change.first_due_write)):
            write(self.writer)
            if diff := gather(self.cluster, change.diff_of_due_write):
                change = replace(change, warnings=(*change.warnings, *safeguard(self.cluster, diff, is_dry_run=True)))
        return self.stamp(change)

    def _safeguarded(self, plan: Plan) -> Plan:
        warnings = safeguard(self.cluster, plan.diff, is_dry_run=self.is_dry_run) if plan.diff else []
        return replace(plan, warnings=(*plan.warnings, *warnings))

    def record(self, write: Write) -> None:
        """Counts and narrates a write that a wait has made."""
        self.writer.record(write.verb, write.kind, write.result, write.note)

    def stamp(self, change: SomeChange) -> SomeChange:
        """The change, with what this run has written."""
        return replace(change, changed=self.changed, dry_run=self.is_dry_run, writes=tuple(self.writer.writes))

    def paused(self, ask: Callable[[], T]) -> T:
        """The time that someone takes to answer doesn't count against the timeout."""
        asked = time.monotonic()
        answer = ask()
        self.timeout = replace(self.timeout, started=self.timeout.started + time.monotonic() - asked)
        self.writer.cluster = self.timeout.bound(self._cluster)
        return answer

    def save(self, objects: Sequence[Obj], path: str | os.PathLike[str] | None, label: str) -> None:
        """Backs up what is about to be deleted. One run keeps all of that in one file."""
        from kubectl_plugins.cluster.backups import Backup

        if objects and not self.is_dry_run:
            backup = self.backups[0] if self.backups else Backup(Path(path) if path else None, label)
            if backup.save(objects):
                if not self.backups:
                    self._add_to_new_backup(backup)
                self.backups = [backup]
                self.observer.saved(backup)

    def _add_to_new_backup(self, backup: Backup) -> None: ...

    def wait(
        self, change: Change, policy: WaitPolicy, *, to_the_end: bool = True, timeout: Timeout | None = None
    ) -> Outcome:
        """Even if not `to_the_end`, it stays for the approvals that were asked for: nobody else will make them."""
        until = Until.FINAL if to_the_end else Until.HANDED_OVER
        wait = Wait(self._cluster, change, policy, until=until, on_write=self.observer.wrote)
        return self.observer.follow(wait, timeout or self.timeout)
