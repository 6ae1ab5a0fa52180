"""Verdicts as Prometheus metrics. No label holds a message, so that a series lasts as long as what it is about."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kubectl_plugins.model.finding import WORST_FIRST, State
from kubectl_plugins.model.fleet import FleetReport
from kubectl_plugins.model.report import NodeReport, Report
from kubectl_plugins.support.errors import Error
from kubectl_plugins.terminal.text import visible

_OPERATOR = ("context", "namespace", "name", "engine")
_STATES = [state for state in State if state is not State.REFUSED]  # which only a write can be
_METRICS = {
    "cluster_up": ("Whether the cluster's last check succeeded.", ("context",)),
    "last_successful_check_timestamp_seconds": ("When it last did, or 0 if it never has.", ("context",)),
    "cluster_finding": ("1 for each finding that is about no operator, such as a leftover.", ("context", "code")),
    "operator_state": ("1 for the operator's state, and 0 for the others.", (*_OPERATOR, "state")),
    "operator_finding": ("1 for each of the operator's findings.", (*_OPERATOR, "code")),
    "operator_resources": ("How many of the operator's resources are in each state.", (*_OPERATOR, "state")),
    "node_drain_state": (
        "1 for whether the node can be drained, and 0 for the other states.",
        ("context", "node", "state"),
    ),
    "node_finding": ("1 for each finding about the node's drain.", ("context", "node", "code")),
    "webhook_certificate_expiry_timestamp_seconds": ("When the first of its webhooks' certificates ends.", _OPERATOR),
}

Sample = tuple[str, tuple[str, ...], float]


class _Verdicts(Collector):
    """Each scrape is made from the latest report alone, so no series outlives its operator."""

    def __init__(self, latest: Callable[[], FleetReport | None]) -> None:
        self._latest = latest

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"kubectl_op_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _METRICS.items()
        }
        fleet = self._latest()
        # Two installs can have the same labels, and Prometheus drops a repeated series. The later sample counts.
        values = {
            (name, tuple(map(visible, labels))): value for name, labels, value in (_samples(fleet) if fleet else ())
        }
        for (name, labels), value in values.items():
            families[name].add_metric(labels, value)
        yield from families.values()


def _samples(fleet: FleetReport) -> Iterator[Sample]:
    for cluster in fleet.clusters:
        yield "cluster_up", (cluster.context,), cluster.is_checked
        yield "last_successful_check_timestamp_seconds", (cluster.context,), round(cluster.checked_at)
        for finding in cluster.findings:
            yield "cluster_finding", (cluster.context, finding.code), 1
        if cluster.is_checked:
            for report in sorted(cluster.reports, key=lambda report: -WORST_FIRST.index(report.state)):
                yield from (_samples_of_node if isinstance(report, NodeReport) else _samples_of_operator)(report)


def _samples_of_node(report: Report) -> Iterator[Sample]:
    for state in _STATES:
        yield "node_drain_state", (report.context, report.name, str(state)), state is report.state
    for finding in report.findings:
        yield "node_finding", (report.context, report.name, finding.code), 1


def _samples_of_operator(report: Report) -> Iterator[Sample]:
    operator = (report.context, report.namespace, report.name, report.engine)
    counts = dict(report.resources.counts) if report.resources else {}
    for state in _STATES:
        yield "operator_state", (*operator, str(state)), state is report.state
        if counts:
            yield "operator_resources", (*operator, str(state)), counts.get(state, 0)
    for finding in report.findings:
        yield "operator_finding", (*operator, finding.code), 1
    if report.certificate_expiry is not None:
        yield "webhook_certificate_expiry_timestamp_seconds", operator, report.certificate_expiry


def _registry(latest: Callable[[], FleetReport | None]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Verdicts(latest))
    return registry


def to_prometheus(fleet: FleetReport) -> str:
    """In Prometheus' text format. For every metric, `survey` needs `certificates`."""
    return generate_latest(_registry(lambda: fleet)).decode()


def serve_metrics(host: str, port: int, latest: Callable[[], FleetReport | None]) -> int:
    """In the background. Returns the port, which the system chooses if it is 0."""
    registry = _registry(latest)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        raise Error(f"cannot listen on {host}, port {port}: {cause}", fix="Choose another address.") from None
    return int(server.server_port)
