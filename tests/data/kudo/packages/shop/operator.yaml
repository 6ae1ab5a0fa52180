apiVersion: kudo.dev/v1beta1
name: shop
description: A made-up shop, with a plan for each way that a plan can end.
operatorVersion: 1.0.0
appVersion: 5.10
kubernetesVersion: 1.20.0
tasks:
  - {name: web, kind: Apply, spec: {resources: [web.yaml]}}
  - {name: settings, kind: Apply, spec: {resources: [settings.yaml]}}
  - {name: farewell, kind: Apply, spec: {resources: [farewell.yaml]}}
  - {name: done, kind: Dummy, spec: {done: true}}
  - {name: fatal, kind: Dummy, spec: {wantErr: true, fatal: true}}
  - {name: error, kind: Dummy, spec: {wantErr: true}}
plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - {name: settings, tasks: [settings]}
          - {name: web, tasks: [web]}
  backup:
    strategy: serial
    phases: [{name: main, strategy: serial, steps: [{name: copy, tasks: [done]}]}]
  doom:
    strategy: serial
    phases: [{name: main, strategy: serial, steps: [{name: fall, tasks: [fatal]}, {name: land, tasks: [done]}]}]
  stumble:
    strategy: serial
    phases: [{name: main, strategy: serial, steps: [{name: trip, tasks: [error]}]}]
  cleanup:
    strategy: serial
    phases: [{name: main, strategy: serial, steps: [{name: farewell, tasks: [farewell]}]}]
