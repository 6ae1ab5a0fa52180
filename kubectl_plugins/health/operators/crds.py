"""Whether an operator's CRDs are served."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import CRD_NOT_ESTABLISHED
from kubectl_plugins.model.finding import Ref, State


def assess_crd(assessment: Assessment, name: str, depth: int, *, whole: bool, tie: str = "") -> Obj:
    """Adds it as a step, and returns it. Its body can be a megabyte, so a listing does without where it can."""
    found = assessment.snapshot.list(CRD, name=name, metadata_only=not whole)
    assessment.check(found, CRD)
    crd = found.first
    if found.absent:
        assessment.step(Ref(CRD.name, name), State.PROGRESSING, "absent", depth)
    elif crd and (fault := _fault(crd)):
        why, evidence = fault
        advice, fix = "See why:", assessment.origin.kubectl("describe", "crd", name)
        if crd.deleting:
            advice = "It goes once its resources have, and then has to be installed again. To see those that hold it:"
            fix = assessment.origin.kubectl("get", name, "-A")
        finding = CRD_NOT_ESTABLISHED.at(crd, f"CRD {name} {why}", evidence=evidence, advice=advice, fix=fix)
        assessment.step(crd, assessment.found(finding), why.removeprefix("is "), depth)
    elif crd:
        served = not whole or bool(crd.condition("Established", "True"))
        message = ("served" if served else "not served yet") + (f"; {tie}" if tie else "")
        assessment.step(crd, State.READY if served else State.PROGRESSING, message, depth)
    return crd


def _fault(crd: Obj) -> tuple[str, str] | None:
    if crd.deleting:  # it stays Established, and refuses creates
        return "is being deleted", ""
    if not crd.is_whole:
        return None
    if crd.condition("Terminating", "True"):
        return "is being deleted", ""
    if clash := crd.condition("NamesAccepted", "False"):
        return "clashes with another", clash.text("message")
    if (established := crd.condition("Established", "False")).text("reason") == "InvalidCABundle":
        return "has an invalid CA bundle for its conversion", established.text("message")
    return None
