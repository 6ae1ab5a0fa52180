"""Why a claim has no volume."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import STORAGE_CLASS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import CLAIM_UNBOUND
from kubectl_plugins.health.operators.workloads import fault_of
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.provisioners import provisioners_named

_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_MARKS_OF_A_DEFAULT = (_DEFAULT, "storageclass.beta.kubernetes.io/is-default-class")
_SECONDS_TO_BIND = 5.0  # to a volume that exists
_SECONDS_TO_PROVISION = 120.0


def assess_claim(assessment: Assessment, claim: Obj) -> Verdict:
    phase, volume = claim.text("status.phase"), claim.text("spec.volumeName")
    if phase == "Bound":
        return Verdict(State.READY, "bound")
    age = assessment.now - (claim.time("metadata.creationTimestamp") or assessment.now)
    if phase == "Lost":
        finding = _unbound(assessment, claim, f"its volume {volume} is gone")
    elif age < _SECONDS_TO_BIND:
        finding = None
    elif volume:
        finding = _unbound(assessment, claim, f"volume {volume} is absent, taken, or doesn't fit")
    else:
        finding = _for_lack_of_a_class(assessment, claim) or _not_provisioned(assessment, claim, age)
    return Verdict(State.STUCK if finding else State.PROGRESSING, phase or "Pending", finding)


def _for_lack_of_a_class(assessment: Assessment, claim: Obj) -> Finding | None:
    classes, wanted = assessment.snapshot.list(STORAGE_CLASS), claim.at("spec.storageClassName")
    if wanted == "":
        return _unbound(assessment, claim, "it asks for no StorageClass, and no free PersistentVolume fits it")
    if not classes.seen:
        return _unbound(assessment, claim, "it has no StorageClass") if wanted is None else None
    others = f" The cluster has {listed(item.name for item in classes)}." if classes else ""
    if wanted and not classes.named(wanted):
        advice = (
            f"Create that class. To use another, correct the resource and delete this claim, which is empty.{others}"
        )
        return CLAIM_UNBOUND.at(
            claim, f"claim {claim.name} is unbound: StorageClass {wanted} does not exist", advice=advice
        )
    if wanted or any(item.annotations.get(mark) == "true" for item in classes for mark in _MARKS_OF_A_DEFAULT):
        return None
    message = f"claim {claim.name} is unbound: it names no StorageClass, and the cluster has no default one"
    if len(classes) != 1:
        advice = (
            "Make one the default."
            if classes
            else "Install a storage provisioner, or create a PersistentVolume that fits."
        )
        return CLAIM_UNBOUND.at(claim, message, advice=advice + others)
    fix = assessment.origin.kubectl("annotate", "storageclass", classes.first.name, f"{_DEFAULT}=true", "--overwrite")
    return CLAIM_UNBOUND.at(claim, message, advice=f"Make {classes.first.name} the default for all claims:", fix=fix)


def _not_provisioned(assessment: Assessment, claim: Obj, age: float) -> Finding | None:
    events = assessment.events_about(claim)
    if failure := next(
        (event for event in events if event.text("reason") in ("ProvisioningFailed", "FailedBinding")), None
    ):
        return _unbound(assessment, claim, "no volume can be provisioned for it", failure.text("message"))
    provisioner = claim.annotations.get("volume.kubernetes.io/storage-provisioner")
    for workload in provisioners_named(assessment.aside, provisioner) if provisioner else ():
        if fault := fault_of(assessment, workload):
            where = f"{workload.kind} {workload.name} in {workload.namespace}"
            return fault.behind(f"claim {claim.name} waits for its provisioner {provisioner}, and {where} doesn't work")
    if provisioner and age > _SECONDS_TO_PROVISION:
        return _unbound(assessment, claim, f"provisioner {provisioner} has made no volume for it")
    return None


def _unbound(assessment: Assessment, claim: Obj, why: str, evidence: str = "") -> Finding:
    fix = assessment.origin.kubectl("describe", "pvc", claim.name, namespace=claim.namespace)
    return CLAIM_UNBOUND.at(
        claim, f"claim {claim.name} is unbound: {why}", evidence=evidence, advice="See the details:", fix=fix
    )
