"""Why a Job doesn't finish."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.admission import pods_refused
from kubectl_plugins.health.operators.pods import assess_pod
from kubectl_plugins.model.report import Finding, State


def job_fault(notes: Assessment, job: Obj) -> Finding | None:
    """By its latest Pod, or else by the refusal that keeps it from having one."""
    of_jobs = notes.snapshot.list(POD, job.namespace, labels=Selector.parse("job-name"))
    if pods := [pod for pod in of_jobs if pod.labels["job-name"] == job.name]:
        verdict = assess_pod(notes, max(pods, key=lambda pod: pod.text("metadata.creationTimestamp")))
        return verdict.finding if verdict.state is State.STUCK else None
    refusals = (event.message for event in notes.warnings_about(job) if event.reason == "FailedCreate")
    error = next(refusals, "")
    return pods_refused(notes.origin, job, error) if error else None
