"""Whether the API server still accepts a Pod's token. It is bound to one ServiceAccount, and dies with that."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from kubectl_plugins.cluster.kinds import SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import TOKEN_REJECTED
from kubectl_plugins.health.operators.logs import Log, Phrase, is_chatter, last_run_log, quoted
from kubectl_plugins.health.operators.remedies import restart_command
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.ownership.rbac import account_of

_REJECTED = Phrase(
    r"\bUnauthorized\b|asked for the client to provide credentials", ("unauthorized", "provide credentials")
)
# Others answer 401 too, such as a cloud's API.
_BY_THE_SERVER = re.compile(r"(?i)failed to (list|watch)|resource lock|\blease\b|server groups|provide credentials")
_SECONDS_BETWEEN_RETRIES = 120.0
_SECONDS_OF_A_TOKEN = 3600.0
_SLACK = 2.0


def rejected_token(assessment: Assessment, pods: Sequence[Obj], logs: Mapping[str, list[Log]]) -> Finding | None:
    """`logs` are those of the running containers, by Pod."""
    if assessment.detail is Detail.BRIEF or not (pods := [pod for pod in pods if pod.name in logs and _has_token(pod)]):
        return None
    name, namespace = account_of(pods[0]).name, pods[0].namespace
    account = assessment.snapshot.list(SERVICE_ACCOUNT, namespace, name=name, metadata_only=True)
    made = account.first.time("metadata.creationTimestamp") or 0.0
    older = [pod for pod in pods if made > (pod.time("metadata.creationTimestamp") or made) + _SLACK]
    said = [(pod, line) for pod in pods for line in _rejections(assessment, pod, logs[pod.name])]
    if older or account.absent:
        said = [(pod, line) for pod, line in said if pod in older or account.absent]
    else:
        said = [(pod, line) for pod, line in said if _BY_THE_SERVER.search(line)]
    fix = restart_command(assessment.origin, older or pods)
    why = f"ServiceAccount {name} was made again after it had started" if older else ""
    if account.absent:
        why = f"ServiceAccount {name} is gone"
        fix = assessment.origin.kubectl("create", "serviceaccount", name, namespace=namespace).then(fix)
    advice = "A new Pod gets a new token. Restart it:"
    if len(said) > 1 or (said and why):
        pod, line = said[-1]
        message = f"the API server rejects the token of Pod {pod.name}" + (f": {why}" if why else "")
        return TOKEN_REJECTED.at(pod, message, evidence=quoted(line), advice=advice, fix=fix)
    if older and assessment.now - made < _SECONDS_OF_A_TOKEN:
        if failing := next((pod for pod in older if _has_failed_since(pod, made)), None):
            message = f"Pod {failing.name} has failed since its token became void: {why}"
            return TOKEN_REJECTED.at(failing, message, advice=advice, fix=fix)
        message = f"the token of Pod {older[0].name} may no longer be accepted: {why}"
        return as_warning(TOKEN_REJECTED.at(older[0], message, advice=advice, fix=fix))
    return None


def _has_failed_since(pod: Obj, moment: float) -> bool:
    """Some frameworks exit on a rejection, and say so only far up in their traceback."""
    ends = (
        container.part(f"{state}.terminated")
        for container in pod.parts("status.containerStatuses")
        for state in ("state", "lastState")
    )
    return any(end.number("exitCode") and (end.time("finishedAt") or 0.0) >= moment for end in ends)


def _has_token(pod: Obj) -> bool:
    sources = (source for volume in pod.parts("spec.volumes") for source in volume.parts("projected.sources"))
    return any("serviceAccountToken" in source for source in sources)


def _rejections(assessment: Assessment, pod: Obj, logs: list[Log]) -> list[str]:
    """Those of just now, and the last log lines of a container that waits to start again."""
    lines = [
        match.string
        for log in logs
        for time, match in log.matching(_REJECTED)
        if assessment.now - time < _SECONDS_BETWEEN_RETRIES and not is_chatter(match.string)
    ]
    for container in pod.parts("status.containerStatuses"):
        if container.at("state.running") is None and (
            container.number("restartCount") or container.at("state.terminated")
        ):
            lines += filter(_REJECTED.search, last_run_log(assessment, pod, container).last_errors())
    return lines
