apiVersion: apps/v1
kind: Deployment
metadata:
  name: ansible-greeter
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ansible-greeter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ansible-greeter}
    spec:
      containers:
        - name: manager
          image: registry.example.com/ansible-greeter
          env:
            - {name: ANSIBLE_GATHERING, value: "explicit"}
