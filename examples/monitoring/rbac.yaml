# The exporter can change nothing. Its role is the sum of the ClusterRoles with the label below.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kubectl-op-exporter, namespace: kubectl-op}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubectl-op-exporter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubectl-op-exporter}
subjects:
  - {kind: ServiceAccount, name: kubectl-op-exporter, namespace: kubectl-op}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubectl-op-exporter}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {kubectl-op/aggregate-to-exporter: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubectl-op-exporter-operators
  labels: {kubectl-op/aggregate-to-exporter: "true"}
rules:
  # To find operators, and to see whether they run and lead.
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces, pods, services, serviceaccounts, events], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list, watch]
  # To see whether their webhooks answer.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services/proxy], verbs: [get]}
  # To see whether they reconcile. A review stores nothing; it asks what an operator's account may do.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # Leave out the engines that you don't have.
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, clusterserviceversions, installplans, operatorgroups, catalogsources]
    verbs: [list, watch]
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions, clustercatalogs], verbs: [list, watch]}
  - {apiGroups: [kudo.dev], resources: [instances, operatorversions], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubectl-op-exporter-resources
  labels: {kubectl-op/aggregate-to-exporter: "true"}
rules:
  # To judge custom resources, and what they own and need. RBAC cannot leave Secrets out of "*".
  # To keep them from it, name your operators' API groups here instead.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}
