---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: go-greeter
      namespace: default
      path: /mutate-go-example-com-v1-greeting
  failurePolicy: Fail
  name: default.go.example.com
  rules:
  - apiGroups:
    - go.example.com
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - greetings
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: go-greeter
      namespace: default
      path: /validate-go-example-com-v1-greeting
  failurePolicy: Fail
  name: validate.go.example.com
  rules:
  - apiGroups:
    - go.example.com
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - greetings
  sideEffects: None
