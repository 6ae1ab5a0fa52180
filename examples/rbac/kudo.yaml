# The least RBAC for operators of KUDO, in their namespace. Each command needs the first role, and its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kudo-op-status}
rules:
  - {apiGroups: [kudo.dev], resources: [instances, operatorversions], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kudo-op-install}
rules:
  - {apiGroups: [kudo.dev], resources: [operators], verbs: [list, create]}
  - {apiGroups: [kudo.dev], resources: [operatorversions], verbs: [create]}
  - {apiGroups: [kudo.dev], resources: [instances], verbs: [get, create, patch]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}  # to see what a plan may overwrite
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kudo-op-uninstall}
rules:
  - {apiGroups: [kudo.dev], resources: [instances], verbs: [get, patch, delete]}
  - {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}
