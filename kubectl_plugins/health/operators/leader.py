"""Whether one of a workload's current Pods leads. With no Lease in sight, nothing is concluded."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import CONFIG_MAP, DEPLOYMENT, LEASE, POD, STATEFUL_SET
from kubectl_plugins.cluster.names import is_namespace_name
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import NO_LEADER, ROLLOUT_AWAITS_LOCK
from kubectl_plugins.health.operators.lock_for_life import assess_lock_for_life
from kubectl_plugins.health.operators.logs import Log, Phrase, quoted, running_logs
from kubectl_plugins.health.operators.pods import containers, overdue_by, running_since
from kubectl_plugins.health.operators.remedies import restart_command
from kubectl_plugins.health.operators.watches import SYNC_ENDED
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.ownership.rbac import account_of
from kubectl_plugins.ownership.scope import settings_of
from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.support.quoting import NO_COMMAND

_LEASE_IN_LOG = r"""(?:.*?\block\W+|\s)(?P<namespace>[a-z0-9-]+)/(?P<name>[a-z0-9][a-z0-9.-]*[a-z0-9])"""
_ATTEMPTING = Phrase(rf"(?i:attempting to acquire leader lease){_LEASE_IN_LOG}", ("leader lease",))
_ACQUIRED = Phrase(rf"(?i:successfully acquired lease){_LEASE_IN_LOG}", ("acquired lease",))
_WAITS_FOR_LOCK = re.compile(r"(?i)leader|\block\b")
_ELECTION_FLAG = re.compile(r"--(?:enable-)?leader-elect(?:ion)?(?:=(\w+))?")
_LEASE_NAMESPACE = re.compile(r"(?i)(leader.elect\w*|lease).namespace")
_GENERATED = "[bcdfghjklmnpqrstvwxz2456789]"  # Kubernetes makes up names without vowels
_LONGEST_POD_PREFIX = 58

_USUAL_DURATION, _LONGEST_DURATION = 15, 137  # controller-runtime's, and OpenShift's
_SECONDS_TO_SUSPECT_A_LOCK, _SECONDS_TO_BLAME_A_LOCK = 15.0, 60.0


def assess_leader(
    assessment: Assessment, workload: Obj, pods: list[Obj], logs: Mapping[str, list[Log]], depth: int
) -> None:
    """For a workload that has rolled out. `logs` are by Pod."""
    if verdict := assess_lock_for_life(assessment, pods, logs):
        assessment.found(verdict.finding)
        assessment.step(Ref("Lock", workload.name, workload.namespace), verdict.state, verdict.message, depth)
        return
    nearby = assessment.snapshot.list(LEASE, workload.namespace)
    assessment.check(nearby, LEASE, workload.namespace)
    for name, place in settings_of(workload).items():
        if place and _LEASE_NAMESPACE.search(name) and is_namespace_name(place):
            assessment.aside.list(LEASE, place)  # with the log that will name one of them, and not after it
    awaited = set.intersection(*(awaited_leases(logs.get(pod.name, [])) for pod in pods))
    leases = {
        (lease.namespace, lease.name): lease
        for lease in nearby
        if holding_pod(lease, pods) or _was_pod_of(workload, _holder(lease))
    }
    for key in sorted({key for log in logs.values() for key in _named_in(log, _ACQUIRED)} - leases.keys()):
        if elsewhere := assessment.snapshot.list(LEASE, key[0], name=key[1]).first:
            leases[key] = elsewhere
    for namespace, name in sorted(awaited):
        unseen = Obj(kind=LEASE.name, metadata={"namespace": namespace, "name": name})
        leases[namespace, name] = assessment.snapshot.list(LEASE, namespace, name=name).first or unseen
    for lease in leases.values():
        if (holder := holding_pod(lease, pods)) and is_lease_held(lease, assessment.now, since=_first_start(holder)):
            assessment.step(Ref.to(lease), State.READY, f"held by {holder.name}", depth)
            return
    if leases:
        # One from an earlier version, under another name, stays behind for ever.
        key = max(awaited or leases, key=lambda key: (_renewed(leases[key]), key))
        verdict = _without_leader(assessment, workload, pods, leases[key], is_awaited=bool(awaited))
        assessment.found(verdict.finding)
        assessment.step(Ref.to(leases[key]), verdict.state, verdict.message, depth)


def _without_leader(assessment: Assessment, workload: Obj, pods: list[Obj], lease: Obj, *, is_awaited: bool) -> Verdict:
    # One that was released says a single second, however seldom its candidates try.
    duration = lease.number("spec.leaseDurationSeconds", _USUAL_DURATION) if _holder(lease) else _LONGEST_DURATION // 2
    holder = holding_pod(lease, pods)
    started = max(map(running_since, pods))
    is_held = is_lease_held(lease, assessment.now)
    elects = True if is_awaited or (holder and _renewed(lease) >= started) else _elects(assessment, pods[0])
    if elects is False:
        return Verdict(State.READY, "left by an earlier version")
    # A Pod may take over once it has itself seen the Lease unrenewed for the whole duration.
    due = max(started, 0.0 if is_held else _renewed(lease)) + 2 * duration + _USUAL_DURATION
    if assessment.now < due:
        if finding := _abandoned_lease(assessment, workload, lease, duration, started):
            return Verdict(State.STUCK, "held by a Pod that is gone", finding)
        return Verdict(State.PROGRESSING, "waiting for a current Pod to take it")
    origin, title = assessment.origin, f"Lease {lease.namespace}/{lease.name}"
    if is_held:
        why, advice, fix = f"{_holder(lease)} holds {title}", "Stop that other copy of the operator.", NO_COMMAND
    elif holder:
        why, advice = f"Pod {holder.name} has stopped renewing {title}", "It may hang. Have it replaced:"
        fix = restart_command(assessment.origin, [holder])
    elif is_awaited:
        why, advice = f"they fail to acquire {title}", "Their account has to get, create and update it. To check that:"
        account = f"--as={account_of(pods[0]).user}"
        fix = origin.kubectl("auth", "can-i", "update", LEASE.resource, account, namespace=lease.namespace)
    else:
        why = f"{title} has run out, and none has taken it"
        advice = "If this version elects no leader, delete the Lease. If it does, it hangs before its election:"
        fix = origin.kubectl("delete", "lease", lease.name, namespace=lease.namespace)
    finding = NO_LEADER.at(lease, f"no Pod of {workload.kind} {workload.name} leads: {why}", advice=advice, fix=fix)
    if elects or is_held:
        return Verdict(State.STUCK, "not held by a current Pod", finding)
    return Verdict(State.READY, "not held by a current Pod", as_warning(finding))


def _abandoned_lease(
    assessment: Assessment, workload: Obj, lease: Obj, duration: int, started: float
) -> Finding | None:
    """One that lasts so long that waiting for it is no way out."""
    quiet_since = max(started, _renewed(lease))
    if duration <= 2 * _LONGEST_DURATION or assessment.now - quiet_since < _SECONDS_TO_BLAME_A_LOCK:
        return None
    pods = assessment.snapshot.list(POD, workload.namespace, metadata_only=True)
    if not (pods.seen and _was_pod_of(workload, _holder(lease))) or holding_pod(lease, pods.items):
        return None
    title = f"Lease {lease.namespace}/{lease.name}"
    return NO_LEADER.at(
        lease,
        f"a Pod that is gone never gave up {title}, which lasts {format_duration(duration)}",
        advice="Delete it, so that a current Pod takes over:",
        fix=assessment.origin.kubectl("delete", "lease", lease.name, namespace=lease.namespace),
    )


def _elects(assessment: Assessment, pod: Obj) -> bool | None:
    """Whether it takes part in an election, as an earlier Pod did. None if there is no sign either way."""
    words = (
        word
        for container in pod.parts("spec.containers")
        for word in (*container.texts("command"), *container.texts("args"))
    )
    if flag := next(filter(None, map(_ELECTION_FLAG.fullmatch, words)), None):
        return (flag[1] or "true").lower() in ("true", "1")
    logs = [log for log in running_logs(assessment, pod, start=True) if log.lines.seen]
    if not logs:
        return None
    return any(log.matching(_ATTEMPTING) for log in logs) or not any(log.matching(SYNC_ENDED) for log in logs)


def lock_holding_up(assessment: Assessment, new: Obj, old_pods: list[Obj]) -> Finding | None:
    """A new Pod that is ready only once it leads waits for the old one to go, which waits for it to be ready."""
    overdue = overdue_by(new, assessment.now)
    if overdue < _SECONDS_TO_SUSPECT_A_LOCK or new.condition("Ready", "True") or not old_pods:
        return None
    locks = [
        (lock, old)
        for kind in (CONFIG_MAP, LEASE)
        for lock in assessment.snapshot.list(kind, new.namespace, metadata_only=kind == CONFIG_MAP)
        for old in old_pods
        if old.uid in lock.owner_uids or (kind == LEASE and holding_pod(lock, [old]))
    ]
    if not locks:
        return None
    lock, old = locks[0]
    last_lines = (line.text("text") for log in running_logs(assessment, new) for line in log.lines.items[-2:])
    said = next(filter(_WAITS_FOR_LOCK.search, last_lines), "")
    owner = next(iter(old.parts("metadata.ownerReferences")), Obj()).text("name")
    finding = ROLLOUT_AWAITS_LOCK.at(
        new,
        f"the old Pod {old.name} holds the leader lock, {lock.kind} {lock.name}, until the new Pod {new.name} is ready",
        evidence=quoted(said),
        advice="If the new one is ready only once it leads, neither gives way. Stop the old one:",
        fix=assessment.origin.kubectl("scale", "replicaset", owner, "--replicas=0", namespace=new.namespace),
    )
    if overdue >= _SECONDS_TO_BLAME_A_LOCK and (said or lock.kind == CONFIG_MAP.name):
        return finding
    return replace(as_warning(finding), state=State.PROGRESSING)


def awaited_leases(logs: list[Log]) -> set[tuple[str, str]]:
    return set() if _named_in(logs, _ACQUIRED) else _named_in(logs, _ATTEMPTING)


def _named_in(logs: list[Log], pattern: Phrase) -> set[tuple[str, str]]:
    return {(match["namespace"], match["name"]) for log in logs for _, match in log.matching(pattern)}


def _holder(lease: Obj) -> str:
    return lease.text("spec.holderIdentity")


def _renewed(lease: Obj) -> float:
    return lease.time("spec.renewTime") or 0.0


def _first_start(pod: Obj) -> float:
    return min(filter(None, (container.time("state.running.startedAt") for container in containers(pod))), default=0.0)


def is_lease_held(lease: Obj, now: float, since: float = 0.0) -> bool:
    """A container that has restarted has its Pod's name still, and has to be elected again."""
    duration = lease.number("spec.leaseDurationSeconds", _USUAL_DURATION)
    return bool(_holder(lease)) and _renewed(lease) >= since and now - _renewed(lease) <= duration


def holding_pod(lease: Obj, pods: Sequence[Obj]) -> Obj:
    """A holder is a host name, mostly with something appended."""
    for pod in pods:
        if any(re.match(rf"{re.escape(host)}($|[^a-z0-9])", _holder(lease)) for host in _host_names(pod)):
            return pod
    return Obj()


def _host_names(pod: Obj) -> list[str]:
    """On the host's network it has its node's, which may lack the domain."""
    if not pod.is_whole:
        return [pod.name]
    node = pod.text("spec.nodeName") if pod.at("spec.hostNetwork") is True else ""
    return list(filter(None, [pod.name, pod.text("spec.hostname"), node, node.partition(".")[0]]))


def _was_pod_of(workload: Obj, holder: str) -> bool:
    prefix = f"{workload.name}-"
    if workload.kind == STATEFUL_SET.name:
        rest = r"\d+"
    elif len(prefix) > _LONGEST_POD_PREFIX - 11:  # so the hash of its template may be cut short
        prefix, rest = prefix[:_LONGEST_POD_PREFIX], rf"({_GENERATED}|-){{5,16}}"
    else:
        template_hash = rf"{_GENERATED}{{5,10}}-" if workload.kind == DEPLOYMENT.name else ""
        rest = rf"{template_hash}{_GENERATED}{{5}}"
    return bool(re.match(rf"{re.escape(prefix)}{rest}($|[^a-z0-9])", holder))
