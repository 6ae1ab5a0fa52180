# The least RBAC for operators of OLM. A Role belongs in the operator's namespace, and `with` names another that it needs.
# Replace example.com and widgets with your operator's API group and resources.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-status}
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, clusterserviceversions, installplans, operatorgroups]
    verbs: [list]
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-status-wait}  # with olm-op-status
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, clusterserviceversions, installplans, operatorgroups]
    verbs: [watch]
  - {apiGroups: [apps], resources: [deployments], verbs: [watch]}
  - {apiGroups: [packages.operators.coreos.com], resources: [packagemanifests], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-install}  # with olm-op-status-wait
rules:
  - {apiGroups: [operators.coreos.com], resources: [subscriptions], verbs: [create, patch]}
  - {apiGroups: [operators.coreos.com], resources: [operatorgroups], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-install-version}  # with olm-op-install  # with olm-op-install-diff
rules:
  - {apiGroups: [operators.coreos.com], resources: [installplans], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-op-install-create-namespace}  # with olm-op-install
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-uninstall}  # with olm-op-status
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, clusterserviceversions, installplans]
    verbs: [delete]
  - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get, patch]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-uninstall-delete-group}  # with olm-op-uninstall
rules:
  - {apiGroups: [operators.coreos.com], resources: [operatorgroups], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-uninstall-delete-operands}  # with olm-op-uninstall
rules:
  - {apiGroups: [example.com], resources: [widgets], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, patch]}  # to keep them
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-op-uninstall-delete-operands}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, patch]}  # to keep them
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-op-uninstall-delete-crds}  # with olm-op-uninstall
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-catalog-search}
rules:
  - {apiGroups: [packages.operators.coreos.com], resources: [packagemanifests], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-catalog-list}
rules:
  - {apiGroups: [operators.coreos.com], resources: [catalogsources], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-catalog-add}  # with olm-op-catalog-list
rules:
  - {apiGroups: [operators.coreos.com], resources: [catalogsources], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-catalog-remove}  # with olm-op-catalog-list
rules:
  - {apiGroups: [operators.coreos.com], resources: [catalogsources], verbs: [delete]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: olm-op-install-diff}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-op-install-diff}  # with olm-op-status-wait
rules:
  - {apiGroups: [operators.coreos.com], resources: [operatorconditions], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list]
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [example.com], resources: [widgets], verbs: [list]}
