---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: go-greeter
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
- apiGroups:
  - go.example.com
  resources:
  - greetings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - go.example.com
  resources:
  - greetings/status
  verbs:
  - patch
