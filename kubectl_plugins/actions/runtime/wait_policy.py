"""When a wait is over. Pure: it is told each report and the time."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.model.codes import NOT_STABLE_YET, NOT_VISIBLE
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import Report, awaited_parts
from kubectl_plugins.support.durations import format_duration

_ENDS_AFTER_GRACE = (State.STUCK, State.NEEDS_APPROVAL, State.UNKNOWN)

Restarts = frozenset[tuple[str, int]]  # each Pod's uid, with its count of restarts


class WaitPolicy:
    def __init__(self, grace: float = 30.0, stable_for: float = 0.0, fail_fast: bool = False) -> None:
        self._fail_fast = fail_fast
        self._grace = grace
        self._stable_for = stable_for
        self._standing_since: dict[str, float] = {}
        self._ready_since: dict[Restarts, float] = {}
        self._parts: dict[tuple[str, str, str], WaitPolicy] = {}
        self.ends_at = float("inf")  # when the wait is over, unless another report comes first

    def observe(self, report: Report, clock: float, restarts: Restarts = frozenset()) -> Report:
        """The report to show: Ready reads Progressing until it has held long enough."""
        self._standing_since = {code: self._standing_since.get(code, clock) for code in self._lasting_causes(report)}
        # Keyed by the restart counts, so that a restart or a new pod starts the clock again.
        ready = [restarts] if report.state is State.READY else []
        self._ready_since = {member: self._ready_since.get(member, clock) for member in ready}
        if not ready and (unready := [part for part in awaited_parts(report) if part.state is not State.READY]):
            self.ends_at = max(self._end_of(part, clock) for part in unready)
        elif report.state in (State.FAILED, State.REFUSED):
            self.ends_at = clock
        elif ready:
            self.ends_at = self._ready_since[restarts] + self._stable_for
        else:
            self.ends_at = min(self._standing_since.values(), default=float("inf")) + self._grace
        if ready and clock < self.ends_at:
            span = format_duration(self._stable_for)
            message = f"waiting until nothing has changed for {span}" + (", without a restart" if restarts else "")
            finding = NOT_STABLE_YET.at(Ref("Operator", report.name, report.namespace), message)
            return replace(report, state=State.PROGRESSING, findings=(finding, *report.findings))
        return report

    def _end_of(self, part: Report, clock: float) -> float:
        key = part.engine, part.namespace, part.name
        policy = self._parts.setdefault(key, WaitPolicy(self._grace, fail_fast=self._fail_fast))
        policy.observe(part, clock)
        return policy.ends_at

    def _lasting_causes(self, report: Report) -> set[str]:
        """The codes that won't go away unless someone acts. When failing fast, any that keeps it Stuck."""
        if self._fail_fast and report.state is State.STUCK:
            return {State.STUCK.value}  # one fault can take turns at several codes
        codes = {
            finding.code for finding in report.findings if finding.state in _ENDS_AFTER_GRACE and not finding.retried
        }
        if any(gap.reason == Gap.UNAVAILABLE for gap in report.not_checked):
            codes.discard(NOT_VISIBLE.code)
        return codes
