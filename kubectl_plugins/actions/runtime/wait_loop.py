"""The one wait loop: judge after each change, until the verdict is final or time runs out."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from kubectl_plugins.actions.runtime.safeguard import safeguard
from kubectl_plugins.actions.runtime.wait_policy import Restarts, WaitPolicy
from kubectl_plugins.cluster.client import Cluster, probing
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.watching import LiveView
from kubectl_plugins.cluster.writing import Write, Writer
from kubectl_plugins.health.operators.pods import restart_count
from kubectl_plugins.model.change import Change, PendingWrite
from kubectl_plugins.model.codes import CONNECTION_LOST, POLLING, SERVER_SLOW, Refused
from kubectl_plugins.model.report import Ref, Report, State, members_in, worst
from kubectl_plugins.support.errors import ApiError, InvalidRequest, TimedOut, Unreachable
from kubectl_plugins.support.signals import INTERRUPTED, raise_if_interrupted

_TICK = 1.0  # a verdict can change with time alone; judging again costs no request
_LAST_READ = 0.6  # the timeout must hold within a second
_CONFIRMATION = 10.0  # at first; one request may hang where the next would not, but the server may also just be slow

OnProgress = Callable[[Report], object]


def wait(
    cluster: Cluster,
    change: Change,
    *,
    timeout: float = 300.0,
    grace: float = 30.0,
    stable_for: float = 0.0,
    fail_fast: bool = False,
    probe: bool = True,
    on_progress: OnProgress | None = None,
) -> Report:
    """Waits for `change`, making the approvals that it allows, and returns the last report whatever its state.

    Ready and Failed end the wait at once; NeedsApproval and Stuck after `grace` seconds, unless the cluster
    keeps retrying the cause and we aren't to `fail_fast`. A `timeout` of 0 checks once.
    Each new report goes to `on_progress`.
    """
    policy = WaitPolicy(grace, stable_for, fail_fast)
    return change.conclude(Wait(probing(cluster, probe), change, policy).run(timeout, on_progress))


class Until(Enum):
    FINAL = "the verdict is final"
    HANDED_OVER = "the cluster needs no more writes of ours"  # which is what a command does without --wait
    TIMEOUT = "time runs out"


class Outcome(NamedTuple):
    """How a wait ended. It is `under_way` if nobody asked for the result, and the cluster is working on it."""

    report: Report
    under_way: bool = False
    interrupted: bool = False

    @property
    def exit_code(self) -> int:
        return INTERRUPTED if self.interrupted else 0 if self.under_way else self.report.state.exit_code


class _Verdict(NamedTuple):
    report: Report
    restarts: Restarts
    due_write: PendingWrite | None
    writes_ahead: bool


class Wait:
    """It tells the time by `clock`, and sleeps only in the view that it opens."""

    def __init__(
        self,
        cluster: Cluster,
        change: Change,
        policy: WaitPolicy,
        *,
        until: Until = Until.FINAL,
        on_write: Callable[[Write], object] | None = None,
        clock: Callable[[], float] = time.monotonic,
        open_view: Callable[[Cluster], LiveView] = LiveView,
    ) -> None:
        if change.dry_run:
            raise InvalidRequest(f"a dry run changed nothing, so there is no change of {change.name} to wait for")
        self.change = change
        self.latest: Report | None = None
        self._cluster = cluster.until(float("inf"))
        self._policy = policy
        self._until = until
        self._on_write = on_write
        self._on_progress: OnProgress | None = None
        self.clock = clock
        self._open_view = open_view
        self._writes_ahead = False
        self._watched: Report | None = None
        self._confirmation = _CONFIRMATION

    def run(self, timeout: float, on_progress: OnProgress | None = None) -> Report:
        self._on_progress = on_progress
        if timeout == 0:
            return self._check_once()
        deadline = self.clock() + timeout
        with self._open_view(self._cluster) as view:
            while self.clock() < deadline:
                raise_if_interrupted()
                if view.trouble:
                    self._show(self._lost(view.trouble))
                if (verdict := view.judge(self._judge)) and not view.trouble:
                    report = self._watched = self._observe(verdict, view.polled_kinds)
                    if verdict.due_write:
                        if refusal := self._write(verdict.due_write, deadline, report):
                            return self._show(refusal)
                    elif self._is_over(report):
                        # A watch can lag or stall unnoticed, so only a fresh read may end the wait.
                        report = self._read_afresh(view, min(deadline + _LAST_READ, self.clock() + self._confirmation))
                        if self._is_over(report):
                            return self._show(report)
                    self._show(report)
                now, ends_at = self.clock(), self._policy.ends_at
                view.wait(min(_TICK, deadline - now, ends_at - now if ends_at > now else _TICK))
            return self._show(self._read_afresh(view, deadline + _LAST_READ))

    def outcome(self, report: Report) -> Outcome:
        return Outcome(report, under_way=self._is_handed_over and self.change.is_under_way(report))

    def interrupted(self) -> Outcome:
        """The latest report, of which there has to be one. It was not confirmed, so it cannot be Ready."""
        assert self.latest
        return Outcome(replace(self.latest, state=worst(self.latest.state, State.PROGRESSING)), interrupted=True)

    @property
    def _is_handed_over(self) -> bool:
        return self._until is Until.HANDED_OVER and not self._writes_ahead

    def _check_once(self) -> Report:
        verdict = gather(self._cluster, self._judge)
        if verdict.due_write:
            if refusal := self._write(verdict.due_write, float("inf"), verdict.report):
                return self._show(refusal)
            verdict = gather(self._cluster, self._judge)
        return self._show(self._observe(verdict, []))

    def _judge(self, snapshot: Snapshot) -> _Verdict:
        change, now = self.change, self._cluster.now()
        report = change.report(snapshot, now)
        ahead = self._until is Until.HANDED_OVER and change.has_writes_ahead(snapshot, report, now)
        return _Verdict(report, _restarts(snapshot, report), change.due_write(snapshot), ahead)

    def _is_over(self, report: Report) -> bool:
        if self._until is Until.TIMEOUT or (
            report.cause and report.cause.code in (CONNECTION_LOST.code, SERVER_SLOW.code)
        ):
            return False
        return self._policy.ends_at <= self.clock() or self._is_handed_over

    def _read_afresh(self, view: LiveView, deadline: float) -> Report:
        try:
            verdict = gather(self._cluster.until(deadline), self._judge, expecting=view.sources, known=view.failing)
        except Unreachable as error:
            is_slow = isinstance(error, TimedOut) or (self._watched and self.clock() >= deadline)
            if view.trouble or not is_slow:
                return self._lost(view.trouble or error.message)
            self._confirmation *= 4
            return self._unconfirmed()
        return self._observe(verdict, view.polled_kinds)

    def _observe(self, verdict: _Verdict, polled_kinds: Sequence[str]) -> Report:
        report, self._writes_ahead = verdict.report, verdict.writes_ahead
        if polled_kinds:
            message = f"you may not watch {', '.join(polled_kinds)}, so they are listed every second instead"
            finding = POLLING.at(Ref("Context", report.context), message)
            report = replace(report, findings=(*report.findings, finding))
        return self._policy.observe(report, self.clock(), verdict.restarts)

    def _write(self, write: PendingWrite, deadline: float, report: Report) -> Report | None:
        """Returns the final report, if the write is refused."""
        cluster = self._cluster.until(deadline)
        try:
            if diff := gather(cluster, self.change.diff_of_due_write):
                warnings = safeguard(cluster, diff, even_passing=False)
                self.change = replace(self.change, warnings=tuple(dict.fromkeys([*self.change.warnings, *warnings])))
                self._show(replace(report, findings=(*report.findings, *warnings)))
            write(Writer(cluster, on_write=self._on_write))
        except Refused as refusal:
            return replace(report, state=State.REFUSED, findings=(*refusal.findings, *report.findings))
        except Unreachable:
            return None  # the watches will show whether it arrived; if not, it is due again
        except ApiError as error:
            if error.status in (404, 409, 429) or error.status >= 500:
                return None
            raise
        if self.change.changed is False:
            self.change = replace(self.change, changed=True)
        return None

    def _last_report(self) -> Report:
        change, context = self.change, self._cluster.context
        return self.latest or Report(
            context, change.name, change.namespace, change.engine, State.UNKNOWN, changed=change.changed
        )

    def _unconfirmed(self) -> Report:
        """What healthy watches showed still stands, except that it cannot be Ready."""
        last = self._watched or self._last_report()
        if self._watched and last.state is not State.READY:
            return last
        finding = SERVER_SLOW.at(
            Ref("Context", last.context), "the server is slow to answer the read that would confirm it"
        )
        return replace(
            last, state=State.PROGRESSING, findings=(finding, *(self._watched.findings if self._watched else ()))
        )

    def _lost(self, why: str) -> Report:
        context = self._cluster.context
        last = self._last_report()
        finding = CONNECTION_LOST.at(Ref("Context", context), "the connection to the cluster is lost", evidence=why)
        earlier = (other for other in last.findings if other.code != CONNECTION_LOST.code)
        # Nothing counts as having stood, or as stable, while we couldn't see it.
        self._policy.observe(replace(last, state=State.UNKNOWN, findings=()), self.clock())
        return replace(last, state=State.UNKNOWN, findings=(finding, *earlier))

    def _show(self, report: Report) -> Report:
        if report != self.latest:
            self.latest = report
            if self._on_progress and not self._is_handed_over:  # then it is the result, which follows at once
                self._on_progress(report)
        return report


def _restarts(snapshot: Snapshot, report: Report) -> Restarts:
    judged = {component.object for each in (report, *members_in(report)) for component in each.components}
    pods = (pod for query, listing in snapshot.asked.items() if query.kind == POD for pod in listing)
    return frozenset((pod.uid, restart_count(pod)) for pod in pods if Ref.to(pod) in judged)
