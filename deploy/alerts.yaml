# Prometheus alert rules. Scrape each node's http_port as the job "opgnode". docs/operating.md says what to do.
groups:
  - name: opgnode
    rules:
      - alert: OpgnodeDown
        expr: up{job="opgnode"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer, or its ledger does not" }
      - alert: OpgnodePartFails
        expr: opgnode_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The part {{ $labels.part }} of {{ $labels.instance }} fails" }
      - alert: OpgnodeNotReading
        expr: opgnode_oldest_unread_seconds > 600
        labels: { severity: critical }
        annotations: { summary: "An image has waited for over ten minutes" }
      - alert: OpgnodeDeliveryRefused
        expr: opgnode_outbox{state="BLOCKED"} > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.destination }} refuses results, or something for it waits for a person" }
      - alert: OpgnodeDeliveryLate
        expr: opgnode_outbox{state="PENDING"} > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Results have waited for {{ $labels.destination }} for half an hour" }
      - alert: OpgnodeImageNotRead
        expr: delta(opgnode_jobs{state=~"FAILED|QUARANTINED"}[1h]) > 0
        labels: { severity: warning }
        annotations: { summary: "A job has become {{ $labels.state }}" }
      - alert: OpgnodeDiskLow
        expr: opgnode_disk_low == 1
        labels: { severity: warning }
        annotations: { summary: "The disk of {{ $labels.instance }} will soon be too full for images" }
      - alert: OpgnodeWebhookFails
        expr: opgnode_webhook_owed > 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "An urgent finding is unsigned, and the webhook does not take the call" }
      - alert: OpgnodeUnitDrifts
        expr: opgnode_unit_alert == 1
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.unit }} at {{ $labels.site }} has left its usual {{ $labels.measure }}" }
