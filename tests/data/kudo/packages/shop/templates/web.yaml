apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  replicas: {{ .Params.REPLICAS }}
  selector:
    matchLabels: {app: "{{ .Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Name }}"}
    spec:
      containers:
        - name: web
          image: {{ .Params.IMAGE }}
          env: [{name: GREETING, value: "{{ .Params.GREETING }}"}]
