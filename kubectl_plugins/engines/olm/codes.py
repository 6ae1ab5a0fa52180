"""OLM's findings. docs/reference/findings.md explains each."""

from kubectl_plugins.model.codes import Cause, info, warning
from kubectl_plugins.model.finding import Severity, State

# Groups
NO_GROUP = Cause("NoOperatorGroup", "no OperatorGroup")
TOO_MANY_GROUPS = Cause("TooManyOperatorGroups", "several OperatorGroups")
INVALID_GROUP = Cause("InvalidOperatorGroup", "invalid OperatorGroup")
NO_TARGETS = Cause("NoTargetNamespaces", "no target namespaces")
TARGET_MISSING = Cause("TargetNamespaceMissing", "a target doesn't exist")
GROUP_ACCOUNT_MISSING = Cause("GroupServiceAccountMissing", "group's account is missing")
UNSUPPORTED_MODE = Cause("UnsupportedInstallMode", "install mode not supported")
API_CONFLICT = Cause("APIConflict", "APIs provided twice")
STATIC_APIS = Cause("StaticProvidedAPIs", "group's APIs are static")
TARGETS_OUT_OF_DATE = Cause("TargetsOutOfDate", "targets out of date", State.PROGRESSING, Severity.WARNING, True)
MISSING_ACCESS = Cause("MissingTargetAccess", "no permissions in a target")
TARGET_TERMINATING = warning("TargetTerminating", "a target is being deleted")
TARGETS_DIFFER = Cause("TargetsDiffer", "group has other targets", State.REFUSED)

# Catalogs and resolution
CATALOG_UNREACHABLE = Cause("CatalogUnreachable", "a catalog is down", retried=True)
CATALOG_STARTING = Cause("CatalogStarting", "a catalog is starting", State.PROGRESSING, Severity.INFO, True)
CATALOG_AMBIGUOUS = Cause("AmbiguousCatalog", "in several catalogs", State.REFUSED)
CATALOG_IS_LOCAL = info("CatalogIsLocal", "catalog is for one namespace")
PACKAGE_SERVER_DOWN = warning("PackageServerUnavailable", "package server is down")
DEPENDENCY_NOT_FOUND = Cause("DependencyNotFound", "a dependency is missing")
ORPHANED_CSV = Cause("OrphanedCSV", "a leftover CSV is in the way")
DUPLICATE_SUBSCRIPTION = Cause("DuplicateSubscription", "subscribed twice")
BLOCKED_BY_NEIGHBOUR = Cause("BlockedByNeighbour", "blocked by a neighbour")
BROKEN_GRAPH = Cause("BrokenUpgradeGraph", "broken upgrade graph")
RESOLUTION_FAILED = Cause("ResolutionFailed", "cannot be resolved")
RESOLUTION_STALE = Cause("ResolutionNotRetried", "resolution not retried", retried=True)
OUTSIDE_THE_CHANNEL = Cause("NotInChannel", "perhaps no upgrade path", State.PROGRESSING, Severity.WARNING)
UPGRADES_BLOCKED = warning("UpgradesBlocked", "upgrades are blocked")
BUNDLE_PULL_FAILED = Cause("BundlePullFailed", "bundle cannot be pulled", retried=True)
UNPACK_FAILED = Cause("BundleUnpackFailed", "bundle was not unpacked")
UNPACK_STALLED = Cause("BundleUnpackStalled", "bundle cannot be unpacked", retried=True)
BUNDLE_UNUSABLE = Cause("BundleUnusable", "bundle is unusable", State.FAILED)

# Plans
APPROVAL_REQUIRED = Cause("ApprovalRequired", "plan awaits approval", State.NEEDS_APPROVAL, Severity.WARNING)
SHARED_PLAN = Cause("SharedInstallPlan", "shared plan awaits approval", State.NEEDS_APPROVAL, Severity.WARNING)
UPGRADE_AWAITS_APPROVAL = info("UpgradeAwaitsApproval", "upgrade awaits approval")
NAMESPACE_WOULD_BE_MANUAL = Cause("NamespaceWouldBecomeManual", "has automatic neighbours", State.REFUSED)
PLAN_FAILED = Cause("InstallPlanFailed", "plan failed", State.FAILED)
PLAN_RETRYING = Cause("InstallPlanRetrying", "a plan's step fails", retried=True)
PLAN_FORBIDDEN = Cause("InstallPlanForbidden", "plan lacks permissions", retried=True)
PLAN_OUTDATED = Cause("InstallPlanOutdated", "an old plan is in the way")
PIN_BREACHED = Cause("PinBreached", "upgraded past its pin", State.FAILED)
VERSION_SKIPPED = Cause("VersionSkipped", "version is skipped", State.FAILED)

# ClusterServiceVersions
CSV_IS_A_COPY = Cause("InstalledCSVIsACopy", "its CSV is only a copy")
CSV_MISSING = Cause("CSVMissing", "its CSV is gone")
KUBERNETES_TOO_OLD = Cause("KubernetesTooOld", "Kubernetes is too old")
REQUIREMENTS_NOT_MET = Cause("RequirementsNotMet", "requirements not met")
OWNER_CONFLICT = Cause("OwnerConflict", "another CSV owns its API")
INVALID_CSV = Cause("InvalidCSV", "invalid CSV", State.FAILED)
COMPONENT_FAILED = Cause("InstallComponentFailed", "a component is refused")
COMPONENT_FORBIDDEN = Cause("InstallComponentForbidden", "a component is forbidden", State.FAILED)
NOT_UPGRADEABLE = Cause("NotUpgradeable", "operator defers the upgrade", retried=True)
PREDECESSOR_UNHEALTHY = Cause("PreviousVersionUnhealthy", "previous version is unhealthy")
UPDATE_WITHHELD = Cause("UpdateWithheld", "new settings are not applied")
CSV_UNHEALTHY = Cause("CSVUnhealthy", "CSV is unhealthy", retried=True)
NO_SUBSCRIPTION = info("NoSubscription", "no Subscription")

# Uninstalling
CONVERSION_ENDS = warning("ConversionTurnedOff", "its CRD's conversion ends")
