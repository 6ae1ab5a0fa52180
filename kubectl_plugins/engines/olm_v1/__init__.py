"""OLM v1: a ClusterExtension installs a package from the ClusterCatalogs."""
