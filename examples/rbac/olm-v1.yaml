# The least RBAC for operators of OLM v1. Each command needs the first role, and its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-v1-op-status}
rules:
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions, clustercatalogs], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-v1-op-install}
rules:
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions], verbs: [get, create, patch]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}  # only to change its version, channel or catalog
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-v1-op-catalog}
rules:
  - {apiGroups: [olm.operatorframework.io], resources: [clustercatalogs], verbs: [get, create, patch, delete]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}  # to see what its operators have
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: olm-v1-op-uninstall}
rules:
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions], verbs: [get, delete]}
  - {apiGroups: [example.com], resources: ["*"], verbs: [get, watch, patch, delete]}  # the operator's own API groups
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
