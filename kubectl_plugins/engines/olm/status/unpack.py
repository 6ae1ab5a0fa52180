"""Why a bundle isn't unpacked. Today's OLM unpacks before it makes a plan; an older one does it in the plan."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import JOB
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from kubectl_plugins.engines.olm.api.packagemanifest import catalog_of, show_command
from kubectl_plugins.engines.olm.status.remedies import retry_command
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import IMAGE_PULL_FAILED
from kubectl_plugins.health.operators.jobs import job_fault
from kubectl_plugins.model.finding import Finding

_REF = "operatorframework.io/bundle-unpack-ref"
_UNPACKING = Selector.parse(_REF)


def unpack_fault(assessment: Assessment, subscription: Obj) -> Finding | None:
    failure = subscription.condition("BundleUnpackFailed", "True")
    reason, evidence = failure.text("reason"), failure.text("message")
    if reason == "ErrorPreventedUnpacking":
        message, advice = "OLM cannot use the bundle", "Tell the catalog's author, and choose another version:"
        return codes.BUNDLE_UNUSABLE.at(
            subscription, message, evidence=evidence, advice=advice, fix=show_command(assessment.origin, subscription)
        )
    if reason == "EnsureInstallPlanFailed":
        fix = assessment.origin.kubectl(
            "describe", SUBSCRIPTION.resource, subscription.name, namespace=subscription.namespace
        )
        message = "OLM fails to create the InstallPlan"
        return codes.PLAN_RETRYING.at(subscription, message, evidence=evidence, advice="See the details:", fix=fix)
    unpacking = subscription.condition("BundleUnpacking", "True")
    if failure:  # OLM leaves the condition in place while another Job tries
        jobs = (job for job in _unfinished_jobs(assessment, subscription) if unpacking or _is_for(job, subscription))
        is_retried = any(not job.condition("Failed", "True") for job in jobs)
        return (
            unpack_stalled(assessment, subscription, "")
            if is_retried
            else unpack_failed(assessment, subscription, evidence)
        )
    return unpack_stalled(assessment, subscription, unpacking.text("message")) if unpacking else None


def unpack_stalled(assessment: Assessment, subscription: Obj, evidence: str) -> Finding | None:
    jobs = [job for job in _unfinished_jobs(assessment, subscription) if not job.condition("Failed", "True")]
    causes = [job_fault(assessment, job) for job in jobs]
    ours = [cause for job, cause in zip(jobs, causes, strict=True) if _is_for(job, subscription)]
    # Another Job may be for a dependency, or for someone else. We wait for one of them, if all are in trouble.
    if why := next(filter(None, ours or (causes if all(causes) else ())), None):
        cause = codes.BUNDLE_PULL_FAILED if why.code == IMAGE_PULL_FAILED.code else codes.UNPACK_STALLED
        message = f"a bundle cannot be unpacked: {why.message}"
        return cause.at(why.object, message, evidence=why.evidence, advice=why.advice, fix=why.fix)
    if not re.search("image pull failed|ImagePullBackOff|ErrImagePull", evidence):
        return None
    return codes.BUNDLE_PULL_FAILED.at(
        subscription,
        "a bundle's image cannot be pulled",
        evidence=evidence,
        advice="Check that the image exists, and that the cluster may pull it:",
        fix=assessment.origin.kubectl("describe", "pods", "-l", "job-name", namespace=catalog_of(subscription)[0]),
    )


def unpack_failed(assessment: Assessment, subscription: Obj, evidence: str) -> Finding:
    origin, (namespace, _) = assessment.origin, catalog_of(subscription)
    failed = [job for job in _unfinished_jobs(assessment, subscription) if job.condition("Failed", "True")]
    failed.sort(key=lambda job: not _is_for(job, subscription))
    which = [job.name for job in failed] or ["-l", _REF, "--field-selector=status.successful=0"]
    why = job_fault(assessment, failed[0]) if failed else None
    return codes.UNPACK_FAILED.at(
        failed[0] if failed else subscription,
        f"the Job that unpacks a bundle in namespace {namespace} has failed" + (f": {why.message}" if why else ""),
        evidence=f"{evidence}\n{why.evidence}" if why else evidence,
        advice="Once its image can be pulled and its Pod can run, delete the Job and have OLM start another:",
        fix=origin.kubectl("delete", "jobs", *which, namespace=namespace).then(retry_command(origin, subscription)),
    )


def _unfinished_jobs(assessment: Assessment, subscription: Obj) -> list[Obj]:
    jobs = assessment.snapshot.list(JOB, catalog_of(subscription)[0], labels=_UNPACKING)
    return [job for job in jobs if not (job.condition("Complete", "True") or job.number("status.succeeded"))]


def _is_for(job: Obj, subscription: Obj) -> bool:
    """Nothing links the two, but a bundle's image is usually named after its package."""
    images = (
        container.text("image")
        for container in job.parts("spec.template.spec.initContainers")
        if container.get("name") == "pull"
    )
    return any(subscription.text("spec.name") in image.rpartition("/")[2] for image in images)
