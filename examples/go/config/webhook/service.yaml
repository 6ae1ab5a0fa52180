apiVersion: v1
kind: Service
metadata:
  name: go-greeter
spec:
  selector: {app.kubernetes.io/name: go-greeter}
  ports:
    - {port: 443, targetPort: 9443}
