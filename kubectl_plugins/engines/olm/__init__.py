"""Operator Lifecycle Manager: Subscriptions, InstallPlans, ClusterServiceVersions and OperatorGroups."""
