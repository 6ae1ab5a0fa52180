"""The findings that only KUDO has."""

from kubectl_plugins.model.codes import Cause, info, warning
from kubectl_plugins.model.finding import Severity, State

PLAN_FAILED = Cause("PlanFailed", "plan failed", State.FAILED)
STEP_ERROR = Cause("StepError", "a step keeps failing", retried=True)
CHILD_FAILED = Cause("ChildInstanceFailed", "a dependency failed", State.FAILED)
CHILD_MISSING = Cause("ChildInstanceMissing", "a dependency is gone")
WEBHOOK_MISSING = Cause("WebhookMissing", "no admission webhook", State.FAILED)
OUTCOME_UNKNOWN = Cause("OutcomeUnknown", "result not recorded", State.UNKNOWN)
OPERATOR_VERSION_MISSING = Cause("OperatorVersionMissing", "OperatorVersion is gone")
CLEANUP_FAILED = Cause("CleanupFailed", "cleanup plan failed", State.FAILED)
RESOURCES_NOT_READY = Cause("ResourcesNotReady", "resources not ready", State.PROGRESSING, Severity.WARNING)
REPOSITORY_UNREACHABLE = Cause("RepositoryUnreachable", "a repository is down")

CLEANUP_RUNS = info("CleanupPlanRuns", "its cleanup plan runs")
NO_PLAN_STARTED = info("NoPlanStarted", "no plan started")
INSTANCE_SKIPPED = info("InstanceSkipped", "no Instance made")
NOT_COMPARED = info("NotCompared", "no cluster to compare with")
OTHER_INSTANCES = warning("OtherInstances", "it has other Instances")
DIGEST_MISSING = warning("DigestMissing", "archive not verified")

UNKNOWN_PARAMETER = Cause("UnknownParameter", "no such parameter", State.REFUSED)
MISSING_PARAMETER = Cause("MissingParameter", "parameter needed", State.REFUSED)
INVALID_PARAMETER = Cause("InvalidParameter", "invalid parameter", State.REFUSED)
IMMUTABLE_PARAMETER = Cause("ImmutableParameter", "immutable parameter", State.REFUSED)
PLAN_NOT_FOUND = Cause("PlanNotFound", "no such plan", State.REFUSED)
PLAN_CONFLICT = Cause("PlanConflict", "more than one plan", State.REFUSED)
PLAN_IN_PROGRESS = Cause("PlanInProgress", "another plan is running", State.REFUSED)
INSTANCE_NOT_FOUND = Cause("InstanceNotFound", "no such Instance", State.REFUSED)
PACKAGE_CHANGED = Cause("PackageChanged", "same version, other content", State.REFUSED)
DIGEST_MISMATCH = Cause("DigestMismatch", "wrong digest", State.REFUSED)
KUBERNETES_TOO_OLD = Cause("KubernetesTooOld", "Kubernetes too old", State.REFUSED)
