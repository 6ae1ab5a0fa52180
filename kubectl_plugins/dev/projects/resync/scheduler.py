"""Answers one operator process's calls: keeps the records, paces what is postponed, and tells the progress."""

from __future__ import annotations

import contextlib
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects.resync.calls import Call
from kubectl_plugins.dev.projects.resync.deciding import (
    FAILED,
    REQUEUED,
    RUNNING,
    SUCCEEDED,
    Action,
    ResourceAtStart,
    decide,
    inputs_of,
)
from kubectl_plugins.dev.projects.resync.kinds import WatchedKind, latest_of
from kubectl_plugins.dev.records import read_record, write_record
from kubectl_plugins.dev.reload.sources import digest
from kubectl_plugins.dev.settings import Narrator, ResyncMode
from kubectl_plugins.support.errors import Error

_UNKNOWN_RUN_SECONDS = 3.0
_SLACK = 1.15  # between turns, so that a run that is a little slow doesn't cost the next one its turn
_QUIET_SECONDS = 1.0  # without a first call, after which the operator has been through its list
_REPORT_SECONDS = 5.0


@dataclass(eq=False)
class PlaybookRun:
    call: Call
    kind: WatchedKind | None
    started: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class _Turn:
    inputs: str
    at: float


class Scheduler:
    """A postponed resource runs only in one of `slots`, which leaves the operator a worker for new work."""

    def __init__(
        self, kinds: Sequence[WatchedKind], records: Path, say: Narrator, *, mode: ResyncMode, slots: int, edited: bool
    ) -> None:
        self._kinds = {(kind.watch.api_version, kind.watch.entry.kind): kind for kind in kinds}
        self._records = records
        self._say = say
        self._mode = mode
        self._slots = slots
        self._edited = edited
        self._lock = threading.Lock()
        self._latest: set[str] = set()
        self._called: set[str] = set()
        self._waiting: dict[str, _Turn] = {}
        self._urgent: set[PlaybookRun] = set()
        self._catching_up: set[PlaybookRun] = set()
        self._runs: dict[str, PlaybookRun] = {}  # the last for each resource: after requeue_after, two can overlap
        self._durations: list[float] = []
        self._counts: Counter[Action] = Counter()
        self._warned: set[str] = set()
        self._last_turn = self._last_first_call = self._last_report = self._last_listing = 0.0
        self._reported = (0, 0, 0)

    def begin(self) -> None:
        listings = [kind.resources() for kind in self._kinds.values()]
        self._latest = {latest_of(resources) for resources in listings if resources}
        if None not in listings:
            kept = {self._path(resource) for resources in listings for resource in resources or ()}
            for path in set(self._records.glob("*")) - kept:
                with contextlib.suppress(OSError):
                    path.unlink()

    def admit(self, call: Call) -> PlaybookRun | None:
        """The run to make, or None if the operator has been answered without one."""
        resource = call.resource
        run = PlaybookRun(call, self._kinds.get((resource.text("apiVersion"), resource.kind)))
        if not run.kind:
            self.note_doubt()
            return run
        with self._lock:
            answer = self._choose(run, run.kind)
        if answer and answer():
            return None
        with self._lock:
            self._waiting.pop(resource.uid, None)
            self._runs[resource.uid] = run
        with self._warning_of_errors():
            self._write(run, run.kind, RUNNING)
        with self._warning_of_errors():
            run.kind.withdraw(resource)
        return run

    def _choose(self, run: PlaybookRun, kind: WatchedKind) -> Callable[[], bool] | None:
        call, uid = run.call, run.call.resource.uid
        first_call = uid not in self._called
        record = read_record(self._path(call.resource))
        action = decide(
            ResourceAtStart(
                call.resource,
                kind.code,
                record,
                self._mode,
                kind.preserves,
                first_call,
                uid in self._latest,
                self._edited,
            )
        )
        if first_call:
            self._called.add(uid)
            self._counts[action] += 1
            self._last_first_call = run.started
            if action is Action.RUN:
                self._urgent.add(run)
        elif (
            (turn := self._waiting.get(uid)) and turn.inputs == inputs_of(call.resource) and not call.resource.deleting
        ):
            if len(self._urgent) + len(self._catching_up) < self._slots:
                self._catching_up.add(run)
            else:  # new work is under way, or runs take longer than we reckoned
                action = Action.POSTPONE
        if action is Action.POSTPONE:
            delay = self._book_turn(call.resource, record or Obj())
            return lambda: call.postpone(delay)
        return call.skip if action is Action.SKIP else None

    def _book_turn(self, resource: Obj, record: Obj) -> float:
        now = time.monotonic()
        expected = statistics.fmean(self._durations) if self._durations else record.number("milliseconds") / 1000
        gap = _SLACK * (expected if expected > 0 else _UNKNOWN_RUN_SECONDS) / self._slots
        at = max(self._last_turn, now + _QUIET_SECONDS)
        self._last_turn = at + gap
        self._waiting[resource.uid] = _Turn(inputs_of(resource), at)
        return at - now

    def finish(self, run: PlaybookRun, *, exited_well: bool) -> None:
        resource = run.call.resource
        ended, requeued = run.call.outcome() if exited_well else (False, False)
        if not ended:
            result = FAILED
        elif requeued:
            result = REQUEUED
        else:
            result = SUCCEEDED
        with self._lock:
            self._durations = [*self._durations[-9:], time.monotonic() - run.started]
            is_last = self._runs.get(resource.uid) is run
            if is_last:
                del self._runs[resource.uid]
        if run.kind and is_last and not resource.deleting:
            with self._warning_of_errors():
                self._write(run, run.kind, result)
            with self._warning_of_errors():
                (run.kind.save if result == SUCCEEDED else run.kind.withdraw)(resource)
        with self._lock:
            self._urgent.discard(run)
            self._catching_up.discard(run)

    def note_doubt(self) -> None:
        with self._warning_of_errors():
            raise Error(
                "this ansible-operator calls ansible-runner in a way we don't know, so every resource runs at once"
            )

    def report(self) -> None:
        now = time.monotonic()
        self._forget_the_deleted(now)
        with self._lock:
            if now - self._last_first_call < _QUIET_SECONDS:
                return
            ran, postponed, skipped = (self._counts[action] for action in Action)
            left = len(self._waiting.keys() | {run.call.resource.uid for run in self._catching_up})
        if (postponed, left, skipped) != self._reported and (now - self._last_report >= _REPORT_SECONDS or not left):
            self._reported, self._last_report = (postponed, left, skipped), now
            line = f"{ran} run now, {postponed} postponed, {left} left"
            (self._say.action if left else self._say.success)(f"{line}, {skipped} skipped" if skipped else line)

    def _forget_the_deleted(self, now: float) -> None:
        """The operator never calls about a resource that was deleted without a finalizer."""
        with self._lock:
            overdue = {uid for uid, turn in self._waiting.items() if turn.at < now - _QUIET_SECONDS}
            if now - self._last_listing < _REPORT_SECONDS or not overdue:
                return
        self._last_listing = now
        if None not in (listings := [kind.resources() for kind in self._kinds.values()]):
            with self._lock:
                for uid in overdue - {resource.uid for resources in listings for resource in resources or ()}:
                    self._waiting.pop(uid, None)

    def _path(self, resource: Obj) -> Path:
        return self._records / f"{digest(resource.uid)}.json"

    def _write(self, run: PlaybookRun, kind: WatchedKind, result: str) -> None:
        took = round((time.monotonic() - run.started) * 1000)
        record = {"inputs": inputs_of(run.call.resource), "code": kind.code, "result": result, "milliseconds": took}
        path = self._path(run.call.resource)
        try:
            write_record(path, record)
        except Error:
            with contextlib.suppress(OSError):  # on a full disk, an older success must not stand for this run
                path.unlink()
            raise

    @contextlib.contextmanager
    def _warning_of_errors(self) -> Iterator[None]:
        """Failing to keep a record is no reason to keep a playbook from running."""
        try:
            yield
        except Error as error:
            if error.message not in self._warned:
                self._warned.add(error.message)
                self._say.warning(error.message, error.fix)
