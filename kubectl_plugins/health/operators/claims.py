"""Why a claim has no volume, and whether a Pod waits for that."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import STORAGE_CLASS, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import CLAIM_UNBOUND
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import listed

_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_MARKS_OF_A_DEFAULT = (_DEFAULT, "storageclass.beta.kubernetes.io/is-default-class")
_SECONDS_TO_BIND = 5.0  # to a volume that exists
_SECONDS_TO_PROVISION = 120.0
_HELD_BY_A_CLAIM = re.compile('unbound immediate|persistentvolumeclaim ".*" not found|waiting for ephemeral volume')
PROVISIONER = "volume.kubernetes.io/storage-provisioner"


def awaited_claims(assessment: Assessment, pod: Obj) -> dict[str, Listing]:
    """By name, those of a Pod that has no node yet."""
    names = (
        f"{pod.name}-{volume.text('name')}" if "ephemeral" in volume else volume.text("persistentVolumeClaim.claimName")
        for volume in pod.parts("spec.volumes")
        if not pod.text("spec.nodeName")
    )
    return {name: assessment.snapshot.list(VOLUME_CLAIM, pod.namespace, name=name) for name in names if name}


def waiting_for_claims(assessment: Assessment, pod: Obj) -> Verdict | None:
    """The scheduler calls a Pod unschedulable while its claims are being bound, and until it has tried again."""
    claims, said = awaited_claims(assessment, pod), pod.condition("PodScheduled").text("message")
    is_held = bool(claims and _HELD_BY_A_CLAIM.search(said))
    age = assessment.now - (pod.time("metadata.creationTimestamp") or assessment.now)
    for name, found in claims.items():
        finding = assess_claim(assessment, found.first).finding if found else None
        if is_held and not found and age > (_SECONDS_TO_BIND if found.seen else _SECONDS_TO_PROVISION):
            why = "does not exist" if found.seen else "we cannot see"
            advice = "Create it, or have the Pod name another." if found.seen else "Ask someone who may read claims."
            finding = CLAIM_UNBOUND.at(
                pod, f"Pod {pod.name} waits for claim {name}, which {why}", evidence=said, advice=advice
            )
        if finding:
            return Verdict(State.STUCK, f"waiting for claim {name}", finding)
    return Verdict(State.PROGRESSING, f"waiting for claim {listed(claims)}") if is_held else None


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
    if (provisioner := claim.annotations.get(PROVISIONER)) and age > _SECONDS_TO_PROVISION:
        return _unbound(assessment, claim, f"provisioner {provisioner} has made no volume for it")
    return None


def _unbound(assessment: Assessment, claim: Obj, why: str, evidence: str = "") -> Finding:
    fix = assessment.origin.kubectl("describe", "pvc", claim.name, namespace=claim.namespace)
    return CLAIM_UNBOUND.at(
        claim, f"claim {claim.name} is unbound: {why}", evidence=evidence, advice="See the details:", fix=fix
    )
