"""What controller-runtime's metrics add, where they are served with no token: work that writes nothing, or hangs."""

from __future__ import annotations

import contextlib
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.kinds import POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import refused
from kubectl_plugins.cluster.queries import Gap, Listing, Probe, Reply
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.codes import HOT_LOOP, STALLED
from kubectl_plugins.health.operators.remedies import restart_command
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import counted
from kubectl_plugins.support.durations import format_duration

_RECONCILES, _LONGEST, _WAITING = (
    "controller_runtime_reconcile_total",
    "workqueue_longest_running_processor_seconds",
    "workqueue_depth",
)
_SECONDS_TO_HANG = 180.0
_RECONCILES_A_SECOND = 2.0  # at the least, and one for each resource


@dataclass(frozen=True, kw_only=True)
class ReadMetrics(Probe):
    """The server's proxy passes no credentials on. The answer has each metric's value by controller."""

    kind = Kind("v1", "PodMetrics", "pods/proxy")
    accept = "text/plain, */*"
    seconds = 5.0
    is_private = True
    pod: str
    port: int

    def request(self) -> tuple[str, Any]:
        return f"{POD.path(self.namespace, f'{self.pod}:{self.port}')}/proxy/metrics", None

    def answer(self, reply: Reply) -> Listing:
        if reply.gap is Gap.FORBIDDEN:
            return refused(reply)
        from prometheus_client.parser import text_string_to_metric_families

        lines = (
            line
            for line in reply.data.decode(errors="replace").splitlines()
            if line.startswith((_RECONCILES, _LONGEST, _WAITING))
        )
        values: dict[str, Counter[str]] = defaultdict(Counter)
        with contextlib.suppress(ValueError):
            for family in text_string_to_metric_families("\n".join(lines) if reply.ok else ""):
                for sample in family.samples:
                    if math.isfinite(sample.value):
                        values[sample.labels.get("controller") or sample.labels.get("name", "")][sample.name] += int(
                            sample.value
                        )
        return Listing(tuple(Obj(metrics, controller=controller) for controller, metrics in sorted(values.items())))


def metrics_probe(pod: Obj) -> ReadMetrics | None:
    ports = [port for container in pod.parts("spec.containers") for port in container.parts("ports")]
    numbers = [port.number("containerPort") for port in ports if "metrics" in port.text("name")]
    words = (word for container in pod.parts("spec.containers") for word in container.texts("args"))
    numbers += (
        int(match[1]) for word in words if (match := re.fullmatch(r"--metrics-\S*addr\w*=(?:0\.0\.0\.0)?:(\d+)", word))
    )
    return ReadMetrics(namespace=pod.namespace, pod=pod.name, port=numbers[0]) if numbers else None


def has_queued_work(snapshot: Snapshot, pod: Obj) -> bool:
    probe = metrics_probe(pod)
    return bool(probe and any(metrics.number(_WAITING) for metrics in snapshot.probe(probe)))


def findings_in(
    snapshot: Snapshot, pod: Obj, before: Listing, after: Listing, seconds: float, resources: int
) -> list[Finding]:
    findings = []
    earlier = {metrics["controller"]: metrics for metrics in before}
    for metrics in after:
        if (name := metrics["controller"]) not in earlier or _RECONCILES not in metrics:
            continue
        done, longest = metrics[_RECONCILES] - earlier[name].number(_RECONCILES), metrics.number(_LONGEST)
        if not done and longest > _SECONDS_TO_HANG:
            message = (
                f"its controller {name} has been in one reconcile for {format_duration(longest)}, and finishes no other"
            )
            advice = "Keep its log for its author, and restart it:"
            finding = STALLED.at(pod, message, advice=advice, fix=restart_command(snapshot.origin, [pod]))
            findings.append(finding if metrics.number(_WAITING) else as_warning(finding))
        elif done / seconds > max(_RECONCILES_A_SECOND, resources):
            rate = f"{done / seconds:.0f} times a second"
            message = f"its controller {name} reconciles {rate}, for {counted(resources, 'resource')}"
            findings.append(HOT_LOOP.at(pod, message, advice="It may requeue without a pause. Tell its author."))
    return findings
