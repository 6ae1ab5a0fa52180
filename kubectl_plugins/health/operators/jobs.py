"""Why a Job doesn't finish."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import JOB_HELD
from kubectl_plugins.health.operators.admission import last_refusal, pods_refused
from kubectl_plugins.health.operators.placement import SECONDS_TO_BE_TAKEN
from kubectl_plugins.health.operators.pods import assess_pod, has_ended
from kubectl_plugins.model.finding import Finding, State


def job_fault(assessment: Assessment, job: Obj) -> Finding | None:
    """By its latest Pod, or else by what keeps it from having one."""
    of_jobs = assessment.snapshot.list(POD, job.namespace, labels=Selector.parse("job-name"))
    pods = [pod for pod in of_jobs if pod.labels["job-name"] == job.name]
    if pods:
        verdict = assess_pod(assessment, max(pods, key=lambda pod: pod.text("metadata.creationTimestamp")))
        if verdict.state is State.STUCK:
            return verdict.finding
    return fault_without_pods(assessment, job, pods)


def fault_without_pods(assessment: Assessment, job: Obj, pods: Sequence[Obj]) -> Finding | None:
    if not all(map(has_ended, pods)) or job.condition("Complete", "True"):
        return None
    if error := last_refusal(assessment, job):
        return pods_refused(assessment.origin, job, error)
    return _held_back(assessment, job, has_run=bool(pods))


def _held_back(assessment: Assessment, job: Obj, *, has_run: bool) -> Finding | None:
    describe = assessment.origin.kubectl("describe", "job", job.name, namespace=job.namespace)
    if failure := job.condition("Failed", "True"):
        message = f"Job {job.name} has failed: {failure.text('reason')}"
        return JOB_HELD.at(job, message, evidence=failure.text("message"), advice="See the details:", fix=describe)
    if has_run or assessment.now - (job.time("metadata.creationTimestamp") or assessment.now) < SECONDS_TO_BE_TAKEN:
        return None
    if job.at("spec.suspend") is True:
        fix = assessment.origin.kubectl(
            "patch", "job", job.name, "-p", '{"spec": {"suspend": false}}', namespace=job.namespace
        )
        advice = "A queue may be holding it back. If none is, resume it:"
        return JOB_HELD.at(job, f"Job {job.name} is suspended", advice=advice, fix=fix)
    if job.at("spec.parallelism") == 0:
        why = "its parallelism is 0"
    elif not job.text("status.startTime"):
        why = f"{job.text('spec.managedBy') or 'the Job controller'} has not started it"
    else:
        return None
    return JOB_HELD.at(job, f"Job {job.name} has no Pod: {why}", advice="See the details:", fix=describe)
