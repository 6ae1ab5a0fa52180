# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 10s
tests:
  - name: an operator that breaks for a while, and one that is stuck for a moment
    interval: 10s
    input_series:
      - {series: 'kubectl_op_operator_state{namespace="db", name="etcd", state="Stuck"}', values: 0x5 1x5 0x5}
      - {series: 'kubectl_op_operator_state{namespace="db", name="brief", state="Stuck"}', values: 0x6 1 1 0x8}
    alert_rule_test:
      - {eval_time: 50s, alertname: OperatorBroken}
      - eval_time: 80s
        alertname: OperatorBroken
        exp_alerts:
          - exp_labels: {severity: critical, namespace: db, name: etcd, state: Stuck}
            exp_annotations:
              summary: Operator etcd in db is Stuck.
              description: "For the cause and a fix: kubectl op-status etcd -n db"
      - {eval_time: 120s, alertname: OperatorBroken}

  - name: what is slow to go wrong
    interval: 1m
    input_series:
      - {series: 'kubectl_op_operator_state{namespace="db", name="etcd", state="Ready"}', values: 0x20}
      - {series: 'kubectl_op_operator_resources{namespace="db", name="etcd", state="Stuck"}', values: 2x20}
      - {series: 'kubectl_op_operator_resources{namespace="db", name="etcd", state="Failed"}', values: 1x20}
      - {series: 'kubectl_op_operator_resources{namespace="db", name="etcd", state="Ready"}', values: 40x20}
      - {series: 'kubectl_op_webhook_certificate_expiry_timestamp_seconds{namespace="db", name="etcd"}', values: 86400x20}
      - {series: 'kubectl_op_webhook_certificate_expiry_timestamp_seconds{namespace="db", name="new"}', values: 864000x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: OperatorNotReady}
      - eval_time: 16m
        alertname: OperatorNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, name: etcd, state: Ready}
            exp_annotations: {summary: Operator etcd in db has not been ready for 15 minutes.}
      - eval_time: 16m
        alertname: OperatorResourcesStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, name: etcd}
            exp_annotations:
              summary: "Operator etcd in db has stuck resources: 3."
              description: "To list them: kubectl op-status etcd -n db --operands"
      - eval_time: 16m
        alertname: OperatorWebhookCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, name: etcd}
            exp_annotations: {summary: A webhook certificate of etcd in db ends within three days.}

  - name: an exporter that is blind, hangs or is gone
    interval: 1m
    input_series:
      - {series: 'kubectl_op_cluster_up{context="lost"}', values: 1 0x10}
      - {series: 'kubectl_op_cluster_up{context="well"}', values: 1x11}
      - {series: 'kubectl_op_last_successful_check_timestamp_seconds{context="hung"}', values: 10x11}
      - {series: 'kubectl_op_last_successful_check_timestamp_seconds{context="well"}', values: 1+60x11}
      - {series: 'up{job="kubectl-op"}', values: 1x7 stale}
    alert_rule_test:
      - eval_time: 2m
        alertname: OperatorClusterUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, context: lost}
            exp_annotations: {summary: The exporter cannot check context lost. Its log says why.}
      - {eval_time: 5m, alertname: OperatorChecksStale}
      - eval_time: 6m
        alertname: OperatorChecksStale
        exp_alerts:
          - exp_labels: {severity: critical, context: hung}
            exp_annotations: {summary: No check of context hung has succeeded for five minutes.}
      - {eval_time: 7m, alertname: OperatorExporterDown}
      - eval_time: 11m
        alertname: OperatorExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: kubectl-op}
            exp_annotations: {summary: Prometheus cannot scrape the exporter of kubectl-op.}

  - name: A node is blocked for an hour
    interval: 1m
    input_series:
      - {series: 'kubectl_op_node_drain_state{node="blocked", state="Stuck"}', values: 1x80}
      - {series: 'kubectl_op_node_drain_state{node="free", state="Stuck"}', values: 0x80}
    alert_rule_test:
      - {eval_time: 50m, alertname: NodeCannotBeDrained}
      - eval_time: 70m
        alertname: NodeCannotBeDrained
        exp_alerts:
          - exp_labels: {severity: warning, node: blocked, state: Stuck}
            exp_annotations:
              summary: A drain of node blocked would never end.
              description: "To see why: kubectl op-status node/blocked"
