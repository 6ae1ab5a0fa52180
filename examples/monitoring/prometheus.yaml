# What to add to Prometheus' own configuration.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: kubectl-op
    scrape_interval: 10s
    honor_labels: true  # so that namespace is the operator's, and not the exporter's
    static_configs:
      - targets: ["kubectl-op-exporter.kubectl-op.svc:9797"]
