"""op-install -f, from the files to a report for each operator."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from kubectl_plugins.actions.apply.checks import Input
from kubectl_plugins.actions.apply.diff import diff_before_applying, diff_input
from kubectl_plugins.actions.apply.resources import AppliedResources
from kubectl_plugins.actions.apply.rollout import Member, Rollout
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.search import summary_of
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE
from kubectl_plugins.cluster.kinds import JOB, NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.manifests.reading import read_manifests
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import NOT_CHECKED_YET, Refused
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.plan import Plan, Safeguard
from kubectl_plugins.model.report import Report, State, worst

Path = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Sources:
    paths: Sequence[Path] = ()
    kustomize: Sequence[Path] = ()
    namespace: str | None = None  # if the user named one
    create_namespace: bool = False
    force: bool = False  # although Flux or Argo CD would undo it


@dataclass(frozen=True, kw_only=True)
class Applied(Change):
    """`reports` has one for each operator, as of when the apply returned. `warnings` are about no operator."""

    members: Sequence[Member] = field(default=(), repr=False)
    resources: Outcome | None = field(default=None, repr=False)  # if they were waited for

    @property
    def reports(self) -> list[Report]:
        return [member.report for member in self.members]

    @property
    def exit_code(self) -> int:
        if self.resources and self.resources.exit_code:
            return self.resources.exit_code
        states = (member.report.state for member in self.members if not member.outcome.under_way)
        return worst(*states, *(warning.state for warning in self.warnings)).exit_code

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        reports = [member.change.report(snapshot, now) if member.change else member.report for member in self.members]
        return summary_of(snapshot.origin.context, reports, self.warnings)


def apply(
    cluster: Cluster,
    *paths: Path,
    kustomize: Sequence[Path] = (),
    namespace: str | None = None,
    create_namespace: bool = False,
    wait: bool = False,
    dry_run: DryRun | bool = False,
    timeout: float = 300.0,
    wait_for_resources: bool = False,
    force: bool = False,
) -> Applied:
    """Applies files and folders of manifests. It returns once nothing is left to write or approve.

    With `wait`, it returns once every operator has its final verdict, and with `wait_for_resources` once each
    custom resource and Job has too. A check that fails raises Refused.
    """
    sources = Sources(
        paths=paths, kustomize=kustomize, namespace=namespace, create_namespace=create_namespace, force=force
    )
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout)) as executor:
        return apply_manifests(executor, sources, WaitPolicy, wait=wait, wait_for_resources=wait_for_resources)


def apply_manifests(
    executor: Executor,
    sources: Sources,
    policy: Callable[[], WaitPolicy],
    *,
    wait: bool,
    wait_for_resources: bool = False,
) -> Applied:
    cluster = executor.cluster
    try:
        checked = _read(cluster, sources, may_write=executor.dry_run != "client")
        crds = gather(cluster, lambda snapshot: diff_before_applying(snapshot, checked))
        managed = gather(cluster, partial(checked.check_owners, force=sources.force))
        findings = [*managed, *checked.findings, *executor.run([Safeguard(crds)]).warnings]
        rollout = Rollout(executor, checked, policy, to_the_end=wait or wait_for_resources)
        executor.observer.planned(Plan(steps=rollout.steps, warnings=findings))
        members: Sequence[Member] = ()
        resources = None
        if executor.is_dry_run:
            executor.run(rollout.steps)
        else:
            with executor.observer.progress(executor.timeout) as show:
                rollout.run(lambda: show(summary_of(cluster.context, [member.report for member in rollout.operators])))
            findings = [*(finding for finding in findings if finding.code != NOT_CHECKED_YET.code), *rollout.findings]
            members = rollout.operators
            is_working = not rollout.findings and all(member.report.state is State.READY for member in members)
            if wait_for_resources and is_working:
                resources = executor.wait(_resources_of(executor, rollout), policy())
                findings += resources.report.findings
            elif not executor.timeout.is_over:
                findings += gather(cluster, partial(_resources_of(executor, rollout).failing, now=cluster.now()))
    except Refused as refusal:
        refusal.report = Report(
            cluster.context, "manifests", "", "", State.REFUSED, findings=refusal.findings, changed=executor.changed
        )
        raise
    return executor.stamp(
        Applied(
            name="manifests", namespace="", engine="", members=members, resources=resources, warnings=tuple(findings)
        )
    )


def _resources_of(executor: Executor, rollout: Rollout) -> AppliedResources:
    applied = [(entry, item) for entry, item in rollout.applied if entry.is_custom or entry.manifest.is_a(JOB)]
    kinds = gather(executor.cluster, lambda seen: [entry.kind or served_kind(seen, item) for entry, item in applied])
    return AppliedResources(written=[(kind, item) for kind, (_, item) in zip(kinds, applied, strict=True) if kind])


def diff_manifests(cluster: Cluster, sources: Sources) -> list[Diff]:
    checked = _read(cluster, sources, may_write=False)
    diffs = gather(cluster, lambda snapshot: diff_input(snapshot, checked))
    releases = [entry.object for entry in checked.entries if entry.manifest.is_a(HELM_RELEASE) and entry.is_changed]
    if releases:
        from kubectl_plugins.engines.helm.install.flux import diff_helm_release

        diffs += (diff_helm_release(cluster, release, checked.manifests) for release in releases)
    return diffs


def _read(cluster: Cluster, sources: Sources, *, may_write: bool) -> Input:
    paths = [os.fspath(path) for path in sources.paths]
    kustomizations = [os.fspath(folder) for folder in sources.kustomize]
    manifests = read_manifests(paths, kustomizations)
    if sources.create_namespace:
        names = {manifest.object.namespace or sources.namespace or cluster.namespace for manifest in manifests}
        names -= {manifest.object.name for manifest in manifests if manifest.is_a(NAMESPACE)}
        absent = gather(
            cluster,
            lambda seen: [name for name in sorted(names) if seen.list(NAMESPACE, name=name, metadata_only=True).absent],
        )
        manifests += (
            Manifest(Obj(apiVersion="v1", kind=NAMESPACE.name, metadata={"name": name}), "--create-namespace")
            for name in absent
        )
    return Input(cluster, manifests, sources.namespace, may_write=may_write)
