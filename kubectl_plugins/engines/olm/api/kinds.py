from kubectl_plugins.cluster.kinds import Kind

NAME = "olm"

_ALPHA, _V1 = "operators.coreos.com/v1alpha1", "operators.coreos.com/v1"

SUBSCRIPTION = Kind(_ALPHA, "Subscription", "subscriptions")
INSTALL_PLAN = Kind(_ALPHA, "InstallPlan", "installplans")
CSV = Kind(_ALPHA, "ClusterServiceVersion", "clusterserviceversions")
CATALOG_SOURCE = Kind(_ALPHA, "CatalogSource", "catalogsources")
OPERATOR_GROUP = Kind(_V1, "OperatorGroup", "operatorgroups")
OPERATOR = Kind(_V1, "Operator", "operators", namespaced=False)
OPERATOR_CONDITION = Kind("operators.coreos.com/v2", "OperatorCondition", "operatorconditions")
OLM_CONFIG = Kind(_V1, "OLMConfig", "olmconfigs", namespaced=False)
PACKAGE_MANIFEST = Kind("packages.operators.coreos.com/v1", "PackageManifest", "packagemanifests", aggregated=True)
