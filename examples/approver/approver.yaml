# Approves the plans that lead to one version of one operator, and ends once that version works.
# Change the package and the version in args, the image, the API group example.com, and the namespace demo.
# Keep it beside the Subscription.
apiVersion: batch/v1
kind: Job
metadata:
  name: approve-gizmo
  namespace: demo
  annotations:
    # Argo CD runs it in the Subscription's own wave, on every sync.
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    # Flux makes it anew when the version changes.
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: approver
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: approver
          image: registry.example.com/kubectl-op:1
          command: [kubectl-op_install]
          args: [gizmo, --approve-up-to=1.1.0, --wait, --timeout=10m]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # To let it approve plans that overwrite a Secret or ConfigMap, mount a claim, and give its path as --backup.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: approver
  namespace: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: approver
  namespace: demo
rules:
  # Its only write.
  - {apiGroups: [operators.coreos.com], resources: [installplans], verbs: [patch]}
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, installplans, clusterserviceversions, operatorgroups, operatorconditions]
    verbs: [list, watch]
  # To tell whether the operator works. examples/rbac/diagnosis.yaml has the rules for the other checks.
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list, watch]}
  # To see what goes with the old version, which may own objects of any kind.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: approver
  namespace: demo
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: approver}
subjects:
  - {kind: ServiceAccount, name: approver, namespace: demo}
---
# To read the plan and see what its CRDs would do to your resources.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: approver-demo
rules:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list]
  # OLM unpacks a bundle in its catalog's namespace, so this rule can be a Role there.
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [example.com], resources: ["*"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: approver-demo
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: approver-demo}
subjects:
  - {kind: ServiceAccount, name: approver, namespace: demo}
