"""The one wait loop: judge after each change, until the verdict is final or time runs out."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from kubectl_plugins.actions.runtime.wait_policy import Restarts, WaitPolicy
from kubectl_plugins.actions.verdicts.resources import Verdicts
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.live_view import LiveView
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.verdict import with_fixes_gated
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.operators.pods import restart_count
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.baseline import Baseline
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CONNECTION_LOST, POLLING, SERVER_SLOW, Refused
from kubectl_plugins.model.finding import Finding, Ref, State, worst
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.report import Report, members_in
from kubectl_plugins.support.errors import ApiError, InvalidRequest, TimedOut, Unreachable
from kubectl_plugins.support.signals import INTERRUPTED

_LAST_READ = 0.6  # the timeout must hold within a second
_MOST_WRITES_IN_TURN = 3  # for a single check: an operator, its approval, and its resources
_CONFIRMATION = 10.0  # at first; one request may hang where the next would not, but the server may also just be slow

OnProgress = Callable[[Report], object]
WriteUntil = Callable[[PlannedWrite, float], Sequence[Finding]]  # until a deadline; it gives the warnings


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
    due_write: PlannedWrite | None
    writes_ahead: bool


class Wait:
    """It tells the time by `clock`, and sleeps only in the view that it opens. It writes only through `write`."""

    def __init__(
        self,
        cluster: Cluster,
        awaited: Awaited,
        policy: WaitPolicy,
        *,
        until: Until = Until.FINAL,
        write: WriteUntil | None = None,
        clock: Callable[[], float] = time.monotonic,
        open_view: Callable[[Cluster], LiveView] = LiveView,
    ) -> None:
        if isinstance(awaited, Change) and awaited.dry_run:
            raise InvalidRequest(f"a dry run changed nothing, so there is no change of {awaited.name} to wait for")
        self.awaited = awaited
        self.latest: Report | None = None
        self.seen_at = 0.0  # when it last had a whole view of the cluster, in seconds since the epoch
        self._cluster = cluster.until(float("inf"))
        self._policy = policy
        self._until = until
        self._write_until = write
        self._on_progress: OnProgress | None = None
        self.clock = clock
        self._open_view = open_view
        self._writes_ahead = False
        self._watched: Report | None = None
        self._confirmation = _CONFIRMATION
        self._ready_since = 0.0

    def run(self, timeout: float, on_progress: OnProgress | None = None) -> Report:
        self._on_progress = on_progress
        if timeout == 0:
            return self._check_once()
        deadline = self.clock() + timeout
        if self._until is Until.HANDED_OVER and (report := self._if_handed_over_already(deadline)):
            return self._show(report)
        with self._open_view(self._cluster) as view:
            while self.clock() < deadline:
                self._cluster.cancellation.check()
                if view.trouble:
                    self._show(self._lost(view.trouble))
                if (verdict := view.judge(self._judge)) and not view.trouble:
                    report = self._watched = self._observe(verdict, view.polled_kinds)
                    if verdict.due_write:
                        self._show(report)  # the write may have to wait for a CRD or a webhook
                        if refusal := self._write(verdict.due_write, deadline, report):
                            return self._show(refusal)
                    elif self._is_over(report):
                        # A watch can lag or stall unnoticed, so only a fresh read may end the wait.
                        report = self._read_afresh(view, min(deadline + _LAST_READ, self.clock() + self._confirmation))
                        if self._is_over(report):
                            return self._show(report)
                    self._show(report)
                now, ends_at = self.clock(), self._policy.ends_at
                view.wait(min(deadline, ends_at if ends_at > now else deadline) - now)
            return self._show(self._read_afresh(view, deadline + _LAST_READ))

    def outcome(self, report: Report) -> Outcome:
        return Outcome(report, under_way=self._is_handed_over and self.awaited.is_under_way(report))

    def interrupted(self) -> Outcome:
        """The latest report, of which there has to be one. It was not confirmed, so it cannot be Ready."""
        assert self.latest
        return Outcome(replace(self.latest, state=worst(self.latest.state, State.PROGRESSING)), interrupted=True)

    @property
    def _is_handed_over(self) -> bool:
        return self._until is Until.HANDED_OVER and not self._writes_ahead

    def _if_handed_over_already(self, deadline: float) -> Report | None:
        """Mostly it is, and then one look does, with no watch."""
        with suppress(Unreachable):
            verdict = gather(self._cluster.until(min(deadline, self.clock() + _CONFIRMATION)), self._judge)
            if not (verdict.due_write or verdict.writes_ahead):
                return self._observe(verdict, [])
        return None

    def _check_once(self) -> Report:
        verdict = gather(self._cluster, self._judge)
        for _ in range(_MOST_WRITES_IN_TURN):
            if not verdict.due_write:
                break
            if refusal := self._write(verdict.due_write, float("inf"), verdict.report):
                return self._show(refusal)
            verdict = gather(self._cluster, self._judge)
        return self._show(self._observe(verdict, []))

    def _judge(self, snapshot: Snapshot) -> _Verdict:
        awaited, now = self.awaited, self._cluster.now()
        report = awaited.report(snapshot, now)
        if not isinstance(awaited, Change):
            return _Verdict(report, restarts_in(snapshot, report), None, writes_ahead=False)
        report = Verdicts(Assessment(snapshot, now, Detail.TROUBLE)).with_root_causes(
            with_fixes_gated(snapshot, report)
        )
        ahead = self._until is Until.HANDED_OVER and awaited.has_writes_ahead(snapshot, report, now)
        restarts, due_write = restarts_in(snapshot, report), awaited.due_write(snapshot, report)
        if awaited.baselines and self._until is Until.FINAL and not snapshot.missing:
            report = self._with_resources(snapshot, report, awaited.baselines, now)
        return _Verdict(report, restarts, due_write, ahead)

    def _with_resources(self, snapshot: Snapshot, report: Report, baselines: Sequence[Baseline], now: float) -> Report:
        """Their time begins once the operator works."""
        from kubectl_plugins.actions.verdicts.upgrades import with_resources_since

        self._ready_since = (self._ready_since or now) if report.state is State.READY else 0.0
        return (
            with_resources_since(snapshot, report, baselines, self._ready_since, now) if self._ready_since else report
        )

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
        report, self._writes_ahead, self.seen_at = verdict.report, verdict.writes_ahead, time.time()
        if polled_kinds:
            message = f"you may not watch {', '.join(polled_kinds)}, so they are listed every second instead"
            finding = POLLING.at(Ref("Context", report.context), message)
            report = replace(report, findings=(*report.findings, finding))
        return self._policy.observe(report, self.clock(), verdict.restarts)

    def _write(self, write: PlannedWrite, deadline: float, report: Report) -> Report | None:
        """Returns the final report, if the write is refused."""
        change = self.awaited
        assert self._write_until and isinstance(change, Change)
        try:
            warnings = self._write_until(write, deadline)
        except Refused as refusal:
            return replace(report, state=State.REFUSED, findings=(*refusal.findings, *report.findings))
        except Unreachable:
            return None  # the watches will show whether it arrived; if not, it is due again
        except ApiError as error:
            if error.status in (404, 409, 429) or error.status >= 500:
                return None
            raise
        warnings = tuple(dict.fromkeys([*change.warnings, *warnings]))
        self.awaited = replace(change, changed=None if change.changed is None else True, warnings=warnings)
        return None

    def _last_report(self) -> Report:
        awaited, context = self.awaited, self._cluster.context
        changed = awaited.changed if isinstance(awaited, Change) else None
        return self.latest or Report(
            context, awaited.name, awaited.namespace, awaited.engine, State.UNKNOWN, changed=changed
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


def restarts_in(snapshot: Snapshot, report: Report) -> Restarts:
    judged = {component.object for member in (report, *members_in(report)) for component in member.components}
    pods = (pod for query, listing in snapshot.asked.items() if query.kind == POD for pod in listing)
    return frozenset((pod.uid, restart_count(pod)) for pod in pods if pod.is_whole and Ref.to(pod) in judged)
