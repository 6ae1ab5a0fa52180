"""The older election: a ConfigMap that its Pod owns, and that goes only when that Pod is deleted."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from kubectl_plugins.cluster.kinds import CONFIG_MAP, POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import NO_LEADER
from kubectl_plugins.health.operators.logs import Log, Phrase, quoted
from kubectl_plugins.health.operators.pods import has_ended, running_since
from kubectl_plugins.model.finding import State
from kubectl_plugins.support.quoting import NO_COMMAND

_WAITING = re.compile(r"(?i)^(?=.*\bwaiting\b).*\b(the leader|lock)\b")
_LEADING = Phrase(r"(?i)became the leader|continuing as the leader", ("leader", "lock"))
_SECONDS_TO_BLAME, _SECONDS_TO_NOTICE_AN_END = 60.0, 16.0  # the library removes some Pods that have ended


def assess_lock_for_life(assessment: Assessment, pods: Sequence[Obj], logs: Mapping[str, list[Log]]) -> Verdict | None:
    """None unless every Pod says that it waits. Such a Pod may well read ready."""
    waits = [_last_wait(logs.get(pod.name, [])) for pod in pods]
    if not all(waits):
        return None
    namespace = pods[0].namespace
    locks = [
        (lock, owner)
        for lock in assessment.snapshot.list(CONFIG_MAP, namespace, metadata_only=True)
        for owner in lock.parts("metadata.ownerReferences")
        if owner.kind == POD.name and owner.get("uid") not in {pod.uid for pod in pods} and _is_empty(assessment, lock)
    ]
    waiting = Verdict(State.PROGRESSING, "waiting for the leader lock")
    if not locks:
        return waiting if "not the leader" in waits[0].lower() else None  # the others may mean a Lease
    lock, owner = max(locks, key=lambda pair: SequenceMatcher(a=pair[1].text("name"), b=pods[0].name).ratio())
    found = assessment.snapshot.list(POD, namespace, name=owner.text("name"))
    holder, title = found.first, f"Pod {owner.text('name')}"
    is_over = found.absent or has_ended(holder)
    if assessment.now - max(map(running_since, pods)) < (_SECONDS_TO_NOTICE_AN_END if is_over else _SECONDS_TO_BLAME):
        return waiting
    if is_over:
        why, advice = f"{title} has ended, and never gave up", "Delete the lock, so that a current Pod takes over:"
        fix = assessment.origin.kubectl("delete", "configmap", lock.name, namespace=namespace)
    elif holder.deleting:
        why, advice = f"{title} doesn't finish terminating, and holds", "If its node is down for good, remove it:"
        fix = assessment.origin.kubectl("delete", "pod", holder.name, "--force", namespace=namespace)
    else:
        why, advice, fix = f"{title} holds", "Stop that other copy of the operator.", NO_COMMAND
    message = f"no current Pod leads: {why} the lock, ConfigMap {lock.name}"
    finding = NO_LEADER.at(lock, message, evidence=quoted(waits[0]), advice=advice, fix=fix)
    return Verdict(State.STUCK, "not held by a current Pod", finding)


def _is_empty(assessment: Assessment, config_map: Obj) -> bool:
    """As a lock is."""
    whole = assessment.snapshot.list(CONFIG_MAP, config_map.namespace, name=config_map.name).first
    return bool(whole) and not (whole.get("data") or whole.get("binaryData"))


def _last_wait(logs: list[Log]) -> str:
    """The line, if that is the last thing that a container has said."""
    last_lines = (log.lines.items[-1].text("text") for log in logs if log.lines and not log.matching(_LEADING))
    return next(filter(_WAITING.search, last_lines), "")
