"""What op-groups set-targets and repair do once their flags are parsed."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from kubectl_plugins.cluster.backups import restore_command
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.commands import options
from kubectl_plugins.commands.following import Clock, follow
from kubectl_plugins.commands.running import INTERRUPTED
from kubectl_plugins.commands.writing import announce, narrating_writer, print_rehearsal
from kubectl_plugins.engines.olm.groups.checking import valid_namespace
from kubectl_plugins.engines.olm.groups.repairing import Plan, carry_out, look
from kubectl_plugins.engines.olm.groups.reports import verdict_fields
from kubectl_plugins.engines.olm.groups.retargeting import Effect, Wish, effect_of
from kubectl_plugins.engines.olm.groups.settling import Settling, concluded
from kubectl_plugins.engines.olm.kinds import ENGINE_NAME, OPERATOR_GROUP
from kubectl_plugins.engines.olm.targets import describe_targets
from kubectl_plugins.plans.causes import Refused, counted, listed
from kubectl_plugins.plans.installing import despite_conflicts
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.report import API_VERSION, Finding, Ref, Report, State
from kubectl_plugins.terminal import groups, narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines
from kubectl_plugins.terminal.reports import finding_lines, not_checked_lines, report_lines
from kubectl_plugins.terminal.text import visible

T = TypeVar("T")
_TIME_TO_REGRANT = 5.0


def run_set_targets(
    *,
    name: str | None,
    add: Sequence[list[str]],
    remove: Sequence[list[str]],
    target_namespaces: Sequence[list[str]],
    selector: str | None,
    force: bool,
    **flags: Any,
) -> int:
    wish = Wish(_flat(add), _flat(remove), _flat(target_namespaces), selector)
    job = Job("Setting the targets of", name, **flags)
    try:
        effect = despite_conflicts(lambda: _retarget(job, wish, name, force))
    except Refused as refusal:
        return job.refuse(refusal.findings)
    if job.dry_run != "none":
        return job.end_rehearsal()
    if job.wait:
        return job.settle()
    command = job.change.resume_command(job.cluster.origin)
    if effect.promoted:
        narration.warning(f"OLM never takes the cluster-wide rights of {listed(effect.promoted)} away")
        narration.note("An operator that ignores WATCH_NAMESPACE breaks without them. To delete them and check:")
        narration.note(f"  {command}")
    elif effect.patch:
        narration.note("To wait until OLM has followed:")
        narration.note(f"  {command}")
    return job.end_early(f"{job.title} targets {describe_targets(effect.new)}.")


def _flat(lists: Sequence[list[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))


def _retarget(job: Job, wish: Wish, name: str | None, force: bool) -> Effect:
    effect = gather(job.writer.cluster, lambda snapshot: effect_of(snapshot, wish, name, job.namespace))
    job.group, job.extra["effect"] = effect.group, effect.to_dict()
    _say(groups.effect_lines(effect) if effect.patch else ["It is set up as asked already."])
    _say(not_checked_lines(effect.not_checked))
    for stranger in (each for each in wish.remove if each not in effect.old):
        narration.warning(f"{stranger} is not among its targets")
    _say_findings(effect.warnings)
    if effect.objections and not force:
        raise Refused(*effect.objections)
    for objection in effect.objections:
        narration.warning(f"forced, although {objection.message}")
    if effect.patch:
        job.group = job.writer.patch(OPERATOR_GROUP, effect.group, effect.patch)
    return effect


def run_repair(*, name: str | None, **flags: Any) -> int:
    job = Job("Repairing", name, **flags)
    plan = look(job.writer.cluster, name, job.namespace)
    job.group = plan.group
    if plan.mended:
        job.show(plan)
        if job.dry_run == "none" and (plan.deletions or narration.can_ask()):
            job.paused(lambda: narration.confirm("Go ahead?", yes=job.yes))
        job.mend(plan)
    if job.dry_run != "none":
        _say_findings(plan.left)
        return job.end_rehearsal()
    takes_a_person = [finding for finding in plan.left if not finding.retried]
    if job.wait and (plan.mended or not takes_a_person):
        return job.settle()
    if plan.narrowed:
        return job.check_health(plan)
    return job.end_early(_summary(job, plan), plan.left)


def _summary(job: Job, plan: Plan) -> str:
    if plan.mended:
        return f"{job.title}: OLM is left to finish; to follow it, run this again with --wait."
    return f"{job.title}: nothing {'that repair can mend' if plan.left else 'to repair'}."


class Job:
    """One run of a command that writes."""

    def __init__(
        self,
        doing: str,
        name: str | None,
        *,
        wait: bool,
        timeout: float,
        grace: float,
        stable_for: float,
        backup: str | None,
        yes: bool,
        dry_run: DryRun,
        output: str | None,
    ) -> None:
        self.wait, self.yes, self.dry_run = wait, yes, dry_run
        self._grace, self._stable_for, self._output = grace, stable_for, output
        self._backup = Path(backup) if backup else None
        self._clock = Clock(timeout)
        self.cluster = options.connected()
        self.namespace = valid_namespace(self.cluster.namespace)
        self.group = Obj()
        self.extra: dict[str, Any] = {}  # for -o json
        self.writer = narrating_writer(self._clock.bound(self.cluster), dry_run)
        self._saved: list[Path] = []
        self._narrowed = False
        subject = f"OperatorGroup {name}" if name else "the OperatorGroup"
        announce(f"{doing} {subject} in {self.namespace}", self.cluster, dry_run)

    @property
    def title(self) -> str:
        return f"OperatorGroup {self.namespace}/{self.group.name}" if self.group else f"Namespace {self.namespace}"

    @property
    def change(self) -> Settling:
        return Settling(name=self.title, namespace=self.namespace, engine=ENGINE_NAME, group=self.group)

    def paused(self, ask: Callable[[], T]) -> T:
        """The time that someone takes to think doesn't count against --timeout."""
        asked = time.monotonic()
        answer = ask()
        self._clock = replace(self._clock, started=self._clock.started + time.monotonic() - asked)
        self.writer.cluster = self._clock.bound(self.cluster)
        return answer

    def show(self, plan: Plan) -> None:
        _say(groups.plan_lines(plan))
        if plan.narrowed:
            narration.warning(
                f"{listed(plan.narrowed)} will break without cluster-wide rights if it ignores WATCH_NAMESPACE"
            )
        if plan.deaf:
            narration.warning(f"that is likely for {listed(plan.deaf)}, whose pods don't read olm.targetNamespaces")

    def mend(self, plan: Plan) -> None:
        carry_out(plan, self.writer, self._backup, self._say_saved)
        self._narrowed = self._narrowed or bool(plan.narrowed)

    def _say_saved(self, path: Path) -> None:
        self._saved.append(path)
        narration.note("Saved what is about to be deleted. To restore it:")
        narration.note(f"  {restore_command(self.cluster.origin, path)}")

    def settle(self) -> int:
        """Some leftovers are safe to delete only once OLM has caught up, so those are offered in between."""
        report, interrupted = self._follow(self._clock)
        if report.state is State.READY and concluded(report).state is not State.READY:
            plan = look(self.writer.cluster, None, self.namespace)
            if plan.deletions and self._offer(plan):
                self.mend(plan)
                report, interrupted = self._follow(self._clock)
        return self._end(concluded(report), interrupted)

    def _offer(self, plan: Plan) -> bool:
        self.show(plan)
        if not (self.yes or narration.can_ask()):
            narration.note("They were left, because there is no terminal to ask on. Add --yes to delete them.")
            return False
        return self.yes or self.paused(lambda: narration.ask(f"Delete {counted(len(plan.deletions), 'object')}?"))

    def check_health(self, plan: Plan) -> int:
        """Even without --wait, we stay long enough to see whether losing its rights broke an operator."""
        narration.note(f"Checking the health of {listed(plan.narrowed)}")
        brief = Clock(min(self._clock.left, self._stable_for + _TIME_TO_REGRANT), time.monotonic())
        report, interrupted = self._follow(brief)
        report = concluded(report)
        code = self._end(report, interrupted)
        return 0 if report.state is State.PROGRESSING and not interrupted else code

    def _follow(self, clock: Clock) -> tuple[Report, bool]:
        return follow(self.cluster, self.change, clock, Patience(self._grace, self._stable_for * self._narrowed))

    def _end(self, report: Report, interrupted: bool) -> int:
        if self._output in DOCUMENT_FORMATS:
            self._print_document(report.state, report.findings, report)
        elif report.state is State.READY:
            print_lines([visible(f"{self.title} is settled: status, copies, rights and rollouts match its targets.")])
        else:
            print_lines(report_lines(report, sys.stdout))
        if report.state is not State.READY:
            for path in self._saved:
                narration.note(f"If an operator needs what was deleted: {restore_command(self.cluster.origin, path)}")
        if report.state in (State.PROGRESSING, State.UNKNOWN):
            narration.note(f"Nothing was rolled back. To resume: {self.change.resume_command(self.cluster.origin)}")
        return INTERRUPTED if interrupted else report.state.exit_code

    def end_early(self, summary: str, left: Sequence[Finding] = ()) -> int:
        """With no wait, so nothing is claimed about what OLM makes of it."""
        stuck = any(not finding.retried for finding in left)
        if self._output in DOCUMENT_FORMATS:
            self._print_document(State.STUCK if stuck else None, left)
        else:
            print_lines([visible(summary), *groups.findings_lines(left)])
        return State.STUCK.exit_code if stuck else 0

    def end_rehearsal(self) -> int:
        return print_rehearsal(self.writer, self._output)

    def refuse(self, objections: Sequence[Finding]) -> int:
        _say_findings(objections)
        narration.note("Nothing was written. To go ahead all the same, add --force.")
        if self._output in DOCUMENT_FORMATS:
            self._print_document(State.REFUSED, objections)
        return State.REFUSED.exit_code

    def _print_document(self, state: State | None, findings: Sequence[Finding], report: Report | None = None) -> None:
        document = {
            "apiVersion": API_VERSION,
            "kind": "OperatorGroupChange",
            "context": self.cluster.context,
            "name": self.group.name or None,
            "namespace": self.namespace,
            "state": state and str(state),
            "changed": bool(self.writer.writes),
            **self.extra,
            "writes": [{"verb": write.verb, **Ref.to(write.result).to_dict()} for write in self.writer.writes],
            "backups": list(map(str, self._saved)),
            "components": [component.to_dict() for component in report.components] if report else [],
            **verdict_fields(findings, report.not_checked if report else ()),
        }
        print_document(document, self._output or "json")


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)


def _say_findings(findings: Iterable[Finding]) -> None:
    _say(line for finding in findings for line in finding_lines(finding, sys.stderr))
