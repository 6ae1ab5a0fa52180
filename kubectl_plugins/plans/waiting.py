"""The one wait loop: judge after each change, until the verdict is final or time runs out."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.watching import LiveView
from kubectl_plugins.cluster.writing import Write, Writer
from kubectl_plugins.errors import ApiError, Unreachable
from kubectl_plugins.plans.causes import CONNECTION_LOST, POLLING
from kubectl_plugins.plans.change import Change, PendingWrite
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.report import Ref, Report, State

_TICK = 1.0  # a verdict can change with time alone; judging again costs no request
_LAST_LOOK = 0.6  # the timeout must hold within a second
_CONFIRMATION = 10.0

Verdict = tuple[Report, PendingWrite | None]


def wait(
    cluster: Cluster,
    change: Change,
    *,
    timeout: float = 300.0,
    grace: float = 30.0,
    stable_for: float = 0.0,
    on_progress: Callable[[Report], object] | None = None,
) -> Report:
    """Waits for `change`, making the approvals that it allows, and returns the last report whatever its state.

    Ready and Failed end the wait at once; NeedsApproval and Stuck after `grace` seconds, unless the cluster
    keeps retrying the cause. A `timeout` of 0 checks once. Each new report goes to `on_progress`.
    """
    return Wait(cluster, change, Patience(grace, stable_for), on_progress=on_progress).run(timeout)


class Wait:
    def __init__(
        self,
        cluster: Cluster,
        change: Change,
        patience: Patience,
        *,
        on_progress: Callable[[Report], object] | None = None,
        on_write: Callable[[Write], object] | None = None,
        enough: Callable[[Report], bool] | None = None,
        endless: bool = False,
    ) -> None:
        """`enough` ends the wait before its verdict is final. An `endless` one goes on after that."""
        self.latest: Report | None = None
        self._cluster = cluster.until(float("inf"))
        self._change = change
        self._patience = patience
        self._on_progress = on_progress
        self._on_write = on_write
        self._enough = enough
        self._endless = endless

    def run(self, timeout: float) -> Report:
        if timeout == 0:
            return self._check_once()
        deadline = time.monotonic() + timeout
        with LiveView(self._cluster) as view:
            while time.monotonic() < deadline:
                if view.trouble:
                    self._show(self._lost(view.trouble))
                if (verdict := view.judge(self._judge)) and not view.trouble:
                    report, write = self._observe(verdict[0], view), verdict[1]
                    if write:
                        self._write(write, deadline)
                    elif self._is_over(report):
                        # A watch can lag or stall unnoticed, so only a fresh look may end the wait.
                        report = self._look(view, min(deadline + _LAST_LOOK, time.monotonic() + _CONFIRMATION))
                        if self._is_over(report):
                            return self._show(report)
                    self._show(report)
                now, ends_at = time.monotonic(), self._patience.ends_at
                view.wait(min(_TICK, deadline - now, ends_at - now if ends_at > now else _TICK))
            return self._show(self._look(view, deadline + _LAST_LOOK, last=True))

    def _check_once(self) -> Report:
        report, write = gather(self._cluster, self._judge)
        if write:
            self._write(write, float("inf"))
            report, _ = gather(self._cluster, self._judge)
        return self._show(self._patience.observe(report, time.monotonic()))

    def _judge(self, snapshot: Snapshot) -> Verdict:
        return self._change.report(snapshot, time.time()), self._change.due_write(snapshot)

    def _is_over(self, report: Report) -> bool:
        if self._endless or (report.cause and report.cause.code == CONNECTION_LOST.code):
            return False
        return self._patience.ends_at <= time.monotonic() or bool(self._enough and self._enough(report))

    def _look(self, view: LiveView, deadline: float, *, last: bool = False) -> Report:
        try:
            report, _ = gather(self._cluster.until(deadline), self._judge, expecting=view.sources)
        except Unreachable as error:
            # On a slow link the last look runs out of time, and what healthy watches showed still stands.
            if last and self.latest and not view.trouble and self.latest.state is not State.READY:
                return self.latest
            return self._lost(view.trouble or error.message)
        return self._observe(report, view)

    def _observe(self, report: Report, view: LiveView) -> Report:
        if kinds := view.polled_kinds:
            message = f"you may not watch {', '.join(kinds)}, so they are listed every second instead"
            finding = POLLING.at(Ref("Context", report.context), message)
            report = replace(report, findings=(*report.findings, finding))
        return self._patience.observe(report, time.monotonic())

    def _write(self, write: PendingWrite, deadline: float) -> None:
        try:
            write(Writer(self._cluster.until(deadline), on_write=self._on_write))
        except Unreachable:
            return  # the watches will show whether it arrived; if not, it is due again
        except ApiError as error:
            if error.status in (404, 409, 429) or error.status >= 500:
                return
            raise
        if self._change.changed is False:
            self._change = replace(self._change, changed=True)

    def _lost(self, why: str) -> Report:
        change, context = self._change, self._cluster.context
        last = self.latest or Report(
            context, change.name, change.namespace, change.engine, State.UNKNOWN, changed=change.changed
        )
        finding = CONNECTION_LOST.at(Ref("Context", context), "the connection to the cluster is lost", evidence=why)
        earlier = (other for other in last.findings if other.code != CONNECTION_LOST.code)
        # Nothing counts as having stood, or as stable, while we couldn't see it.
        self._patience.observe(replace(last, state=State.UNKNOWN, findings=()), time.monotonic())
        return replace(last, state=State.UNKNOWN, findings=(finding, *earlier))

    def _show(self, report: Report) -> Report:
        if report != self.latest:
            self.latest = report
            if self._on_progress:
                self._on_progress(report)
        return report
