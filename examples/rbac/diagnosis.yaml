# For every check of op-status and of a wait, beside the engine's own roles. The two create verbs store nothing: one is for
# dry runs, and the other asks what the operator's account may do.
# Replace example.com and widgets with your operator's API group and resources.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: op-diagnosis}
rules:
  - {apiGroups: [""], resources: [pods, services, serviceaccounts], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/log, services/proxy], verbs: [get]}
  - {apiGroups: [example.com], resources: [widgets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: op-diagnosis}
rules:
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces, events], verbs: [list, watch]}
  - {apiGroups: [example.com], resources: [widgets], verbs: [list, watch]}
  - {apiGroups: [operators.coreos.com], resources: [catalogsources, operatorgroups], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list, watch]
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
