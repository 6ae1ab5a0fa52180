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
      containers:
        - name: manager
          image: registry.example.com/go-greeter
          env:
            - {name: PUNCTUATION, value: "!"}
