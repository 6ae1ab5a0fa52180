# The least RBAC for op-groups. Each subcommand needs the first role, and its own. Deleting after set-targets --wait needs
# that of repair. The last is for --wait, and for the health check after a repair.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: op-groups}
rules:
  - {apiGroups: [operators.coreos.com], resources: [operatorgroups, clusterserviceversions, subscriptions, olmconfigs], verbs: [list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: op-groups-set-targets}
rules:
  - {apiGroups: [operators.coreos.com], resources: [operatorgroups], verbs: [get, patch]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}  # only to remove a target
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: op-groups-repair}
rules:
  - {apiGroups: [operators.coreos.com], resources: [operatorgroups], verbs: [get, patch]}
  - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], verbs: [get, delete]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: op-groups-wait}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
