name: kiosk
operatorVersion: 0.2.0
appVersion: 2.0.0
kubernetesVersion: 1.20.0
tasks:
  - {name: till, kind: Apply, spec: {resources: [till.yaml]}}
plans:
  deploy:
    strategy: serial
    phases: [{name: main, strategy: serial, steps: [{name: till, tasks: [till]}]}]
