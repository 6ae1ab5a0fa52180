- group: helm.example.com
  version: v1
  kind: Greeting
  chart: helm-charts/greeting
