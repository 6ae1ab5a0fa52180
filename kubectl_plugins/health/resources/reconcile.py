"""Whether a custom resource has been reconciled, by what little of a status is standard."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import HealthRule
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.codes import NOT_RECONCILED, PART_FAILING, PAUSED, RECONCILE_UNKNOWN
from kubectl_plugins.health.resources.reading import weigh
from kubectl_plugins.health.resources.rules import by_rule
from kubectl_plugins.health.resources.signals import hidden_failure, pause_marks, signals_of
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import listed

# A status that has none of these, such as one that only lists who uses the resource, never says how that is.
_TELLING = re.compile("(?i)condition|phase|stat|ready|health|generation|message|error|replicas|parents|ancestors")


def reports_status(crd: Obj, version: str) -> bool:
    served = _version_of(crd, version)
    if fields := served.part("schema.openAPIV3Schema.properties.status.properties"):
        return any(_TELLING.search(name) for name in fields)
    return "status" in served.part("subresources") or "status" in served.part("schema.openAPIV3Schema.properties")


def printer_columns(crd: Obj, version: str) -> dict[str, str]:
    """They show which fields its author thinks matter."""
    columns = _version_of(crd, version).parts("additionalPrinterColumns")
    return {column.text("name"): column.text("jsonPath") for column in columns}


def _version_of(crd: Obj, version: str) -> Obj:
    return next((entry for entry in crd.parts("spec.versions") if entry.get("name") == version), Obj())


class Reading(NamedTuple):
    """How to read the resources of one kind."""

    expects_status: bool
    columns: dict[str, str]
    rule: HealthRule | None = None


def assess_reconcile(resource: Obj, reading: Reading, other_sign: str = "") -> Verdict:
    """`other_sign` is one that the resource itself doesn't show, such as a child."""
    title, generation = f"{resource.kind} {resource.name}", resource.number("metadata.generation")
    if not (_has_status(resource) or (reading.rule and not reading.expects_status)):
        return _without_status(resource, reading.expects_status, other_sign or _own_sign(resource))
    verdict = (
        by_rule(reading.rule, resource) if reading.rule else weigh(resource, signals_of(resource, reading.columns))
    )
    observed = _observed_generation(resource)
    is_paused = verdict.finding and verdict.finding.code == PAUSED.code
    if observed is not None and observed < generation and not is_paused and not _fails_now(resource, verdict):
        message = f"its operator has not seen the last edit of {title}: generation {generation}, observed {observed}"
        finding = NOT_RECONCILED.at(resource, message, advice=pause_hint(resource))
        return Verdict(State.PROGRESSING, "its last edit is not seen yet", finding)
    if verdict.state is not State.READY or reading.rule:
        return verdict
    if 0 < resource.condition("Ready").number("observedGeneration") < generation:
        return Verdict(State.PROGRESSING, "its condition Ready is from before its last edit")
    if observed is None and generation > 1 and _is_status_older_than_spec(resource):
        message = f"{title} looks well, but its status doesn't say whether that is of its last edit"
        return Verdict(
            State.UNKNOWN, "its status may be from before its last edit", RECONCILE_UNKNOWN.at(resource, message)
        )
    if failure := hidden_failure(resource):
        message = f"{title} is ready, but reports {failure.text('type')}=False ({failure.text('reason')})"
        return verdict._replace(finding=PART_FAILING.at(resource, message, evidence=failure.text("message")))
    return verdict


def _fails_now(resource: Obj, verdict: Verdict) -> bool:
    """Many operators move observedGeneration only when they succeed."""
    return verdict.state is State.STUCK and status_written_at(resource) > edited_at(resource)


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
            NOT_RECONCILED.at(resource, message, advice=pause_hint(resource)),
        )
    if sign and resource.number("metadata.generation") <= 1:
        return Verdict(State.READY, f"reconciled, as far as shows: {sign}")
    return Verdict(State.UNKNOWN, "its kind reports no status", no_status(resource))


def no_status(resource: Obj) -> Finding:
    message = f"{resource.kind} has no status, so nothing tells whether the last edit of {resource.name} was reconciled"
    return RECONCILE_UNKNOWN.at(resource, message)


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


def edited_at(resource: Obj) -> float:
    """When its spec was last written, or else when it was made."""
    edits = (entry.time("time") or 0.0 for entry in _managers(resource, "spec"))
    return max([resource.time("metadata.creationTimestamp") or 0.0, *edits])


def is_touched(resource: Obj) -> bool:
    """Whether it shows any controller's hand."""
    return _has_status(resource) or bool(_own_sign(resource))


def is_unseen(verdict: Verdict) -> bool:
    """Whether nothing shows that its operator has looked at it as it is now."""
    return bool(verdict.finding and verdict.finding.code == NOT_RECONCILED.code)


def _is_status_older_than_spec(resource: Obj) -> bool:
    return bool(_managers(resource, "spec")) and status_written_at(resource) < edited_at(resource)


def _observed_generation(resource: Obj) -> int | None:
    """Some operators write it as a string, and some only into their conditions."""
    parents = (parent for key in ("parents", "ancestors") for parent in resource.parts(f"status.{key}"))
    nested = [condition for parent in parents for condition in parent.parts("conditions")]
    for holders in ([resource.part("status")], resource.parts("status.conditions"), nested):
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


def pause_hint(resource: Obj) -> str:
    marks = pause_marks(resource)
    return f"It has {listed(marks)}, which may tell its operator to leave it alone." if marks else ""
