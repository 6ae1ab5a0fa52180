"""A Cause is a kind of finding: its stable code, and what it means for the verdict."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.model.finding import Facts, Finding, Named, Ref, Severity, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.masking import masked
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_LONGEST_EVIDENCE = 2000


class Cause(NamedTuple):
    """Declare each at the top level of a module, where the test of docs/reference/findings.md finds it."""

    code: str
    summary: str
    state: State = State.STUCK
    severity: Severity = Severity.ERROR
    retried: bool = False  # the cluster keeps trying, so only the timeout ends a wait

    def at(
        self,
        subject: Named,
        message: str,
        *,
        evidence: str = "",
        advice: str = "",
        fix: ShellCommand = NO_COMMAND,
        facts: Facts | None = None,
    ) -> Finding:
        evidence = masked(evidence.strip())  # before it is cut, which may take what marks a credential
        if len(evidence) > _LONGEST_EVIDENCE:
            evidence = evidence[:_LONGEST_EVIDENCE] + "…"
        meaning = (self.retried, self.summary, self.state)
        return Finding(self.code, self.severity, Ref.to(subject), message, evidence, advice, fix, *meaning, facts)


def warning(code: str, summary: str) -> Cause:
    return Cause(code, summary, State.READY, Severity.WARNING)


def info(code: str, summary: str) -> Cause:
    return Cause(code, summary, State.READY, Severity.INFO)


def as_warning(finding: Finding) -> Finding:
    """The same finding, where it doesn't stand in the operator's way."""
    return replace(finding, state=State.READY, severity=Severity.WARNING)


class Refused(Error):
    """A check failed before anything was written. `findings` says why; after `install`, so does `report`."""

    def __init__(self, finding: Finding, *others: Finding) -> None:
        super().__init__(finding.message, fix=f"{finding.advice} {finding.fix}".strip())
        self.findings = tuple(
            replace(reason, state=State.REFUSED, severity=Severity.ERROR, retried=False)
            for reason in (finding, *others)
        )
        self.report: Report | None = None


ENGINE_NOT_FOUND = Cause("EngineNotFound", "no engine", State.REFUSED)
CATALOG_NOT_FOUND = Cause("CatalogNotFound", "no such catalog")
PACKAGE_NOT_FOUND = Cause("PackageNotFound", "no such package")
CHANNEL_NOT_FOUND = Cause("ChannelNotFound", "no such channel")
VERSION_NOT_FOUND = Cause("VersionNotFound", "no such version")
NAMESPACE_NOT_FOUND = Cause("NamespaceNotFound", "no such namespace", State.REFUSED)
DOWNGRADE = Cause("DowngradeRefused", "downgrade", State.REFUSED)
CANNOT_CHECK = Cause("CannotCheck", "cannot be checked", State.REFUSED)
NAME_TAKEN = Cause("NameTaken", "name is taken", State.REFUSED)
WRITE_DENIED = Cause("WriteDenied", "the server refuses it", State.REFUSED)
SUPERSEDED = Cause("Superseded", "changed by someone else", State.FAILED)
DELETED = Cause("Deleted", "deleted", State.FAILED)
BEING_DELETED = Cause("BeingDeleted", "being deleted", State.PROGRESSING, Severity.WARNING)
MANAGED_ELSEWHERE = warning("ManagedElsewhere", "managed by another tool")
DEPRECATED = warning("Deprecated", "deprecated")
NOT_CREATED_YET = Cause("NotCreatedYet", "not created yet", State.PROGRESSING, Severity.INFO)
NOT_VISIBLE = Cause("NotVisible", "cannot be seen", State.UNKNOWN)
CONNECTION_LOST = Cause("ConnectionLost", "connection lost", State.UNKNOWN, retried=True)
SERVER_SLOW = Cause("ServerSlow", "the server is slow", State.PROGRESSING, Severity.INFO)
NO_CONTROLLER = info("NoControllerFound", "no controller found")
POLLING = info("Polling", "polling")
NOT_STABLE_YET = Cause("NotStableYet", "not stable yet", State.PROGRESSING, Severity.INFO)


# The gate
RESOURCES_REMAIN = Cause("CustomResourcesRemain", "custom resources remain", State.REFUSED)
FIELDS_DROPPED = Cause("FieldsDropped", "drops fields that are in use")
VOLUMES_WOULD_GO = Cause("VolumesWouldGo", "deletes what is on a volume", State.REFUSED)
VOLUME_AT_RISK = Cause("VolumeAtRisk", "may overwrite what is on a volume", State.REFUSED)
FINALIZERS_WOULD_RUN = Cause("FinalizersWouldRun", "finalizers would run", State.REFUSED)
CANNOT_PROTECT = Cause("CannotProtect", "a volume cannot be protected", State.REFUSED)
FINALIZERS_RUN = warning("FinalizersRun", "finalizers may delete anything")
CLEANUP_SKIPPED = warning("CleanupSkipped", "what it guarded stays")
VOLUME_NOT_SAVED = warning("VolumeNotSaved", "a volume goes unsaved")
NOT_SAVED = warning("NotSaved", "something may go unsaved")
OBJECT_KEPT = warning("ObjectKept", "an object stays")
VOLUMES_KEPT = info("VolumesKept", "claims and volumes stay")
LOSSES = {
    cause.code for cause in (RESOURCES_REMAIN, FIELDS_DROPPED, VOLUMES_WOULD_GO, VOLUME_AT_RISK, FINALIZERS_WOULD_RUN)
}

# Uninstalling
STILL_NEEDED = Cause("StillNeeded", "another operator needs it", State.REFUSED)
FINALIZER_STUCK = Cause("FinalizerStuck", "a finalizer isn't finishing", retried=True)
OPERATOR_NOT_RUNNING = warning("OperatorNotRunning", "finalizers won't run")
FINALIZERS_LEFT = warning("FinalizersLeft", "kept resources have finalizers")
OTHERS_DEPEND = warning("OtherOperatorDepends", "another operator uses it")
OPERATOR_STAYS = warning("OperatorStays", "only its resources can be removed")

# Restoring
VOLUME_TAKEN = Cause("VolumeTaken", "its volume has another claim", State.REFUSED)
NOT_RESTORED = Cause("NotRestored", "not as it was saved")

# Upgrading
DROPS_STORED_VERSION = Cause("StoredVersionDropped", "drops a stored version")
RESOURCES_REJECTED = Cause("ResourcesRejected", "resources don't fit the schema")
RULES_BROKEN = warning("ValidationRuleBroken", "resources break a new rule")
STATUS_DROPPED = warning("StatusFieldsDropped", "drops fields of a status")
IMMUTABLE_CHANGE = Cause("ImmutableChange", "changes what cannot change")
OLDER_VERSION = warning("OlderVersion", "a downgrade")
NO_POD = warning("NoPodWanted", "it would have no Pod")
NOT_EVALUATED = info("NotEvaluated", "not evaluated")
CANNOT_PREVIEW = Cause("CannotPreview", "cannot be previewed", State.UNKNOWN, Severity.WARNING)
NOTHING_PENDING = info("NothingPending", "nothing is pending")
RESOURCES_ABANDONED = Cause("ResourcesAbandoned", "abandons resources", severity=Severity.WARNING)
LIKELY_RESTART = warning("LikelyRestart", "may restart resources")
BROKEN_BEFORE = warning("BrokenBefore", "resources were broken before")
WAY_BACK = info("WayBack", "how to go back")
CANNOT_ROLL_BACK = Cause("CannotRollBack", "cannot be rolled back", State.REFUSED)

# Applying manifests, and exporting them
INVALID_MANIFEST = Cause("InvalidManifest", "invalid manifest", State.REFUSED)
NOT_CHECKED_YET = info("NotCheckedYet", "not checked yet")
NOT_APPLIED = Cause("NotApplied", "not applied")
NOT_READY_YET = Cause("ResourceNotReady", "not ready yet", State.PROGRESSING, Severity.INFO)
FIELD_TAKEN = warning("FieldOverwritten", "overwrites another's field")
FIELD_LEFT = info("FieldLeftToController", "a field is left to its controller")
NOT_EXPORTED = warning("NotExported", "not exported")
LITERAL_VALUES = warning("LiteralValues", "may hold secrets")

# Starting from a resource
NO_OPERATOR = Cause("NoOperator", "no operator serves it")
NOT_WATCHED = Cause("NotWatched", "outside its operator's targets")
NAMESPACE_GONE = Cause("NamespaceGone", "its namespace is gone")
NAMESPACE_STUCK = Cause("NamespaceDeletionFails", "cannot be emptied", retried=True)
LEFTOVER = Cause("Leftover", "left by an absent operator")
BRING_IT_BACK = info("OperatorCouldReturn", "its operator could clean up")
MAY_RUN_ELSEWHERE = warning("OperatorMayRunElsewhere", "it may run elsewhere")

# Many clusters
CLUSTER_UNREACHABLE = Cause("ClusterUnreachable", "cannot be reached", State.UNKNOWN)
CLUSTER_PENDING = Cause("ClusterNotCheckedYet", "no answer yet", State.PROGRESSING, Severity.INFO)
SAME_CLUSTER = info("SameCluster", "the same cluster")
OPERATOR_NOT_FOUND = Cause("NotFound", "not found", State.UNKNOWN)
EXPECTED_MISSING = Cause("ExpectedOperatorMissing", "expected, and missing", retried=True)
UNEXPECTED_VERSION = Cause("UnexpectedVersion", "not the expected version", retried=True)
EXPECTATION_UNKNOWN = Cause("ExpectationUnknown", "cannot tell if it is as expected", State.UNKNOWN)
