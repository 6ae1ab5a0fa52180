"""The findings of the checks that every engine shares."""

from __future__ import annotations

from kubectl_plugins.model.codes import Cause, info, warning
from kubectl_plugins.model.finding import Severity, State

IMAGE_PULL_FAILED = Cause("ImagePullFailed", "image cannot be pulled", retried=True)
CRASH_LOOP = Cause("CrashLoop", "keeps crashing", retried=True)
OUT_OF_MEMORY = Cause("OutOfMemory", "out of memory", retried=True)
UNSCHEDULABLE = Cause("Unschedulable", "no node fits", retried=True)
MISSING_CONFIG = Cause("MissingSecretOrConfigMap", "missing Secret or ConfigMap")
CANNOT_START = Cause("ContainerCannotStart", "container cannot start", retried=True)
PODS_REFUSED = Cause("PodsRefused", "pods refused")
ROLLOUT_STALLED = Cause("RolloutStalled", "rollout stalled")
SCALED_TO_ZERO = Cause("ScaledToZero", "scaled to zero")
PODS_REJECTED = Cause("PodsRejected", "the kubelet ends its pods", retried=True)
NEVER_READY = Cause("ReadinessProbeFailing", "never becomes ready", retried=True)
JOB_HELD = Cause("JobNotRunning", "a Job doesn't run", retried=True)
NO_DEPLOYMENTS = Cause("NoDeployments", "it has no workload", State.UNKNOWN, Severity.WARNING)

OPERATOR_GUESSED = info("OperatorGuessed", "found by its name alone")

CRD_NOT_ESTABLISHED = Cause("CRDNotEstablished", "a CRD isn't served")
WEBHOOK_UNAVAILABLE = Cause("WebhookUnavailable", "a webhook is down")
API_SERVICE_UNAVAILABLE = Cause("APIServiceUnavailable", "an APIService is down")

NO_LEADER = Cause("NoLeader", "no pod leads")
ROLLOUT_AWAITS_LOCK = Cause("RolloutAwaitsLock", "old pod holds the lock")
MISSING_PERMISSION = Cause("MissingPermission", "lacks a permission")
MISSING_API = Cause("MissingAPI", "needs an absent API")
WATCHES_OTHER_NAMESPACES = warning("WatchesOtherNamespaces", "doesn't watch its targets")

TOKEN_REJECTED = Cause("TokenRejected", "its token is rejected")
CLAIM_DELETED = warning("ClaimDeleted", "its claim has been deleted")
PERMISSIONS_REMOVED = warning("PermissionsRemoved", "has lost permissions")
RECONCILES_FAIL = warning("ReconcilesFailing", "some reconciles fail")
STARTED_BEFORE_CRD = Cause("StartedBeforeCRD", "started before its CRD")
SECOND_COPY = warning("SecondCopy", "another copy serves the same resources")
COPIES_FIGHT = Cause("CopiesFight", "fights with another copy")
STALLED = Cause("Stalled", "has stalled")
HOT_LOOP = warning("HotLoop", "works without end")
FIELD_FIGHT = warning("FieldFight", "fights over a field")

# Custom resources
RECONCILE_FAILS = Cause("ReconcileError", "its reconcile fails", retried=True)
RESOURCE_FAILING = Cause("ResourceFailing", "reports a failure", retried=True)
NOT_RECONCILED = Cause("NotReconciled", "no sign of a reconcile", State.PROGRESSING, Severity.WARNING)
PAUSED = Cause("Paused", "paused", State.UNKNOWN, Severity.WARNING)
CLAIM_UNBOUND = Cause("ClaimUnbound", "a claim has no volume", retried=True)
REFERENCE_MISSING = Cause("ReferenceNotFound", "refers to something absent", retried=True)
NOT_SELECTED = Cause("NotSelected", "nothing selects it")
RECONCILE_UNKNOWN = Cause("ReconcileUnknown", "no way to tell", State.UNKNOWN, Severity.WARNING)
PART_FAILING = warning("PartFailing", "a part of it fails")

# Nodes
BUDGET_BLOCKS = Cause("BudgetBlocks", "a disruption budget blocks it")
BUDGET_MAY_BLOCK = Cause("BudgetMayBlock", "a disruption budget allows nothing now", State.UNKNOWN, Severity.WARNING)
BUDGETS_OVERLAP = Cause("BudgetsOverlap", "a Pod has several budgets")
DRAIN_WAITS = Cause("DrainWaits", "the drain has to wait", State.PROGRESSING, Severity.INFO)
MOVED_ON_CORDON = info("MovedOnceCordoned", "an operator moves its Pod")
EVICTION_WEBHOOK = warning("EvictionWebhook", "a webhook may refuse evictions")
EVICTION_WEBHOOK_DOWN = Cause("EvictionWebhookDown", "a webhook for evictions is down")
NODE_UNREACHABLE = Cause("NodeUnreachable", "its kubelet doesn't answer")
POD_NEVER_ENDS = Cause("PodNeverEnds", "a Pod doesn't end")
PODS_STRANDED = warning("PodsStranded", "Pods fit no other node")
WEBHOOK_GOES_ALONG = warning("WebhookOnlyHere", "a webhook has all its Pods here")
WEBHOOK_DEADLOCK = Cause("WebhookDeadlock", "a webhook would deadlock a cold start")
