"""The verdict on an Instance. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.kudo import codes, runs
from kubectl_plugins.engines.kudo.api import INSTANCE, NAME, children_named_by, parents_of, version_of
from kubectl_plugins.engines.kudo.runs import COMPLETE, FATAL, LIFECYCLE_PLANS, Run
from kubectl_plugins.engines.kudo.status import findings
from kubectl_plugins.engines.kudo.status.steps import show_run
from kubectl_plugins.engines.kudo.status.workloads import assess_workloads
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.codes import BEING_DELETED
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.versions import is_same

# The controller clears a run from the spec, and records its result in a second write.
_SECONDS_TO_RECORD_A_RESULT = 10.0


def judge_status(snapshot: Snapshot, instance: Obj, now: float, detail: Detail, version: str | None = None) -> Report:
    """By its latest run, whoever started that."""
    assessment = Assessment(snapshot, now, detail)
    judge = Judge(assessment, instance)
    run = runs.latest(instance)
    judge.assess(run)
    if version and not is_same(judge.version.text("spec.version"), version):
        assessment.step(Ref("Version", version), State.PROGRESSING, "the Instance has not been moved to it")
    if detail > Detail.BRIEF:
        judge.show_other_runs(run)
    return judge.report(version)


class Judge:
    """`since` is when we last knew the run to be scheduled. `above` names the Instances that led to this one."""

    def __init__(self, assessment: Assessment, instance: Obj, *, since: float = 0, above: tuple[str, ...] = ()) -> None:
        self._assessment = assessment
        self._instance = instance
        self._since = since
        self._above = above
        self._depth = len(above)
        self._runs = runs.last_runs(instance)
        self._versions = version_of(assessment.snapshot, instance)
        self.version = self._versions.first

    def assess(self, run: Run | None) -> None:
        assessment, instance = self._assessment, self._instance
        entry = self._runs.get(run, Obj()) if run else Obj()
        state, message = self._outcome(run, entry)
        assessment.step(instance, state, message, self._depth)
        if run and entry and (state is not State.READY or not self._above):
            show_run(assessment, run.plan, entry, self._depth + 1)
        if run and entry and state is not State.FAILED and not instance.deleting:
            self._assess_what_it_made(run, entry)

    def show_other_runs(self, judged: Run | None) -> None:
        for run, entry in self._runs.items():
            if run != judged:
                show_run(self._assessment, run.plan, entry, self._depth + 1, dated=True)
        if self.version:
            idle = sorted(set(self.version.part("spec.plans")) - {run.plan for run in (judged, *self._runs) if run})
            message = f"plans that never ran: {listed(map(str, idle))}" if idle else "every plan has run"
            self._assessment.step(self.version, State.READY, message, counts=False)

    def report(self, target_version: str | None = None) -> Report:
        version = self.version.text("spec.version") or None
        name, namespace = self._instance.name, self._instance.namespace
        return self._assessment.report(name, namespace, NAME, version=version, target_version=target_version or version)

    def _outcome(self, run: Run | None, entry: Obj) -> tuple[State, str]:
        assessment, instance, origin = self._assessment, self._instance, self._assessment.origin
        if self._versions.absent:
            return assessment.found(findings.version_missing(instance)), "its OperatorVersion is gone"
        if instance.deleting:
            return assessment.found(self._being_deleted()), "being deleted"
        scheduled = runs.scheduled(instance)
        # With the webhook, each run has a uid, and only the controller's own write leaves an Instance with no run.
        if (scheduled and not scheduled.uid) or (not run and instance.number("metadata.generation") <= 1):
            consequence = f"no plan was started on Instance {instance.name}"
            return assessment.found(findings.webhook_missing(origin, instance, consequence)), "no plan was started"
        if run and entry.text("status") == FATAL:
            return assessment.found(findings.plan_failed(origin, instance, run, entry)), f"plan {run.plan} failed"
        if run and entry.text("status") == COMPLETE:
            return assessment.found(self._earlier_failure(run)), f"plan {run.plan} is complete"
        if run and run == scheduled and entry:
            error = findings.step_error(origin, instance, run, entry)
            return assessment.found(error) if error else State.PROGRESSING, f"running plan {run.plan}"
        if run and run == scheduled:
            return State.PROGRESSING, f"waiting for KUDO's controller to begin plan {run.plan}"
        plan = run.plan if run else "deploy"
        times = (entry.time("lastUpdatedTimestamp"), instance.time("metadata.creationTimestamp"), self._since)
        if abs(assessment.now - max(time or 0 for time in times)) < _SECONDS_TO_RECORD_A_RESULT:
            return State.PROGRESSING, f"waiting for the result of plan {plan}"
        return assessment.found(findings.outcome_unknown(origin, instance, plan)), f"plan {plan} has no result"

    def _being_deleted(self) -> Finding:
        held = listed(self._instance.texts("metadata.finalizers"))
        going = BEING_DELETED.at(
            self._instance, f"Instance {self._instance.name} is being deleted, and waits for {held}"
        )
        return findings.why_it_stays(self._assessment.snapshot, self._instance) or going

    def _last_rollout(self, run: Run) -> Run | None:
        """The run that last set out to make the operator what its spec says."""
        return next((candidate for candidate in (run, *self._runs) if candidate.plan in LIFECYCLE_PLANS), None)

    def _earlier_failure(self, run: Run) -> Finding | None:
        """A backup that works doesn't make up for a deploy that didn't."""
        rollout = self._last_rollout(run)
        if not rollout or self._runs[rollout].text("status") != FATAL:
            return None
        failure = findings.plan_failed(self._assessment.origin, self._instance, rollout, self._runs[rollout])
        return replace(failure, message=f"plan {run.plan} is complete, but before it {failure.message}")

    def _assess_what_it_made(self, run: Run, entry: Obj) -> None:
        running, scheduled = not runs.has_ended(entry), runs.scheduled(self._instance)
        # A later step may yet put these right, so none of them ends a wait.
        with self._assessment.adjusting(_for_now if running else None):
            self._assess_children(run, expected=not running)
            if scheduled in (None, run):  # else they are rolling out for somebody's later run
                assess_workloads(self._assessment, self._instance, self._depth + 1, running_a_plan=running)

    def _assess_children(self, run: Run, *, expected: bool) -> None:
        """KUDO takes a child for healthy once it is idle, even after a fatal error."""
        assessment, instance = self._assessment, self._instance
        siblings = assessment.snapshot.list(INSTANCE, instance.namespace)
        named = children_named_by(instance, self.version, (self._last_rollout(run) or run).plan)
        owned = [sibling.name for sibling in siblings if instance.name in parents_of(sibling)]
        chain = (*self._above, instance.name)
        for name in dict.fromkeys([*named, *sorted(owned)]):
            if name in chain or any(
                component.object == Ref(INSTANCE.name, name, instance.namespace) for component in assessment.components
            ):
                continue
            if child := siblings.named(name):
                with assessment.adjusting(_as_childs):
                    Judge(assessment, child, above=chain).assess(runs.latest(child))
            elif expected and assessment.need(siblings, INSTANCE.name, instance.namespace):
                message = f"Instance {instance.name} depends on Instance {name}, which does not exist"
                fix = findings.rerun_command(assessment.origin, instance, (self._last_rollout(run) or run).plan)
                subject = Ref(INSTANCE.name, name, instance.namespace)
                missing = codes.CHILD_MISSING.at(subject, message, advice="Run the plan that makes it:", fix=fix)
                assessment.step(subject, assessment.found(missing), "does not exist", self._depth + 1)


def _for_now(finding: Finding) -> Finding:
    if finding.state in (State.READY, State.PROGRESSING):
        return finding
    return replace(finding, retried=True, state=State.STUCK if finding.state is State.FAILED else finding.state)


def _as_childs(finding: Finding) -> Finding:
    if finding.code != codes.PLAN_FAILED.code:
        return finding
    code, summary = codes.CHILD_FAILED.code, codes.CHILD_FAILED.summary
    return replace(finding, code=code, summary=summary, message=f"a dependency has failed: {finding.message}")
