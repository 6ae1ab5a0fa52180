"""From the signals of a status to one verdict. Ready takes a sign that we understand, and none against it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.codes import PAUSED, RECONCILE_UNKNOWN, RESOURCE_FAILING
from kubectl_plugins.health.resources.signals import Signal
from kubectl_plugins.health.resources.vocabulary import Mood
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.wording import in_brief, shortened

_MOST_FIELDS, _LONGEST_VALUE = 8, 80


def weigh(resource: Obj, signals: Sequence[Signal]) -> Verdict:
    current = sorted((signal for signal in signals if not signal.is_stale), key=lambda signal: not signal.is_main)

    def first(mood: Mood | None, *, main_only: bool = False) -> Signal | None:
        return next((sign for sign in current if sign.mood is mood and (sign.is_main or not main_only)), None)

    said = next((sign.evidence for sign in current if sign.evidence and sign.mood in (Mood.FAILING, Mood.UNMET)), "")
    if failure := first(Mood.FAILING):
        return failing(resource, failure.what, failure.evidence or said)
    if pause := first(Mood.PAUSED):
        message = f"{resource.kind} {resource.name} is paused ({pause.what}), so its status says little"
        return Verdict(State.UNKNOWN, f"paused: {pause.what}", PAUSED.at(resource, message, evidence=pause.evidence))
    if busy := first(Mood.BUSY, main_only=bool(first(Mood.UNMET, main_only=True))):
        return Verdict(State.PROGRESSING, busy.what)
    if unmet := first(Mood.UNMET):
        return failing(resource, unmet.what, unmet.evidence or said)
    if good := first(Mood.GOOD, main_only=True):
        return Verdict(State.READY, good.what)
    if (good := first(Mood.GOOD)) and not first(None):
        return Verdict(State.READY, good.what)
    phase = first(None)
    message = f"its operator calls it {phase.what}, which we cannot interpret" if phase else ""
    return not_understood(resource, phase.what if phase else "a status that we don't understand", message)


def failing(resource: Obj, what: str, evidence: str) -> Verdict:
    message = in_brief(f"its operator reports {what} on {resource.kind} {resource.name}", evidence)
    return Verdict(State.STUCK, what, RESOURCE_FAILING.at(resource, message, evidence=evidence))


def not_understood(resource: Obj, what: str, message: str = "") -> Verdict:
    finding = RECONCILE_UNKNOWN.at(
        resource,
        message
        or f"nothing that we understand in the status of {resource.kind} {resource.name} says whether it is well",
        evidence="\n".join(_relevant_fields(resource.part("status"))),
        advice="To say what Ready means for this kind, give a rule with --health-rules.",
    )
    return Verdict(State.UNKNOWN, what, finding)


def _relevant_fields(status: Obj) -> list[str]:
    conditions = [
        f"{entry.text('type')}={entry.get('status')} {entry.text('reason')}".strip()
        for entry in status.parts("conditions")
    ]
    values = {str(key): value for key, value in status.items() if isinstance(value, str | int) and value != ""}
    keys = sorted(values, key=lambda key: not re.search("(?i)phase|stat|health|ready|message|reason|count", key))
    fields = [f"status.{key}: {shortened(str(values[key]), _LONGEST_VALUE)}" for key in keys]
    return [*conditions, *fields][:_MOST_FIELDS] or [f"status.{key}" for key in status][:_MOST_FIELDS]
