name: mall
operatorVersion: 0.1.0
kubernetesVersion: 1.20.0
tasks:
  - {name: kiosk, kind: KudoOperator, spec: {package: ./kiosk, parameterFile: kiosk.yaml}}
plans:
  deploy:
    strategy: serial
    phases: [{name: main, strategy: serial, steps: [{name: kiosk, tasks: [kiosk]}]}]
