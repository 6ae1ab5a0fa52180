"""The verdict on a release. Pure."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.crds import fields_lacking
from kubectl_plugins.cluster.helm_records import number_of
from kubectl_plugins.cluster.kinds import CRD, JOB, SECRET, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import (
    KEEPS_HISTORY,
    NAME,
    RELEASE,
    ROLLBACK_RESETS,
    deployed_number,
    newest,
    revisions,
    storage_of,
)
from kubectl_plugins.engines.helm.permissions import removed_permissions
from kubectl_plugins.engines.helm.record import ReadRelease, read_record
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.codes import NO_DEPLOYMENTS
from kubectl_plugins.health.operators.discovered import parts_of
from kubectl_plugins.health.operators.jobs import job_fault
from kubectl_plugins.health.operators.operator import assess_operator
from kubectl_plugins.model.codes import BEING_DELETED
from kubectl_plugins.model.finding import Finding, Ref, Severity, State, worst
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.marks import release_of, version_of
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand
from kubectl_plugins.support.versions import is_same

_SECONDS_PENDING = 600.0  # twice Helm's own timeout, since only age tells a dead client from a slow one
_ADD_FORCE = "A CRD also has fields that the chart lacks. If it is therefore left alone, add --force."
_DEFINITIONS = (CRD.name, "ClusterRole", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
_KINDS = {kind.name: kind for kind in WORKLOADS}


def judge_release(snapshot: Snapshot, found: Discovered, now: float, options: StatusOptions) -> Report:
    assessment = Assessment(snapshot, now, options.detail)
    storage = storage_of(assessment.snapshot, found)
    stored = revisions(assessment.snapshot, storage)
    revision, record = newest(stored, found.name), Obj()
    assessment.check(stored, SECRET, storage)
    if stored.gap is Gap.NOT_IN_DUMP or (revision and options.detail > Detail.BRIEF):
        answer = read_record(assessment.snapshot, storage, found.name, revision)
        assessment.check(answer, ReadRelease.kind, storage)
        record = answer.first
    release = _Release(assessment, found, revision, record)
    is_installed = release.assess()
    if options.detail > Detail.BRIEF:
        found = release.with_all_workloads(is_installed)
    own = {item.name: "it is in the release" for item in record.parts("objects") if item.kind == CRD.name}
    own |= {crd.name: "it is in the chart's crds/" for crd in record.parts("crds")}
    removed = None
    if is_installed:
        assessment.found(release.outdated_crds())
        removed = removed_permissions(assessment, found, record, release.reapply_command)
        removed = removed and release.if_harmless(removed, release.number)
    parts = parts_of(
        assessment,
        found,
        own,
        restore_rbac=removed.fix if removed else NO_COMMAND,
        owns=lambda item: release_of(item) == (found.namespace, found.name),
        is_installed=is_installed,
    )
    assess_operator(assessment, parts, 1)
    assessment.found(None if parts.lost_access else removed)
    is_an_operator = own and any(item.kind not in _DEFINITIONS for item in record.parts("objects"))
    if is_an_operator and is_installed and not (found.workloads or assessment.has_cause):
        assessment.found(NO_DEPLOYMENTS.at(release.subject, f"release {found.name} has no workload"))
    version = record.text("chart.version") or _labelled_version(found)
    if options.version and not is_same(version, options.version):
        assessment.step(
            Ref("Version", options.version), State.PROGRESSING, f"{version or 'an unknown one'} is installed"
        )
    return assessment.report(
        found.name,
        found.namespace,
        NAME,
        version=version or None,
        target_version=options.version or version or None,
        app_version=record.text("chart.appVersion") or next(filter(None, map(version_of, found.workloads)), None),
    )


def _labelled_version(found: Discovered) -> str:
    labels = (workload.labels.get("helm.sh/chart") or workload.labels.get("chart", "") for workload in found.workloads)
    versions = (re.search(r"-(v?\d+\.\d+\.\d+.*)", label) for label in labels)
    return next((version[1].replace("_", "+") for version in versions if version), "")


class _Release(NamedTuple):
    assessment: Assessment
    found: Discovered
    revision: Obj  # its Secret's metadata
    record: Obj

    @property
    def subject(self) -> Ref:
        return Ref(RELEASE.name, self.found.name, self.found.namespace)

    @property
    def number(self) -> int:
        return number_of(self.revision) or self.record.number("revision")

    @property
    def reapply_command(self) -> ShellCommand:
        return self._rollback(self.number)

    def assess(self) -> bool:
        """Adds it as a step, and says whether Helm is done with it."""
        assessment, status = self.assessment, self.revision.labels.get("status") or self.record.text("status")
        if not status:
            assessment.step(self.subject, State.UNKNOWN, "no record of it can be seen", counts=False)
            return True
        state = State.READY if status == "deployed" else worst(State.PROGRESSING, assessment.found(self._fault(status)))
        assessment.step(self.subject, state, f"revision {self.number} is {status}")
        return state is State.READY

    def _fault(self, status: str) -> Finding | None:
        name, evidence = self.found.name, self.record.text("description")
        if status.startswith("uninstall"):
            return BEING_DELETED.at(self.subject, f"release {name} is {status}")
        if status.startswith("pending"):
            return pending_release(self.assessment.aside, self.revision, self.assessment.now)
        advice = "Remove the cause, and install or upgrade it again."
        deployed = deployed_number(revisions(self.assessment.snapshot, self._storage), name)
        if fix := self._rollback(deployed) if deployed else NO_COMMAND:
            advice = f"{advice} Or go back to revision {deployed}, the last that was deployed, {ROLLBACK_RESETS}:"
        message, cause = f"revision {self.number} of release {name} is {status}", codes.RELEASE_FAILED
        for hook in self.record.parts("failedHooks")[:1]:
            message, cause = f"hook {hook.kind} {hook.text('name')} of release {name} failed", codes.HOOK_FAILED
            if why := self._why_it_failed(hook):
                message, evidence = f"{message}: {why.message}", why.evidence
        return self.if_harmless(cause.at(self.subject, message, evidence=evidence, advice=advice, fix=fix), deployed)

    def if_harmless(self, finding: Finding, revision: int) -> Finding:
        return _if_harmless(self.assessment.aside, finding, self.subject, self._storage, revision)

    @property
    def _storage(self) -> str:
        return self.revision.namespace or self.found.namespace

    def _why_it_failed(self, hook: Obj) -> Finding | None:
        snapshot, namespace = self.assessment.snapshot, self.found.namespace
        job = snapshot.list(JOB, namespace, name=hook.text("name")).first if hook.kind == JOB.name else Obj()
        return job_fault(self.assessment, job) if job else None

    def with_all_workloads(self, is_installed: bool) -> Discovered:
        """Its record knows those of other namespaces, and those that someone has deleted."""
        assessment, found, more = self.assessment, self.found, []
        known = {Ref.to(workload) for workload in found.workloads}
        for item in self.record.parts("objects"):
            subject = Ref(item.kind, item.name, item.namespace or found.namespace)
            if item.kind not in _KINDS or not item.text("apiVersion").startswith("apps/") or subject in known:
                continue
            listing = assessment.snapshot.list(_KINDS[item.kind], subject.namespace)
            if live := listing.named(item.name):
                more.append(live)
            elif assessment.check(listing, _KINDS[item.kind], subject.namespace) and is_installed:
                finding = codes.OBJECT_MISSING.at(
                    subject,
                    f"{item.kind} {item.name} of release {found.name} is gone",
                    advice=f"Have Helm apply this revision again, {ROLLBACK_RESETS}:",
                    fix=self.reapply_command,
                )
                assessment.step(subject, assessment.found(self.if_harmless(finding, self.number)), "absent", 1)
        if not found.controllers:  # then any may be one, and none may be idle
            return replace(found, controllers=[*found.companions, *more], companions=())
        return replace(found, companions=[*found.companions, *more])

    def outdated_crds(self) -> Finding | None:
        behind, advice = {}, "The server drops the fields that a CRD lacks. Bring them up to date:"
        for crd in self.record.parts("crds"):
            live = self.assessment.snapshot.list(CRD, name=crd.name)
            if live.seen and (lacking := sorted(fields_lacking(live.first, crd))):
                behind[crd.name] = f"{crd.name} lacks {listed(lacking, 3)}" if live else f"{crd.name} is absent"
                if fields_lacking(crd, live.first):
                    advice = f"{_ADD_FORCE} Bring them up to date:"
        if not behind:
            return None
        words = ("op-install", self.found.name, "--engine", NAME, "--wait")
        return codes.CRD_OUTDATED.at(
            Ref(CRD.name, next(iter(behind))),
            f"CRD {listed(behind, 3)} is older than the chart's crds/, which helm upgrade never applies",
            evidence="\n".join(behind.values()),
            advice=advice,
            fix=self.assessment.origin.plugin(*words, namespace=self.found.namespace),
        )

    def _rollback(self, revision: int) -> ShellCommand:
        """Helm 4 applies server-side, and refuses to take back a field that someone has edited."""
        flags = ["--force-conflicts"] if self.record.get("isServerSide") else []
        words = ("rollback", self.found.name, str(revision), KEEPS_HISTORY, *flags)
        return self.assessment.origin.helm(*words, namespace=self.found.namespace)


def pending_release(snapshot: Snapshot, revision: Obj, now: float) -> Finding:
    name, status, number = revision.labels.get("name", ""), revision.labels.get("status"), number_of(revision)
    goal = deployed_number(revisions(snapshot, revision.namespace), name) or max(number - 1, 1)
    age = now - (revision.time("metadata.creationTimestamp") or now)
    finding = codes.RELEASE_PENDING.at(
        Ref(RELEASE.name, name, revision.namespace),
        f"release {name} has been {status} since {revision.text('metadata.creationTimestamp')}",
        advice='Helm refuses upgrades meanwhile, with "another operation is in progress". If that client is gone:',
        fix=snapshot.origin.helm("rollback", name, str(goal), KEEPS_HISTORY, namespace=revision.namespace),
    )
    finding = _if_harmless(snapshot, finding, finding.object, revision.namespace, goal)
    return finding if age >= _SECONDS_PENDING else replace(finding, state=State.PROGRESSING, severity=Severity.INFO)


def _if_harmless(snapshot: Snapshot, finding: Finding, release: Ref, storage: str, revision: int) -> Finding:
    if not finding.fix.runs("helm", "rollback"):
        return finding
    from kubectl_plugins.engines.helm.rollback import unless_rollback_loses_data

    return unless_rollback_loses_data(snapshot, finding, release, storage, revision)
