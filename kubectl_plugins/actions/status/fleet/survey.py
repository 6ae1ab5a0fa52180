"""Asks many clusters one question, with a bounded number of threads and connections."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Until, Wait, restarts_in
from kubectl_plugins.actions.runtime.wait_policy import Restarts, WaitPolicy
from kubectl_plugins.actions.status.fleet.inspection import Inspected
from kubectl_plugins.actions.status.fleet.question import Question
from kubectl_plugins.actions.status.judging import judging_by
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.fleet import Fleet, allow_many_connections
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.live_view import LiveView
from kubectl_plugins.cluster.pace import BRISK, STEADY
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.model.codes import CLUSTER_PENDING, CLUSTER_UNREACHABLE, CONNECTION_LOST, NOT_VISIBLE
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.fleet import ClusterReport, FleetReport
from kubectl_plugins.model.report import Report, members_in
from kubectl_plugins.model.summary import summary_of
from kubectl_plugins.support.cancellation import Cancellation
from kubectl_plugins.support.errors import Cancelled, Error, InvalidRequest, Unreachable

SECONDS_FOR_A_CLUSTER = 60.0
# Reaching one is a single request, so many that hang can wait side by side and take no turn from the others.
_MOST_BEING_REACHED, _MOST_BEING_READ, _REQUESTS_TO_EACH = 64, 16, 8
_MOST_WATCHED = 16  # each takes dozens of connections; a larger fleet is checked in rounds
_BETWEEN_ROUNDS = {Until.FINAL: 5.0, Until.TIMEOUT: 30.0}
_BEFORE_RECONNECTING = 3.0

log = logging.getLogger(__name__)


class Survey:
    """`report` is always whole: a cluster that has not answered yet is in it too. `changed` is set when it changes."""

    def __init__(
        self,
        fleet: Fleet,
        question: Question,
        seconds: float = SECONDS_FOR_A_CLUSTER,
        policy: Callable[[], WaitPolicy] = WaitPolicy,
    ) -> None:
        self.changed = threading.Event()
        self.cancellation = Cancellation(fleet.cancellation)
        self._fleet = fleet.cancelled_by(self.cancellation)
        self._question = question
        self._seconds = seconds or SECONDS_FOR_A_CLUSTER
        self._reading = threading.Semaphore(_MOST_BEING_READ)
        self._policies = {context: policy() for context in fleet.contexts}
        self._waits: dict[str, Wait] = {}
        self._identities: dict[str, str] = {}
        self._clusters = {
            context: _unchecked(context, CLUSTER_PENDING.at(Ref("Context", context), "it has not answered yet"))
            for context in fleet.contexts
        }

    @property
    def report(self) -> FleetReport:
        question, waits = self._question, self._waits.copy()
        clusters = (
            replace(cluster, checked_at=max(cluster.checked_at, waits[context].seen_at))
            if context in waits
            else cluster
            for context, cluster in self._clusters.copy().items()
        )
        is_listing = question.operands or not (question.name or question.waiting or question.scope.get("nodes"))
        return FleetReport(tuple(clusters), is_listing, question.operands)

    def check(self, contexts: Sequence[str] | None = None) -> None:
        """Once. Where an operator is missing, it looks again for the APIs that it has in the other clusters."""
        contexts = self._fleet.contexts if contexts is None else contexts
        in_parallel(self._check, contexts, at_once=_MOST_BEING_REACHED)
        before = self._question.known_apis
        self._question = self._question.having_seen(list(self._clusters.values()))
        learned = {name for name, apis in self._question.known_apis.items() if apis != before.get(name)}
        lacking = [
            context
            for context in contexts
            if self._clusters[context].is_checked
            and any(stand_in.name in learned for stand_in in self._clusters[context].stand_ins)
        ]
        in_parallel(self._check, lacking, at_once=_MOST_BEING_REACHED)

    def follow(self, timeout: Timeout, until: Until) -> None:
        """After a first check, until each cluster's verdict is final, or until time runs out."""
        self.check()
        while timeout.seconds and not timeout.is_over:
            unsettled = [context for context in self._fleet.contexts if not self._is_settled(context, until)]
            if len(unsettled) <= _MOST_WATCHED:
                allow_many_connections()
                in_parallel(partial(self._follow, timeout, until), unsettled)
                return
            self.cancellation.sleep(min(_BETWEEN_ROUNDS[until], timeout.left))
            if not timeout.is_over:
                self.check(unsettled)

    def _is_settled(self, context: str, until: Until) -> bool:
        return until is Until.FINAL and self._policies[context].ends_at <= time.monotonic()

    def _check(self, context: str) -> None:
        def read(source: Source) -> None:
            inspection = self._question.inspection(source)

            def judge(snapshot: Snapshot) -> tuple[Report, Restarts]:
                report = inspection.report(snapshot, source.now())
                return report, restarts_in(snapshot, report)

            with self._reading:
                bounded = Timeout(self._seconds).bound(source) if isinstance(source, Cluster) else source
                report, restarts = gather(bounded, judge, at_once=_REQUESTS_TO_EACH)
            self._record(self._policies[context].observe(report, time.monotonic(), restarts), time.time())

        self._visit(context, read)

    def _follow(self, timeout: Timeout, until: Until, context: str) -> None:
        def wait(source: Source) -> None:
            if not isinstance(source, Cluster):
                raise InvalidRequest("a dump doesn't change, so there is nothing to wait for")
            view = partial(LiveView, pace=BRISK if until is Until.FINAL else STEADY)
            inspection = self._question.inspection(source)
            waiting = Wait(source, inspection, self._policies[context], until=until, open_view=view)
            self._waits[context] = waiting
            waiting.run(timeout.left, lambda report: self._record(report, waiting.seen_at))

        while not (self._visit(context, wait, min(self._seconds, timeout.left)) or self._is_settled(context, until)):
            self.cancellation.sleep(min(_BEFORE_RECONNECTING, timeout.left))
            if timeout.is_over:
                return

    def _visit(self, context: str, job: Callable[[Source], None], seconds: float | None = None) -> bool:
        """Returns whether the job ran to its end. Whatever is wrong with one cluster is its verdict, and no more."""
        subject, was_reached, has_failed = Ref("Context", context), False, True
        try:
            source, self._identities[context] = self._fleet.reach(context, seconds or self._seconds)
            was_reached = True
            job(judging_by(source, self._question.probe, self._question.rules))
            has_failed = False
        except (InvalidRequest, Cancelled):
            raise
        except Error as error:
            cause = NOT_VISIBLE if was_reached and not isinstance(error, Unreachable) else CLUSTER_UNREACHABLE
            self._record_failure(context, cause.at(subject, error.message, advice=error.fix))
        except Exception as error:
            log.debug("context %s", context, exc_info=True)
            message, advice = f"unexpected {type(error).__name__}: {error}", "This is a bug. Add -v to see where it is."
            self._record_failure(context, NOT_VISIBLE.at(subject, message, advice=advice))
        finally:
            self._fleet.release(context, forget=has_failed)
        return not has_failed

    def _record(self, report: Report, checked_at: float) -> None:
        context, members = report.context, members_in(report)
        if lost := [finding for finding in report.findings if finding.code == CONNECTION_LOST.code]:
            self._store(_unchecked(context, lost[0]))
            return
        inherited = summary_of(context, members).findings
        own = tuple(finding for finding in report.findings if finding not in inherited)
        operands = report.operands if isinstance(report, Inspected) else ()
        self._store(ClusterReport(context, members, own, report.not_checked, operands, checked_at=checked_at))

    def _record_failure(self, context: str, finding: Finding) -> None:
        cluster = _unchecked(context, finding)
        self._policies[context].observe(cluster.stand_ins[0], time.monotonic())
        self._store(cluster)

    def _store(self, cluster: ClusterReport) -> None:
        context = cluster.context
        checked_at = max(cluster.checked_at, self._clusters[context].checked_at)
        if context in self._waits:
            checked_at = max(checked_at, self._waits[context].seen_at)
        self._clusters[context] = replace(cluster, identity=self._identities.get(context, ""), checked_at=checked_at)
        self.changed.set()


def _unchecked(context: str, finding: Finding) -> ClusterReport:
    """What was known of its operators is dropped, since it may no longer hold."""
    return ClusterReport(context, findings=(finding,), is_checked=False)
