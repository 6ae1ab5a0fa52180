{{ if eq .Params.MOOD "clingy" }}{{ fail "the shop will not close" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-farewell
