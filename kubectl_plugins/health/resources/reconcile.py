"""Whether a custom resource has been reconciled, by what little of a status is standard."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.codes import NOT_RECONCILED, RECONCILE_UNKNOWN, RESOURCE_FAILING
from kubectl_plugins.model.report import State
from kubectl_plugins.model.wording import listed

_GOOD = (
    "Ready",
    "Available",
    "Reconciled",
    "Succeeded",
    "Healthy",
    "Synced",
    "Successful",
    "ReconcileSuccess",
    "Deployed",
    "Programmed",
    "Accepted",
)
_BAD = re.compile("Failed$|Failure$|Errors?$|^(Degraded|Stalled|NotReady|Invalid|Irreconcilable)$")
_BUSY = re.compile(
    "(?i)progress|reconciling|pending|creating|updating|initiali|provisioning|issuing|waiting|starting|installing"
)
_GOOD_PHASE = re.compile(
    "(?i)(?<!not)(?<!not )(?<!un)(ready|running|available|succe|complete|healthy|active|bound|deployed)"
)
_BAD_PHASE = re.compile("(?i)fail|error|degraded|invalid")
_PAUSED = re.compile("(?i)pause|suspend")


def reports_status(crd: Obj, version: str) -> bool:
    served = next((entry for entry in crd.parts("spec.versions") if entry.get("name") == version), Obj())
    return "status" in served.part("subresources") or "status" in served.part("schema.openAPIV3Schema.properties")


def assess_reconcile(resource: Obj, *, expects_status: bool, other_sign: str = "") -> Verdict:
    """`other_sign` is one that the resource itself doesn't show, such as a child."""
    title, generation = f"{resource.kind} {resource.name}", resource.number("metadata.generation")
    if not _has_status(resource):
        return _without_status(resource, expects_status, other_sign or _own_sign(resource))
    if (observed := _observed_generation(resource)) is not None and observed < generation:
        message = f"its operator has not seen the last edit of {title}: generation {generation}, observed {observed}"
        return Verdict(
            State.PROGRESSING,
            "its last edit is not seen yet",
            NOT_RECONCILED.at(resource, message, advice=_pause_hint(resource)),
        )
    verdict = (
        _by_conditions(resource) or _by_phase(resource) or Verdict(State.READY, "its operator has written its status")
    )
    if verdict.state is State.READY and observed is None and generation > 1 and not _status_follows_spec(resource):
        message = f"{title} looks well, but its status doesn't say whether that is of its last edit"
        return Verdict(
            State.UNKNOWN, "its status may be from before its last edit", RECONCILE_UNKNOWN.at(resource, message)
        )
    return verdict


def _without_status(resource: Obj, expects_status: bool, sign: str) -> Verdict:
    title = f"{resource.kind} {resource.name}"
    if expects_status:
        message = (
            f"{title} has no status yet, though {sign}"
            if sign
            else f"there is no sign that {title} was ever reconciled"
        )
        return Verdict(
            State.PROGRESSING,
            "no status yet" if sign else "no sign of a reconcile",
            NOT_RECONCILED.at(resource, message, advice=_pause_hint(resource)),
        )
    if sign and resource.number("metadata.generation") <= 1:
        return Verdict(State.READY, f"reconciled, as far as shows: {sign}")
    message = f"{resource.kind} has no status, so nothing tells whether the last edit of {resource.name} was reconciled"
    return Verdict(State.UNKNOWN, "its kind reports no status", RECONCILE_UNKNOWN.at(resource, message))


def _managers(resource: Obj, part: str) -> list[Obj]:
    entries = resource.parts("metadata.managedFields")
    if part == "status":  # a default is owned by nobody, or by whoever made the resource
        return [
            entry for entry in entries if entry.get("subresource") == "status" or "f:status" in entry.part("fieldsV1")
        ]
    return [entry for entry in entries if "f:spec" in entry.part("fieldsV1")]


def _has_status(resource: Obj) -> bool:
    is_written = _managers(resource, "status") or not resource.parts("metadata.managedFields")
    return bool(resource.part("status") and is_written and not _is_only_default(resource))


def _is_only_default(resource: Obj) -> bool:
    return resource.number("status.observedGeneration") == -1


def status_written_at(resource: Obj) -> float:
    return max((entry.time("time") or 0.0 for entry in _managers(resource, "status")), default=0.0)


def _status_follows_spec(resource: Obj) -> bool:
    edited = [entry.time("time") or 0.0 for entry in _managers(resource, "spec")]
    return bool(edited) and status_written_at(resource) >= max(edited)


def _observed_generation(resource: Obj) -> int | None:
    """Some operators write it as a string."""
    for holders in ([resource.part("status")], resource.parts("status.conditions")):
        if numbers := [int(text) for holder in holders if (text := str(holder.get("observedGeneration"))).isdecimal()]:
            return max(numbers)
    return None


def _own_sign(resource: Obj) -> str:
    """A finalizer that came with the manifest is no sign."""
    makers = {entry.text("manager") for entry in _managers(resource, "spec")}
    others = (entry.text("manager") for entry in resource.parts("metadata.managedFields"))
    writer = next(
        (name for name in others if makers and name not in makers and not name.startswith(("kubectl", "helm"))), ""
    )
    return writer and f"{writer} has written to it"


def _by_conditions(resource: Obj) -> Verdict | None:
    true = [condition for condition in resource.parts("status.conditions") if condition.get("status") == "True"]
    main = next(filter(None, map(resource.condition, _GOOD)), Obj())
    bad = next((condition for condition in true if _BAD.search(condition.text("type"))), Obj())
    if main.get("status") == "True" and not (bad and main.text("type") != "Ready"):
        return Verdict(State.READY, _in_words(main))
    busy = next((condition for condition in true if _BUSY.search(condition.text("type"))), Obj())
    if not bad and (busy or _BUSY.search(main.text("reason")) or main.get("status") == "Unknown"):
        return Verdict(State.PROGRESSING, _in_words(main or busy))
    return _failing(resource, _in_words(why), why.text("message")) if (why := bad or main) else None


def _by_phase(resource: Obj) -> Verdict | None:
    if not (phase := next(filter(None, (resource.text(f"status.{key}") for key in ("phase", "state", "status"))), "")):
        return None
    if _BAD_PHASE.search(phase):
        return _failing(resource, phase, resource.text("status.message") or resource.text("status.reason"))
    if _GOOD_PHASE.search(phase):
        return Verdict(State.READY, phase)
    if _BUSY.search(phase):
        return Verdict(State.PROGRESSING, phase)
    return Verdict(
        State.UNKNOWN,
        phase,
        RECONCILE_UNKNOWN.at(resource, f"its operator calls it {phase}, which we cannot interpret"),
    )


def _failing(resource: Obj, what: str, evidence: str) -> Verdict:
    message = f"its operator reports {what} on {resource.kind} {resource.name}"
    return Verdict(
        State.STUCK,
        what,
        RESOURCE_FAILING.at(
            resource, message, evidence=evidence, advice="Correct the resource, or what it depends on."
        ),
    )


def _in_words(condition: Obj) -> str:
    reason = condition.text("reason")
    return f"{condition.text('type')}={condition.text('status')}" + (f" ({reason})" if reason else "")


def _pause_hint(resource: Obj) -> str:
    marks = [
        key
        for key, value in (resource.annotations | resource.labels).items()
        if _PAUSED.search(key) and value != "false"
    ]
    marks += (
        f"spec.{key}" for key, value in resource.part("spec").items() if _PAUSED.search(str(key)) and value is True
    )
    return f"It has {listed(marks)}, which may tell its operator to leave it alone." if marks else ""
