# Serves the verdict on every operator of this cluster as metrics. docs/tasks/monitoring.md explains it.
apiVersion: v1
kind: Namespace
metadata: {name: kubectl-op}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kubectl-op-exporter, namespace: kubectl-op}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kubectl-op-exporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubectl-op-exporter}
    spec:
      serviceAccountName: kubectl-op-exporter
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: exporter
          image: kubectl-op  # where you have pushed it
          command: [kubectl-op_status, --all-namespaces, "--serve-metrics=0.0.0.0:9797"]
          ports:
            - {name: metrics, containerPort: 9797}
          readinessProbe:
            tcpSocket: {port: metrics}
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}  # the executable unpacks itself there
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: kubectl-op-exporter
  namespace: kubectl-op
  labels: {app.kubernetes.io/name: kubectl-op-exporter}
spec:
  selector: {app.kubernetes.io/name: kubectl-op-exporter}
  ports:
    - {name: metrics, port: 9797, targetPort: metrics}
