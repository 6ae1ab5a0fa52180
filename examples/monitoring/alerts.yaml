groups:
  - name: kubectl-op
    interval: 10s
    rules:
      - alert: OperatorBroken
        expr: kubectl_op_operator_state{state=~"Stuck|Failed"} == 1
        for: 20s
        labels: {severity: critical}
        annotations:
          summary: "Operator {{ $labels.name }} in {{ $labels.namespace }} is {{ $labels.state }}."
          description: "For the cause and a fix: kubectl op-status {{ $labels.name }} -n {{ $labels.namespace }}"

      # One series for each operator, so that one that goes from state to state still counts as not ready all along.
      - alert: OperatorNotReady
        expr: kubectl_op_operator_state{state="Ready"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Operator {{ $labels.name }} in {{ $labels.namespace }} has not been ready for 15 minutes."

      - alert: OperatorResourcesStuck
        expr: sum without (state) (kubectl_op_operator_resources{state=~"Stuck|Failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Operator {{ $labels.name }} in {{ $labels.namespace }} has stuck resources: {{ $value }}."
          description: "To list them: kubectl op-status {{ $labels.name }} -n {{ $labels.namespace }} --operands"

      # Some operators renew a certificate only a week before its end.
      - alert: OperatorWebhookCertificateExpiring
        expr: kubectl_op_webhook_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A webhook certificate of {{ $labels.name }} in {{ $labels.namespace }} ends within three days."

      # From a second exporter, which has --nodes in place of -A.
      - alert: NodeCannotBeDrained
        expr: kubectl_op_node_drain_state{state="Stuck"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A drain of node {{ $labels.node }} would never end."
          description: "To see why: kubectl op-status node/{{ $labels.node }}"

      - alert: OperatorClusterUnreachable
        expr: kubectl_op_cluster_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The exporter cannot check context {{ $labels.context }}. Its log says why."

      - alert: OperatorChecksStale
        expr: time() - (kubectl_op_last_successful_check_timestamp_seconds > 0) > 300
        labels: {severity: critical}
        annotations:
          summary: "No check of context {{ $labels.context }} has succeeded for five minutes."

      - alert: OperatorExporterDown
        expr: up{job="kubectl-op"} == 0 or absent(up{job="kubectl-op"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape the exporter of kubectl-op."
