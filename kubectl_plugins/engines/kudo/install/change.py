"""What a KUDO install waits for: the very run that its write started."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.kudo import runs
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR_VERSION
from kubectl_plugins.engines.kudo.runs import Run
from kubectl_plugins.engines.kudo.status.findings import wait_command
from kubectl_plugins.engines.kudo.status.instance import Judge
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED, SUPERSEDED
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.quoting import ShellCommand


@dataclass(frozen=True, kw_only=True)
class InstanceChange(Change):
    """With no `run` it goes by the latest one. A run has no uid if the answer to our write was lost."""

    uid: str
    resource_version: str
    written_at: float
    version: str
    run: Run | None = None
    earlier: frozenset[str] = frozenset()  # the uids of the runs before ours

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now)
        instances = assessment.snapshot.list(INSTANCE, self.namespace)
        if assessment.need(instances, INSTANCE.name, self.namespace):
            instance = instances.named(self.name)
            run = self._own_run(instance)
            if instance.uid != self.uid or instance.deleting:
                assessment.found(self._deleted(instance))
            elif run and self._is_superseded(instance, run) and not (instance := self._as_it_ended(assessment, run)):
                assessment.found(self._superseded(assessment, run, instances.named(self.name)))
            else:
                judge = Judge(assessment, instance, since=self.written_at)
                judge.assess(run)
                return judge.report(self.version)
        return assessment.report(self.name, self.namespace, self.engine, target_version=self.version)

    def resume_command(self, origin: Origin) -> ShellCommand:
        return wait_command(origin, self.name, self.namespace)

    def _own_run(self, instance: Obj) -> Run | None:
        if not self.run or (not self.run.uid and not self.earlier):
            return runs.latest(instance)
        return self.run if self.run.uid else runs.first_new(instance, self.run.plan, self.earlier) or self.run

    def _as_it_ended(self, assessment: Assessment, run: Run) -> Obj:
        """An Instance keeps only each plan's last run, so a quick rerun can overwrite a result before we see it."""
        history = assessment.snapshot.read(Query(INSTANCE, self.namespace, self.name, since=self.resource_version))
        return next((then for then in history if runs.has_ended(runs.last_runs(then).get(run, Obj()))), Obj())

    def _deleted(self, instance: Obj) -> Finding:
        fate = "is being deleted" if instance.uid == self.uid else "was deleted"
        message = f"Instance {self.name} {fate}" + (", and made anew" if instance and instance.uid != self.uid else "")
        advice = "Find out who deleted it before you install it again."
        return DELETED.at(Ref(INSTANCE.name, self.name, self.namespace), message, advice=advice)

    def _superseded(self, assessment: Assessment, run: Run, instance: Obj) -> Finding:
        other = runs.latest(instance) or run
        message = f"another write started plan {other.plan} before this one's run of {run.plan} had a result"
        advice = "That write may have changed the same parameters. To follow its run:"
        return SUPERSEDED.at(instance, message, advice=advice, fix=self.resume_command(assessment.origin))

    def _is_superseded(self, instance: Obj, run: Run) -> bool:
        """Whether a later run has shown up, while ours has no result."""
        if not run.uid or runs.has_ended(runs.last_runs(instance).get(run, Obj())) or runs.scheduled(instance) == run:
            return False
        return bool(self.run and runs.known_uids(instance) - self.earlier - {run.uid})


@dataclass(frozen=True, kw_only=True)
class VersionChange(Change):
    """With --skip-instance there is no plan to wait for."""

    version: str

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now)
        found = assessment.snapshot.list(OPERATOR_VERSION, self.namespace, name=self.name)
        subject = Ref(OPERATOR_VERSION.name, self.name, self.namespace)
        if found.absent:
            assessment.found(DELETED.at(subject, f"OperatorVersion {self.name} was deleted"))
        elif assessment.need(found, subject.kind, self.namespace):
            assessment.step(subject, State.READY, "stored")
        return assessment.report(self.name, self.namespace, self.engine, target_version=self.version)
