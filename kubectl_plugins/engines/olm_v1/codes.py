"""OLM v1's findings."""

from kubectl_plugins.model.codes import Cause, warning
from kubectl_plugins.model.finding import State

CATALOG_UNREACHABLE = Cause("CatalogUnreachable", "a catalog is down", retried=True)
CATALOG_AMBIGUOUS = Cause("AmbiguousCatalog", "in several catalogs")
BUNDLE_PULL_FAILED = Cause("BundlePullFailed", "bundle cannot be pulled", retried=True)
NO_UPGRADE_PATH = Cause("NoUpgradePath", "no upgrade leads there")
UNSUPPORTED_BUNDLE = Cause("UnsupportedBundle", "bundle is not supported")
UNSAFE_CRD_UPGRADE = Cause("UnsafeCRDUpgrade", "unsafe change of a CRD")
OWNED_BY_ANOTHER = Cause("OwnedByAnother", "its objects exist already")
INSTALLER_ACCOUNT_MISSING = Cause("InstallerAccountMissing", "no service account")
INSTALLER_FORBIDDEN = Cause("InstallerForbidden", "its account lacks permissions")
EXTENSION_BLOCKED = Cause("ExtensionBlocked", "OLM has given up", State.FAILED)
EXTENSION_RETRYING = Cause("ExtensionRetrying", "OLM keeps retrying", retried=True)
VERSION_NOT_MET = Cause("VersionNotMet", "another version is installed")
IMMUTABLE_FIELD = Cause("ImmutableField", "cannot be changed", State.REFUSED)
INSTALLER_ACCOUNT_IGNORED = warning("InstallerAccountIgnored", "service account is ignored")
ANY_CHANNEL = warning("DefaultChannelUnknown", "any channel may be used")
