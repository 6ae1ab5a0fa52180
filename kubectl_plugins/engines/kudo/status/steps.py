"""A run as a tree of plan, phases and steps."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.kudo.runs import COMPLETE, FATAL, has_ended
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.finding import Ref, State

_MEANINGS = {
    COMPLETE: (State.READY, "complete"),
    FATAL: (State.FAILED, "failed"),
    "ERROR": (State.STUCK, "failing, and being retried"),
    "IN_PROGRESS": (State.PROGRESSING, "in progress"),
    "PENDING": (State.PROGRESSING, "pending"),
}


def show_run(assessment: Assessment, plan: str, entry: Obj, depth: int, *, dated: bool = False) -> None:
    """These steps only show: the judge decides which run counts."""

    def show(kind: str, path: str, part: Obj, level: int, note: str = "") -> None:
        status = part.text("status")
        state, message = _MEANINGS.get(status, (State.PROGRESSING, status))
        if status == "PENDING" and has_ended(entry):
            message = "not reached"
        assessment.step(Ref(kind, path), state, message + note, depth + level, counts=False)

    when = entry.text("lastUpdatedTimestamp")
    show("Plan", plan, entry, 0, f" at {when}" if dated and when and has_ended(entry) else "")
    for phase in entry.parts("phases"):
        show("Phase", f"{plan}.{phase.text('name')}", phase, 1)
        for step in phase.parts("steps"):
            show("Step", f"{plan}.{phase.text('name')}.{step.text('name')}", step, 2)
