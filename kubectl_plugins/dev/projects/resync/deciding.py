"""Whether a resource's playbook runs now, later or not at all. Nothing here reads or writes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.reload.sources import digest
from kubectl_plugins.dev.settings import ResyncMode

GENERATION, CODE_DIGEST = "generation", "codeDigest"  # what preserveStatus keeps in a resource's status
RUNNING, SUCCEEDED, REQUEUED, FAILED = "running", "succeeded", "requeued", "failed"  # a local record's results


class Action(Enum):
    RUN = "run"
    POSTPONE = "postpone"
    SKIP = "skip"


@dataclass(frozen=True)
class ResourceAtStart:
    resource: Obj
    code: str  # today's digest
    record: Obj | None = None  # our local one; empty if it is damaged
    mode: ResyncMode = "auto"
    preserves: bool = False  # preserveStatus is on, and works
    first_call: bool = True  # for this resource, in this operator process
    latest: bool = False  # the most recently changed resource of its kind
    edited: bool = False  # the code has changed since op-dev started


def inputs_of(resource: Obj) -> str:
    """A digest of what a playbook is run for. A kind with no spec, such as Secret, has its data at the top."""
    content = {key: value for key, value in resource.items() if key not in ("metadata", "status")}
    return digest(resource.uid, resource.at("metadata.generation"), resource.labels, resource.annotations, content)


def decide(case: ResourceAtStart) -> Action:
    resource = case.resource
    # A later call may come from a timer or from a dependent object, and we can't tell which.
    if not case.first_call or resource.deleting or _has_failed(case) or _has_changed(case):
        return Action.RUN
    # The operator has just set Successful to False for this call, but it keeps the reason.
    reported = resource.condition("Successful").get("reason") == "Successful"
    saved_code = resource.text(f"status.{CODE_DIGEST}")
    generation_saved = _saved_generation(resource) is not None
    if not (case.record or reported or (saved_code and generation_saved)):
        return Action.RUN  # new, as far as anyone knows
    codes = set(filter(None, (saved_code, case.record and case.record.text("code"))))
    if (codes != {case.code}) if codes else case.edited:
        return Action.RUN if case.latest else Action.POSTPONE
    # A role that asked to be called again would lose its timer if it were skipped.
    settled = case.record.get("result") == SUCCEEDED if case.record else generation_saved
    preserved = case.preserves and resource.at(f"status.{GENERATION}") is not None
    may_skip = case.mode == "skip" or (case.mode == "auto" and preserved)
    return Action.SKIP if may_skip and settled else Action.POSTPONE


def _has_failed(case: ResourceAtStart) -> bool:
    """Or was interrupted, or has a record that we can't read."""
    if case.resource.condition("Failure", "True"):
        return True
    if case.record is not None:
        if case.record.get("result") not in (SUCCEEDED, REQUEUED) or not case.record.text("code"):
            return True
        if case.record["result"] == REQUEUED:
            return False
    # The generation is withdrawn before each run and the digest stays, so this run never got to its end.
    return case.resource.at(f"status.{CODE_DIGEST}") is not None and case.resource.at(f"status.{GENERATION}") is None


def _has_changed(case: ResourceAtStart) -> bool:
    if case.record and case.record.get("inputs") != inputs_of(case.resource):
        return True
    return _saved_generation(case.resource) not in (None, str(case.resource.at("metadata.generation")))


def _saved_generation(resource: Obj) -> str | None:
    """As text, for that is how a role's template often writes it."""
    saved = (resource.at(f"status.{key}") for key in (GENERATION, "observedGeneration"))
    return next((str(value) for value in saved if value is not None), None)
