{{ if eq .Params.IMAGE "none" }}{{ fail "the kiosk has no image" }}{{ end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name }}
spec:
  serviceName: {{ .Name }}
  selector:
    matchLabels: {app: "{{ .Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Name }}"}
    spec:
      containers: [{name: till, image: "{{ .Params.IMAGE }}"}]
