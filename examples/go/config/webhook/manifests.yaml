apiVersion: v1
kind: Service
metadata:
  name: go-greeter
spec:
  selector: {app.kubernetes.io/name: go-greeter}
  ports:
    - {port: 443, targetPort: 9443}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: go-greeter
webhooks:
  - name: default.go.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: go-greeter, namespace: default, path: /mutate-go-example-com-v1-greeting}
    rules:
      - {apiGroups: [go.example.com], apiVersions: [v1], resources: [greetings], operations: [CREATE, UPDATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: go-greeter
webhooks:
  - name: validate.go.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: go-greeter, namespace: default, path: /validate-go-example-com-v1-greeting}
    rules:
      - {apiGroups: [go.example.com], apiVersions: [v1], resources: [greetings], operations: [CREATE, UPDATE]}
