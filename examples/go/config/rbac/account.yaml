apiVersion: v1
kind: ServiceAccount
metadata:
  name: go-greeter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: go-greeter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: go-greeter}
subjects:
  - {kind: ServiceAccount, name: go-greeter, namespace: default}
