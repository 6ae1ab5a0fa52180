"""Why a bundle isn't unpacked. Today's OLM unpacks before it makes a plan; an older one does it in the plan."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import JOB
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from kubectl_plugins.engines.olm.api.packagemanifest import show_command
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.report import Finding, Ref


def unpack_fault(notes: Assessment, subscription: Obj) -> Finding | None:
    failure = subscription.condition("BundleUnpackFailed", "True")
    reason, evidence = failure.text("reason"), failure.text("message")
    if reason == "ErrorPreventedUnpacking":
        message, advice = "OLM cannot use the bundle", "Tell the catalog's author, and choose another version:"
        return codes.BUNDLE_UNUSABLE.at(
            subscription, message, evidence=evidence, advice=advice, fix=show_command(notes.origin, subscription)
        )
    if reason == "EnsureInstallPlanFailed":
        fix = notes.origin.kubectl(
            "describe", SUBSCRIPTION.resource, subscription.name, namespace=subscription.namespace
        )
        message = "OLM fails to create the InstallPlan"
        return codes.PLAN_RETRYING.at(subscription, message, evidence=evidence, advice="See the details:", fix=fix)
    if failure:
        return unpack_failed(notes, subscription, evidence)
    return unpack_stalled(notes, subscription, subscription.condition("BundleUnpacking", "True").text("message"))


def unpack_stalled(notes: Assessment, subscription: Obj, evidence: str) -> Finding | None:
    if not re.search("image pull failed|ImagePullBackOff|ErrImagePull", evidence):
        return None
    namespace = subscription.text("spec.sourceNamespace")
    return codes.BUNDLE_PULL_FAILED.at(
        subscription,
        "a bundle's image cannot be pulled",
        evidence=evidence,
        advice="Check that the image exists, and that the cluster may pull it:",
        fix=notes.origin.kubectl("describe", "pods", "-l", "job-name", namespace=namespace),
    )


def unpack_failed(notes: Assessment, subscription: Obj, evidence: str) -> Finding:
    namespace, label = subscription.text("spec.sourceNamespace"), "operatorframework.io/bundle-unpack-ref"
    jobs = notes.snapshot.list(JOB, namespace, labels=Selector.parse(label))
    failed = [job.name for job in jobs if job.condition("Failed", "True")]
    which = failed or ["-l", label, "--field-selector=status.successful=0"]
    return codes.UNPACK_FAILED.at(
        Ref(JOB.name, failed[0], namespace) if failed else subscription,
        f"the Job that unpacks a bundle in namespace {namespace} has failed, and OLM reuses it",
        evidence=evidence,
        advice="Once the bundle's image can be pulled, delete the Job so that OLM starts another:",
        fix=notes.origin.kubectl("delete", "jobs", *which, namespace=namespace),
    )
