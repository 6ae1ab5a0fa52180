"""What a Helm install writes, and then waits for."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.helm_records import number_of
from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.api.verdict import verdict_on
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import KEEP, NAME, RELEASE, RUN, newest, release_object, revisions
from kubectl_plugins.engines.helm.engine import ENGINE
from kubectl_plugins.engines.helm.program import HelmFailed
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED, SUPERSEDED, Refused
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.effects import Creation, Deletion, Effect
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import Edit, Plan, PlannedWrite
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.support.quoting import ShellCommand


@dataclass(frozen=True)
class Upgrade(PlannedWrite):
    """A new revision. One that fails after recording a revision is for the judge to explain."""

    release: Ref
    previous: int
    note: str
    run: Callable[[Cluster], int] | None  # it gives the revision. None if the release is as asked already
    changes: Sequence[Effect] = field(default=(), compare=False)

    @property
    def effects(self) -> Sequence[Effect]:
        return [Creation(RELEASE, release_object(self.release)), *self.changes]

    def sparing(self, uids: Collection[str]) -> Plan:
        """Helm leaves an object that the chart has dropped, if that is marked to be kept."""
        kept = [
            gone for gone in self.changes if isinstance(gone, Deletion) and gone.to_keep and gone.object.uid in uids
        ]
        mark = {"metadata": {"annotations": {KEEP: "keep"}}}
        edits = (Edit(gone.kind, gone.object, lambda _: mark, "have Helm keep it") for gone in kept)
        return Plan(steps=[*edits, replace(self, changes=[effect for effect in self.changes if effect not in kept])])

    def apply(self, writer: Writer) -> Obj:
        release = Obj(release_object(self.release), revision=self.previous)
        writer.require_permit(RELEASE, release)
        if not self.run:
            return release
        number = self.run(writer.cluster) if writer.dry_run == "none" else self.previous + 1
        verb = "configured" if self.previous else "created"
        return writer.record(verb, RELEASE, Obj(release, revision=number), self.note)


def run_upgrade(release: Ref, previous: int, run: Callable[[str], object], cluster: Cluster) -> int:
    """`run` takes a flag to add."""
    label, failure = f"{RUN}={secrets.token_hex(8)}", None
    try:
        run(f"--labels={label}")
    except HelmFailed as error:
        failure = error
    ours = cluster.fetch(Query(SECRET, release.namespace, labels=Selector.parse(label), metadata_only=True))
    if failure and not ours:
        raise Refused(helm_refuses(release, failure))
    # A later upgrade by helm alone inherits the label.
    return min(map(number_of, ours), default=previous + 1)


def helm_refuses(subject: Ref, error: HelmFailed) -> Finding:
    return codes.HELM_REFUSES.at(
        subject,
        f"helm refuses release {subject.name}",
        evidence=error.message,
        facts=codes.HelmError(could_not_look=error.could_not_look),
    )


@dataclass(frozen=True, kw_only=True)
class ReleasePlan(Installation):
    main: Upgrade
    diff: Diff

    def change(self, written: Obj) -> Change:
        name, namespace, revision = written.name, written.namespace, written["revision"]
        replaced = [Ref("Operator", name, namespace)] if 0 < self.main.previous < revision else []
        return ReleaseChange(
            name=name, namespace=namespace, engine=NAME, revision=revision, replaced=frozenset(replaced)
        )


@dataclass(frozen=True, kw_only=True)
class ReleaseChange(Change):
    revision: int

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment, subject = Assessment(snapshot, now), Ref(RELEASE.name, self.name, self.namespace)
        stored = revisions(assessment.snapshot, self.namespace)
        number = number_of(newest(stored, self.name))
        found = discover_operators(snapshot, self.namespace).release(self.name, self.namespace)
        if not assessment.need(stored, SECRET.name, self.namespace):
            pass
        elif not number:
            assessment.found(DELETED.at(subject, f"release {self.name} was uninstalled while we waited"))
        elif number > self.revision:
            message = f"someone made revision {number} of release {self.name}, after our {self.revision}"
            assessment.found(
                SUPERSEDED.at(subject, message, advice="To follow that:", fix=self.resume_command(assessment.origin))
            )
        elif number < self.revision:
            assessment.step(subject, State.PROGRESSING, f"waiting for revision {self.revision} to show")
        else:
            return verdict_on(
                snapshot, ENGINE, found or Discovered(self.name, self.namespace, is_release=True), now, StatusOptions()
            )
        return assessment.report(self.name, self.namespace, self.engine)

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin("op-install", self.name, "--engine", NAME, "--wait", namespace=self.namespace)
