apiVersion: apps/v1
kind: Deployment
metadata:
  name: go-greeter
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: go-greeter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: go-greeter}
    spec:
      serviceAccountName: go-greeter
      containers:
        - name: manager
          image: registry.example.com/go-greeter
          args: [--leader-elect]
          env:
            - {name: PUNCTUATION, value: "!"}
          volumeMounts:
            - {name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
        - {name: certificate, secret: {secretName: go-greeter-certificate}}
