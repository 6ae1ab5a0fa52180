"""The findings that only Helm has."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.model.codes import Cause, warning
from kubectl_plugins.model.finding import SaidBy, State

RELEASE_FAILED = Cause("ReleaseFailed", "release failed", State.FAILED)
HOOK_FAILED = Cause("HookFailed", "a hook failed", State.FAILED)
RELEASE_PENDING = Cause("ReleasePending", "release is stuck pending")
OBJECT_MISSING = Cause("ReleaseObjectMissing", "part of it is gone")
CRD_OUTDATED = Cause("CRDOutdated", "a CRD is older than its chart")
CRD_KEPT_NEWER = warning("NewerCRDKept", "a newer CRD is left alone")
DELETE_HOOKS_RUN = warning("DeleteHooksRun", "its delete hooks run")
DELETE_HOOKS_SKIPPED = warning("DeleteHooksSkipped", "its delete hooks don't run")
RELEASE_REPLACED = warning("ReleaseReplaced", "Flux uninstalls it first")
NOT_THE_RELEASES = Cause("ObjectsExist", "its objects exist already", State.REFUSED)
ADOPTED = warning("ObjectsAdopted", "it takes over objects")
FIELD_CONFLICT = Cause("FieldConflict", "another manager has set a field")
VALUES_LEFT_OUT = Cause("ValuesLeftOut", "the values leave settings out", State.REFUSED)
DRIFT = warning("Drift", "the cluster differs from the release")
RECORD_NOT_FOUND = Cause("ReleaseRecordNotFound", "its record is missing", State.REFUSED)
HELM_REFUSES = Cause("HelmRefuses", "helm refuses it", State.REFUSED)


@dataclass(frozen=True)
class HelmError(SaidBy):
    program: str = "Helm"
    could_not_look: bool = False  # so it says nothing about the chart
