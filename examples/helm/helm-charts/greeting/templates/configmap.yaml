apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-greeting
data:
  message: {{ printf "Hello, %s" .Values.name | quote }}
