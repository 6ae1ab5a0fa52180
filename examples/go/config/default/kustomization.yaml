namespace: default
resources:
  - ../crd
  - ../rbac
  - ../manager
  - ../webhook
