"""op-status --serve-metrics. No metric holds a message, so its log has the cause and the fix of each change."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator

from kubectl_plugins.model.codes import CLUSTER_PENDING
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.fleet import ClusterReport, FleetReport
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.durations import format_time
from kubectl_plugins.support.memory import give_memory_back
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.metrics import serve_metrics
from kubectl_plugins.terminal.reports import as_passing, finding_lines, headline, not_checked_lines
from kubectl_plugins.terminal.text import visible

_SECONDS_BETWEEN_COLLECTIONS = 60.0


class Exporter:
    def __init__(self, host: str, port: int) -> None:
        self._latest: FleetReport | None = None
        self._collected = time.monotonic()
        self._logged: set[tuple[str, object]] = set()
        port = serve_metrics(host, port, lambda: self._latest)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/metrics"

    def update(self, fleet: FleetReport) -> None:
        previous, self._latest = self._latest, fleet
        if time.monotonic() - self._collected > _SECONDS_BETWEEN_COLLECTIONS:
            give_memory_back()
            self._collected = time.monotonic()
        if fleet == previous:
            return
        stamp, current = format_time(time.time()), set()
        for cluster in fleet.clusters:
            for key, (first, *rest) in _entries(cluster):
                current.add((cluster.context, key))
                if (cluster.context, key) not in self._logged:
                    narration.lines([f"{stamp} {visible(cluster.context)}: {first}", *rest])
        self._logged = current


def _entries(cluster: ClusterReport) -> Iterator[tuple[object, list[str]]]:
    """What to log, each after a key that stays the same while only its wording changes."""
    for finding in cluster.findings:
        if finding.code != CLUSTER_PENDING.code:
            yield (finding.code, finding.object), finding_lines(as_passing(finding), sys.stderr)
    for report in cluster.operators:
        codes = frozenset(finding.code for finding in report.findings)
        yield (report.namespace, report.name, report.state, codes), _lines_of(report)
    yield from ((line, [line]) for line in not_checked_lines(cluster.all_not_checked))


def _lines_of(report: Report) -> list[str]:
    place = "" if report.state is State.READY else visible(f"in {report.namespace}, ")
    details = (finding_lines(finding, sys.stderr, titled=finding is not report.cause) for finding in report.findings)
    return [place + headline(report), *(f"  {line}" for lines in details for line in lines)]
