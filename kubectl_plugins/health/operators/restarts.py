"""Whether a container keeps ending, whatever its exit code, and why."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Verdict, last_seen
from kubectl_plugins.health.causes.needs import mounted_secret_in
from kubectl_plugins.health.codes import CRASH_LOOP, MISSING_API, MISSING_PERMISSION, OUT_OF_MEMORY
from kubectl_plugins.health.operators.denials import Complaint
from kubectl_plugins.health.operators.logs import Log, last_run_log, quoted
from kubectl_plugins.health.operators.remedies import Remedies, restart_command
from kubectl_plugins.health.operators.watches import fatal_complaints
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import counted
from kubectl_plugins.ownership.scope import setting_in
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

# With no readiness probe, a container reads ready from each restart until it ends again.
_SECONDS_TO_TRUST = 15.0
_LONGEST_RUN_OF_A_LOOP = 600.0  # after this long, the kubelet too forgets its back-off
_LONGEST_FIRST_TRY = 150.0
_SECONDS_TO_MENTION = 600.0
_SIGNALLED = (0, 137, 143)  # how a container that is told to stop exits
_UNSET = re.compile(
    r"""\b([A-Z][A-Z0-9_]{2,})["'`\\]* (?:\w+ ){0,3}?(?:not set|not defined|must be set|required|missing|unset|empty)"""
    r"""|(?:KeyError:|(?i:missing|required)(?: \w+){0,3}:?) ["'`\\]*([A-Z][A-Z0-9_]{2,})\b"""
)


class ContainerRestarts:
    """One container's, by its status."""

    def __init__(self, assessment: Assessment, pod: Obj, container: Obj, remedies: Remedies) -> None:
        self._assessment, self._pod, self._container, self._remedies = assessment, pod, container, remedies
        self._count = container.number("restartCount")
        self._has_just_ended = container.at("state.terminated") is not None
        self._end = container.part("state.terminated" if self._has_just_ended else "lastState.terminated")
        self._exit_code = self._end.number("exitCode")
        started, finished = self._end.time("startedAt"), self._end.time("finishedAt")
        self._lasted = max(0.0, finished - started) if started and finished else 0.0

    def verdict(self, *, runs_for_ever: bool) -> Verdict | None:
        container = self._container
        if container.text("state.waiting.reason") == "CrashLoopBackOff":
            return Verdict(State.STUCK, "CrashLoopBackOff", self._cause())
        if self._has_just_ended and (self._exit_code or runs_for_ever):
            if self._is_loop(self._count + 1) or (self._exit_code and not self._was_interrupted):
                return Verdict(State.STUCK, "crashed" if self._exit_code else "exited", self._cause())
            return Verdict(State.PROGRESSING, "restarting")
        started = container.time("state.running.startedAt")
        return self._after_restart(self._assessment.now - started) if started and self._count and self._end else None

    def _is_loop(self, ends: int) -> bool:
        """One that works for minutes, and ends whenever the API server is slow, is in none."""
        is_short = ends > 1 and self._lasted < _LONGEST_RUN_OF_A_LOOP
        return is_short and not (self._lasted > _LONGEST_FIRST_TRY and self._lost_its_election)

    @property
    def _was_interrupted(self) -> bool:
        """Whether its last run ended by chance, as far as one run can show."""
        if self._lasted > _LONGEST_FIRST_TRY:
            return True
        if self._exit_code in _SIGNALLED:
            return not self._failed_probe and self._end.text("reason") != "OOMKilled"
        return self._lost_its_election

    @property
    def _lost_its_election(self) -> bool:
        return any("leader election lost" in line.lower() for line in self._log.last_errors())

    def _after_restart(self, uptime: float) -> Verdict | None:
        """It has recovered once it has clearly outlived its previous run."""
        restarts = f"restarted {counted(self._count, 'time')}"
        is_loop = self._is_loop(self._count)
        on_trial = uptime < min(self._lasted * 1.2, _LONGEST_RUN_OF_A_LOOP) + _SECONDS_TO_TRUST
        if is_loop and not self._container.get("ready"):
            return Verdict(State.STUCK, restarts, self._cause())
        if on_trial and (is_loop or not self._was_interrupted) and not self._is_cured:
            cause = self._cause()
            if is_loop or cause.code in (MISSING_PERMISSION.code, MISSING_API.code):
                return Verdict(State.STUCK, restarts, cause)
            return Verdict(State.PROGRESSING, f"{restarts}, and not yet up for longer than before", as_warning(cause))
        if uptime < _SECONDS_TO_TRUST:
            return Verdict(State.PROGRESSING, f"{restarts}, the last just now")
        if uptime < _SECONDS_TO_MENTION and (is_loop or self._exit_code):
            cause = as_warning(self._cause())
            message = f"it has recovered, but earlier {cause.message}"
            past = replace(cause, message=message, summary="restarted recently", advice="", fix=NO_COMMAND)
            return Verdict(State.READY, f"running, {restarts}", past)
        return None

    @cached_property
    def _log(self) -> Log:
        return last_run_log(self._assessment, self._pod, self._container)

    @cached_property
    def _complaints(self) -> list[Complaint]:
        return fatal_complaints(self._assessment, self._log, self._remedies)

    @property
    def _is_cured(self) -> bool:
        return bool(self._complaints) and all(complaint.confirmed is False for complaint in self._complaints)

    @cached_property
    def _failed_probe(self) -> Obj:
        """The Event of the liveness or startup probe for which the kubelet killed it."""
        assessment, ended = self._assessment, self._end.time("finishedAt") or self._assessment.now

        def recent(events: list[Obj], pattern: str) -> Obj:
            path = f"spec.containers{{{self._container.text('name')}}}"
            ours = (event for event in events if event.text("involvedObject.fieldPath") in ("", path))
            # The kubelet repeats an Event as seldom as every five minutes.
            for event in ours:
                if re.match(pattern, event.text("message")) and last_seen(event) > ended - 600:
                    return event
            return Obj()

        failure = recent(assessment.events_about(self._pod, type="Warning"), "(Liveness|Startup) probe")
        if failure and self._exit_code not in _SIGNALLED:  # one failure needn't be why it ended
            return (
                failure
                if recent(assessment.events_about(self._pod, reason="Killing"), r".* failed \w+ probe")
                else Obj()
            )
        return failure

    def _cause(self) -> Finding:
        pod, end, origin = self._pod, self._end, self._assessment.origin
        who = f"container {self._container.text('name')} of Pod {pod.name}"
        facts = f"{end.text('reason') or 'Exited'}, {counted(self._count, 'restart')}."
        if end.text("reason") == "OOMKilled":
            advice = "Raise its memory limit. To see the present one:"
            fix = origin.kubectl("describe", "pod", pod.name, namespace=pod.namespace)
            return OUT_OF_MEMORY.at(pod, f"{who} ran out of memory", evidence=facts, advice=advice, fix=fix)
        if proven := next((complaint.finding for complaint in self._complaints if complaint.confirmed), None):
            restart = restart_command(self._assessment.origin, [pod])  # spares it the back-off
            return replace(proven, fix=proven.fix and proven.fix.then(restart))
        if failure := self._failed_probe:
            probe = failure.text("message").split()[0].lower()
            advice = "Its author has to point that probe at what the container serves, or allow it more time."
            message = f"the kubelet keeps killing {who}, because its {probe} probe fails"
            return CRASH_LOOP.at(pod, message, evidence=f"{facts}\n{failure.text('message')}", advice=advice)
        lines = [quoted(line) for line in self._log.last_errors() or end.text("message").splitlines()[-3:]]
        if self._lost_its_election:
            fate = "ended, because it could not renew its leader Lease in time"
        elif self._exit_code:
            fate = f"crashed with exit code {self._exit_code}"
        elif end:
            fate = "keeps exiting"
        else:
            fate = "crashed"
        advice, fix = self._advice("\n".join(lines))
        need = mounted_secret_in("\n".join(lines), pod)
        return CRASH_LOOP.at(
            pod, f"{who} {fate}", evidence="\n".join([facts, *lines]), advice=advice, fix=fix, facts=need
        )

    def _advice(self, said: str) -> tuple[str, ShellCommand]:
        pod = self._pod
        if "exec format error" in said:
            return (
                "Its image is built for another CPU than the node's. Use an image for that one, or another node.",
                NO_COMMAND,
            )
        if unset := _UNSET.search(said):
            fix = self._remedies.set_variable(variable := unset[1] or unset[2], "VALUE")
            return f"Set {variable} to what the operator expects{':' if fix else '.'}", fix
        if said:
            setting = setting_in(said, pod.parts("spec.containers"))
            return setting and f"That points at its setting {setting}.", NO_COMMAND
        if self._log.lines.seen:
            return "Its log names no cause. Check its command, or ask its author.", NO_COMMAND
        words = ["logs", pod.name, "-c", self._container.text("name")]
        if not self._has_just_ended:
            words.append("--previous")
        return "Read its logs:", self._assessment.origin.kubectl(*words, namespace=pod.namespace)
