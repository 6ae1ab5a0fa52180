"""op-install -f, from the files to a report for each operator."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kubectl_plugins.actions.apply.releases import WantedRelease, split_releases
from kubectl_plugins.actions.apply.resources import AppliedResources
from kubectl_plugins.actions.install.action import apply_install, diff
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import JOB, NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.helm.api import NAME as HELM
from kubectl_plugins.engines.manifests.api import NAME
from kubectl_plugins.engines.manifests.applying.change import AppliedManifests
from kubectl_plugins.engines.manifests.applying.checks import Input
from kubectl_plugins.engines.manifests.applying.diff import diff_before_applying, diff_input
from kubectl_plugins.engines.manifests.applying.plan import plan_manifests
from kubectl_plugins.engines.manifests.applying.replaced import keep_replaced
from kubectl_plugins.engines.manifests.reading import read_manifests
from kubectl_plugins.model.codes import NOT_APPLIED, NOT_CHECKED_YET, as_warning
from kubectl_plugins.model.consent import Consent, Finalizers
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Ref, State, worst
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.report import Report, members_in
from kubectl_plugins.model.summary import causes_of
from kubectl_plugins.support.signals import INTERRUPTED

Path = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class ApplyRequest:
    paths: Sequence[Path] = ()
    kustomize: Sequence[Path] = ()
    namespace: str | None = None  # if the user named one
    create_namespace: bool = False
    reset_values: bool = False  # for the Helm releases among them
    reuse_values: bool = False


@dataclass(frozen=True, kw_only=True)
class ApplyResult(AppliedManifests):
    """`reports` has one for each operator, as of when the apply returned. `warnings` are about no operator."""

    members: Sequence[Outcome] = field(default=(), repr=False)
    resources: Outcome | None = field(default=None, repr=False)  # if they were waited for
    interrupted: bool = False

    @property
    def reports(self) -> list[Report]:
        return [member.report for member in self.members]

    @property
    def exit_code(self) -> int:
        if self.interrupted or any(member.interrupted for member in self.members):
            return INTERRUPTED
        if self.resources and self.resources.exit_code:
            return self.resources.exit_code
        states = (member.report.state for member in self.members if not member.under_way)
        return worst(*states, *(warning.state for warning in self.warnings)).exit_code


def apply(
    cluster: Cluster,
    *paths: Path,
    kustomize: Sequence[Path] = (),
    namespace: str | None = None,
    create_namespace: bool = False,
    wait: bool = False,
    dry_run: DryRun | bool = False,
    timeout: float = 300.0,
    wait_for_resources: bool | None = None,
    reset_values: bool = False,
    reuse_values: bool = False,
    force: bool = False,
    delete_volumes: bool = False,
    finalizers: Finalizers | None = None,
    accept_data_loss: bool = False,
    backup: Path | None = None,
) -> ApplyResult:
    """Applies files and folders of manifests. It returns once nothing is left to write or approve.

    With `wait`, it returns once every operator has its final verdict, and with `wait_for_resources` once each
    custom resource and Job has too. False there ends the wait at the operators, even after an upgrade.
    A check that fails raises Refused.
    """
    sources = ApplyRequest(
        paths=paths,
        kustomize=kustomize,
        namespace=namespace,
        create_namespace=create_namespace,
        reset_values=reset_values,
        reuse_values=reuse_values,
    )
    consent = Consent(
        force=force, delete_volumes=delete_volumes, finalizers=finalizers, accept_data_loss=accept_data_loss
    )
    with Executor(
        cluster,
        dry_run=dry_run,
        timeout=Timeout(timeout),
        backup=backup,
        consent=consent,
        follows_resources=wait_for_resources is not False,
    ) as executor:
        return apply_manifests(executor, sources, WaitPolicy, wait=wait, wait_for_resources=bool(wait_for_resources))


def apply_manifests(
    executor: Executor,
    sources: ApplyRequest,
    policy: Callable[[], WaitPolicy],
    *,
    wait: bool,
    wait_for_resources: bool = False,
) -> ApplyResult:
    """Releases come first, each once the one before it works."""
    releases, manifests = _read(sources, force=executor.consent.force)
    outcomes, replaced = list[Outcome](), set[Ref]()
    for release in releases:
        change = apply_install(executor, release.chart, release.namespace, HELM, release.options)
        replaced |= change.replaced
        if not change.dry_run:
            is_needed = release is not releases[-1] or any(not each.is_a(NAMESPACE) for each in manifests)
            outcomes.append(executor.wait(change, policy(), to_the_end=wait or wait_for_resources or is_needed))
            if outcomes[-1].exit_code:
                manifests = []
                break
    applied = _apply_objects(executor, sources, manifests, policy, wait=wait, wait_for_resources=wait_for_resources)
    if outcomes and outcomes[-1].exit_code:
        message = f"what comes after release {outcomes[-1].report.name} was not applied, because that isn't ready"
        applied = replace(applied, warnings=(as_warning(NOT_APPLIED.at(Ref("Manifest", ""), message)),))
    return replace(applied, members=[*outcomes, *applied.members], replaced=applied.replaced | replaced)


def _write(executor: Executor, sources: ApplyRequest, manifests: Sequence[Manifest]) -> AppliedManifests:
    checked: list[Input] = []

    def plan() -> ChangePlan:
        checked.append(checked_input(executor.cluster, sources, manifests, may_write=executor.dry_run != "client"))
        return plan_apply(executor, checked[-1])

    with executor.reporting_refusals(NAME, "", ""):
        rollout = executor.make_change(plan)
    assert isinstance(rollout, AppliedManifests)
    # After a conflict, an earlier plan has made some of the writes.
    first = {
        (entry.type, Ref.to(entry.object)): entry
        for each in reversed(checked)
        for entry in each.entries
        if entry.is_replaced
    }
    entries = [first.get((entry.type, Ref.to(entry.object)), entry) for entry in rollout.checked.entries]
    upgraded = [
        Ref("Operator", change.name, change.namespace)
        for change in rollout.workloads
        if any(entry.is_operator and entry.live and entry.object.namespace == change.namespace for entry in entries)
    ]
    return replace(rollout, replaced=keep_replaced(executor.cluster, entries, () if rollout.dry_run else upgraded))


def _apply_objects(
    executor: Executor,
    sources: ApplyRequest,
    manifests: Sequence[Manifest],
    policy: Callable[[], WaitPolicy],
    *,
    wait: bool,
    wait_for_resources: bool,
) -> ApplyResult:
    applied = ApplyResult(**vars(_write(executor, sources, manifests)))
    if applied.dry_run:
        return applied
    applied = replace(applied, warnings=tuple(item for item in applied.warnings if item.code != NOT_CHECKED_YET.code))
    applied = _with_outcome(executor, applied, executor.wait(applied, policy(), to_the_end=wait or wait_for_resources))
    is_working = (
        worst(*(item.state for item in applied.reports), *(item.state for item in applied.warnings)) is State.READY
    )
    if wait_for_resources and is_working and not applied.interrupted:
        resources = executor.wait(_resources_of(applied), policy())
        return replace(applied, resources=resources, warnings=(*applied.warnings, *resources.report.findings))
    if executor.timeout.is_over or applied.interrupted:
        return applied
    failing = gather(executor.cluster, partial(_resources_of(applied).failing, now=executor.cluster.now()))
    return replace(applied, warnings=(*applied.warnings, *failing))


def plan_apply(executor: Executor, checked: Input) -> ChangePlan:
    cluster = executor.cluster
    warnings = gather(cluster, partial(checked.check_owners, force=executor.consent.force))
    warnings += [*checked.findings, *gather(cluster, lambda snapshot: diff_before_applying(snapshot, checked)).check()]
    return replace(plan_manifests(cluster, checked), warnings=warnings)


def _with_outcome(executor: Executor, applied: ApplyResult, outcome: Outcome) -> ApplyResult:
    report, members = applied.conclude(outcome.report), []
    for change, member in zip(applied.changes, members_in(report), strict=False):
        # An approval has a note. A workload's operator is all that was written beside it.
        writes = (write for write in executor.writes if write.note or change in applied.workloads)
        changed = bool(member.changed) or any(write.result.namespace == member.namespace for write in writes)
        is_under_way = (
            outcome.under_way and change is not None and replace(change, changed=changed).is_under_way(member)
        )
        members.append(Outcome(replace(member, changed=changed), is_under_way))
    theirs = causes_of(members_in(report))
    own = (finding for finding in (*applied.warnings, *report.findings) if finding not in theirs)
    return executor.stamp(
        replace(applied, members=members, warnings=tuple(dict.fromkeys(own)), interrupted=outcome.interrupted)
    )


def _resources_of(applied: ApplyResult) -> AppliedResources:
    entries = (entry for entry in applied.checked.entries if entry.is_custom or entry.manifest.is_a(JOB))
    return AppliedResources(
        written=[(entry.kind, entry.written.after) for entry in entries if entry.kind and entry.written]
    )


def diff_manifests(cluster: Cluster, sources: ApplyRequest) -> list[Diff]:
    from kubectl_plugins.actions.runtime.reactions import reactions_to
    from kubectl_plugins.safety.gate import with_losses

    cluster = cluster.for_looking()
    releases, manifests = _read(sources, force=False)
    of_releases = [
        diff(cluster, each.chart, namespace=each.namespace, engine=HELM, **each.options) for each in releases
    ]
    checked = checked_input(cluster, sources, manifests, may_write=False)
    own, *others = gather(cluster, lambda snapshot: diff_input(snapshot, checked))
    plan = plan_manifests(cluster, checked)
    by_flux, at_risk = reactions_to(cluster, plan.own_effects)
    diffs = [replace(own, plan=replace(plan, effects=at_risk)), *others, *by_flux]
    return [*of_releases, *(gather(cluster, partial(with_losses, diff=each)) for each in diffs if manifests)]


def _read(sources: ApplyRequest, *, force: bool) -> tuple[list[WantedRelease], list[Manifest]]:
    manifests = read_manifests(
        [os.fspath(path) for path in sources.paths], [os.fspath(path) for path in sources.kustomize]
    )
    flags = {name: getattr(sources, name) for name in ("create_namespace", "reset_values", "reuse_values")}
    return split_releases(manifests, sources.namespace, force=force, **flags)


def checked_input(cluster: Cluster, sources: ApplyRequest, given: Sequence[Manifest], *, may_write: bool) -> Input:
    manifests = list(given)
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
