"""How a HelmRelease, a Kustomization or an Application fares, by its own status and its source's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.gitops_kinds import APPLICATION, APPLICATION_SET, HELM_RELEASE, KUSTOMIZATION
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.gitops import codes
from kubectl_plugins.health.gitops.commands import resume, try_again
from kubectl_plugins.health.gitops.places import applied_revision
from kubectl_plugins.model.codes import Cause, as_warning
from kubectl_plugins.model.finding import Finding, Ref, SaidBy, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.gitops import Owner, chart_of, referred_to, source_of
from kubectl_plugins.support.masking import without_values
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_ON_ITS_WAY = ("Progressing", "ProgressingWithRetry", "DependencyNotReady", "SourceNotReady")
_TRY_AGAIN = "Once that is put right, have it try again:"


def findings_on(snapshot: Snapshot, owner: Owner, dependents: Sequence[Ref] = ()) -> list[Finding]:
    """The deepest cause first. With none, it has applied all that its source has."""
    if owner.kind == APPLICATION_SET:
        return []
    if owner.kind == APPLICATION:
        return list(_of_application(snapshot.origin, owner))
    source = source_of(snapshot, owner.object)
    sources = (source and source_of(snapshot, source.object), source, chart_of(snapshot, owner.object))
    of_source = next(filter(None, (_of_source(snapshot.origin, each, owner) for each in sources if each)), None)
    own = _of_flux(snapshot.origin, owner)
    if own and own.code == codes.OWNER_WAITS.code:
        own = None if of_source else next(_of_dependencies(snapshot, owner, dependents), own)
    ahead = _newer_revision(owner, source)
    findings = list(filter(None, [of_source, own]))
    if ahead and (own or owner.is_suspended):
        findings.append(as_warning(codes.GIT_IS_AHEAD.at(owner.ref, ahead)))
    elif ahead:
        findings.append(codes.OWNER_WAITS.at(owner.ref, ahead))
    return findings


def _of_dependencies(snapshot: Snapshot, owner: Owner, dependents: Sequence[Ref]) -> Iterator[Finding]:
    if owner.object.condition("Ready").get("reason") != "DependencyNotReady":
        return
    for reference in (entry for entry in owner.object.parts("spec.dependsOn") if entry.kind in ("", owner.kind.name)):
        other, path = referred_to(snapshot, owner.kind, reference, owner.object), (*dependents, owner.ref)
        if other.ref in path:
            yield _said(codes.OWNER_FAILING, owner, f"and {other.title} wait for each other", "", "Edit a dependsOn.")
        elif other.object:
            causes = (finding for finding in findings_on(snapshot, other, path) if finding.state is not State.READY)
            yield from (cause.behind(f"{owner.title} depends on {other.title}") for cause in causes)
        elif not other.gap:
            what = f"depends on {other.title}, which does not exist"
            yield _said(codes.OWNER_FAILING, owner, what, "", "Create that, or correct spec.dependsOn.")


def _said(
    cause: Cause, owner: Owner, what: str, evidence: str, advice: str = "", fix: ShellCommand = NO_COMMAND
) -> Finding:
    evidence = without_values(evidence, owner.object.part("spec.values"))
    return cause.at(
        owner.ref, f"{owner.title} {what}", evidence=evidence, advice=advice, fix=fix, facts=SaidBy(owner.tool)
    )


def _of_source(origin: Origin, source: Owner, user: Owner) -> Finding | None:
    if not source.object:
        absent = _said(codes.SOURCE_UNAVAILABLE, source, "does not exist", "", "Create it, or correct the reference.")
        return None if source.gap else absent
    if source.is_suspended:
        what = "is suspended, so it fetches nothing new"
        return as_warning(_said(codes.OWNER_SUSPENDED, source, what, "", "To resume it:", resume(origin, source)))
    ready = source.object.condition("FetchFailed", "True") or source.object.condition("Ready", "False")
    if not ready or ready.get("reason") == "Progressing":
        return None
    if source.kind.name == "HelmChart":
        holder = f"spec.chart.spec of {user.title}" if user.object.part("spec.chart") else "its spec"
        advice = f"Check the chart's name and version in {holder}."
        return _said(codes.SOURCE_UNAVAILABLE, source, "cannot get its chart", ready.text("message"), advice)
    advice = "Check its address and credentials. Then have it try again:"
    return _said(
        codes.SOURCE_UNAVAILABLE, source, "cannot be fetched", ready.text("message"), advice, try_again(origin, source)
    )


def _of_flux(origin: Origin, owner: Owner) -> Finding | None:
    item = owner.object
    ready, stalled = item.condition("Ready"), item.condition("Stalled", "True")
    is_current = item.number("status.observedGeneration") >= item.number("metadata.generation")
    is_current = is_current or ready.number("observedGeneration") >= item.number("metadata.generation")
    if owner.is_suspended:
        suspended = _said(
            codes.OWNER_SUSPENDED,
            owner,
            "is suspended, so it applies nothing",
            "",
            "To resume it:",
            resume(origin, owner),
        )
        return as_warning(suspended) if ready.get("status") == "True" else suspended
    if not (ready and is_current):
        return _said(codes.OWNER_WAITS, owner, "has not been looked at by Flux since its last change", "")
    if ready.get("status") == "True":
        return None
    # After a rollback, Ready only tells of that. The cause is with the release.
    failure = item.condition("Released", "False") or item.condition("TestSuccess", "False")
    is_of_the_release = (
        stalled or item.condition("Remediated") or ready.text("reason").startswith(("Install", "Upgrade"))
    )
    evidence = (failure if failure and is_of_the_release else ready).text("message")
    if stalled:
        what = "has run out of retries" if stalled.get("reason") == "RetriesExceeded" else "has given up"
        return _said(codes.OWNER_GAVE_UP, owner, what, evidence, _TRY_AGAIN, try_again(origin, owner))
    if ready.get("status") != "False" or ready.get("reason") in _ON_ITS_WAY:
        return _said(codes.OWNER_WAITS, owner, "is not done yet", evidence)
    return _said(
        codes.OWNER_FAILING,
        owner,
        f"has failed: {ready.text('reason')}",
        evidence,
        _TRY_AGAIN,
        try_again(origin, owner),
    )


def _newer_revision(owner: Owner, source: Owner | None) -> str:
    applied, wanted = applied_revision(owner.object), owner.object.text("status.lastAttemptedRevision")
    if owner.kind == KUSTOMIZATION and source:
        wanted = source.object.text("status.artifact.revision") or wanted
    if owner.kind == HELM_RELEASE:  # it adds an artifact's digest to one of the two
        applied, wanted = applied.partition("+")[0], wanted.partition("+")[0]
    return (
        f"Git is ahead: {owner.title} has applied {applied}, and not yet {wanted}"
        if applied and wanted not in ("", applied)
        else ""
    )


def _of_application(origin: Origin, owner: Owner) -> Iterator[Finding]:
    item, sync = owner.object, try_again(origin, owner)
    conditions = {condition.text("type"): condition.text("message") for condition in item.parts("status.conditions")}
    operation, is_synced = item.part("status.operationState"), item.text("status.sync.status") == "Synced"
    tried, in_git = _revisions(operation.part("syncResult")), _revisions(item.part("status.sync"))
    has_new_commit = bool(tried and in_git) and tried != in_git
    entries = [entry for entry in item.parts("status.resources") if entry.get("status") == "OutOfSync"]
    has_more_than_pruning = any(not entry.get("requiresPruning") for entry in entries)
    behind = listed((f"{entry.kind} {entry.text('name')}" for entry in entries), 3)
    has_failed = operation.get("phase") in ("Failed", "Error")
    unreadable = (
        conditions.get("ComparisonError") or conditions.get("InvalidSpecError") or conditions.get("UnknownError")
    )
    if unreadable:
        advice = "Check its repository, path and credentials. Argo CD keeps trying."
        yield _said(codes.SOURCE_UNAVAILABLE, owner, "cannot get its manifests", unreadable, advice)
    elif item.get("operation") or operation.get("phase") in ("Running", "Terminating"):
        yield _said(codes.OWNER_WAITS, owner, "is being synced", operation.text("message"))
    elif has_new_commit and has_more_than_pruning and owner.syncs_by_itself and "SyncError" not in conditions:
        yield _said(codes.OWNER_WAITS, owner, "is about to sync a new commit", "")
    elif has_failed and (_has_failed_hook(operation) if is_synced else not has_new_commit):
        advice = "An automatic sync never tries a failed commit again. Once that is put right, sync it:"
        yield _said(codes.OWNER_GAVE_UP, owner, "has failed to sync", operation.text("message"), advice, sync)
    elif "SyncError" in conditions:
        yield _said(codes.OWNER_FAILING, owner, "cannot sync", conditions["SyncError"], _TRY_AGAIN, sync)
    elif entries and not has_more_than_pruning:
        what = f"has applied all that Git has, and only pruning is outstanding: {behind}"
        advice = "Pruning deletes that. Once you know that nothing needs it, sync with pruning, or put it back in Git."
        yield as_warning(_said(codes.GIT_IS_AHEAD, owner, what, "", advice))
    elif item.text("status.sync.status") == "OutOfSync":
        what = f"is out of sync with Git: {behind}"
        finding = _said(codes.GIT_IS_AHEAD, owner, what, "", "To sync it:", sync)
        yield replace(finding, retried=owner.syncs_by_itself)
    elif not is_synced:
        yield _said(codes.OWNER_WAITS, owner, "has not been compared with Git yet", "")
    if shared := conditions.get("SharedResourceWarning"):
        yield _said(
            codes.SHARED_OBJECT, owner, "shares an object with another Application", shared, "Leave it to one of them."
        )


def _revisions(holder: Obj) -> list[str]:
    return list(filter(None, [holder.text("revision"), *holder.texts("revisions")]))


def _has_failed_hook(operation: Obj) -> bool:
    return any(
        entry.get("hookType") and entry.get("hookPhase") in ("Failed", "Error")
        for entry in operation.parts("syncResult.resources")
    )
