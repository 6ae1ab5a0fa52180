apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [exporter.yaml, rbac.yaml]
images:
  - {name: kubectl-op, newName: registry.example.com/kubectl-op, newTag: latest}
