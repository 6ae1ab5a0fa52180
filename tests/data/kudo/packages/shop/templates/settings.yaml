{{ if eq .Params.MOOD "broken" }}{{ fail "the shop is in no mood" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}
data:
  retention: "{{ .Params.RETENTION_MS }}"
