apiVersion: v1
kind: ServiceAccount
metadata:
  name: go-greeter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: go-greeter
rules:
  - {apiGroups: [go.example.com], resources: [greetings], verbs: [get, list, watch]}
  - {apiGroups: [go.example.com], resources: [greetings/status], verbs: [patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: go-greeter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: go-greeter}
subjects:
  - {kind: ServiceAccount, name: go-greeter, namespace: default}
