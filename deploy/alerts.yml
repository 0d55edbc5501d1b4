# Prometheus alert rules. docs/monitoring.md says what to do about each.
# Every process reports the same database gauges, hence `max`.
groups:
  - name: tidings
    rules:
      - alert: TidingsDown
        expr: absent(tidings_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Tidings process answers scrapes.

      - alert: TidingsDatabaseUnreachable
        expr: tidings_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read PostgreSQL."

      - alert: TidingsDatabaseRefusesWrites
        expr: >-
          sum by (cause) (increase(tidings_transactions_failed_total{cause=~"disk_full|read_only"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "PostgreSQL answers, but takes no writes: {{ $labels.cause }}."

      - alert: TidingsCriticalWorkLate
        expr: max by (lane) (tidings_oldest_due_seconds{lane=~"[^.]+[.]critical.*"}) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Work in {{ $labels.lane }} has waited {{ $value | humanizeDuration }}."

      - alert: TidingsWorkLate
        expr: >-
          max by (lane) (tidings_oldest_due_seconds{lane=~"[^.]+[.]normal.*"}) > 300
          unless max by (lane) (tidings_lane_held) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work in {{ $labels.lane }} has waited {{ $value | humanizeDuration }}."

      - alert: TidingsWorkStuck
        expr: max by (lane) (tidings_oldest_due_seconds) > 6 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work in {{ $labels.lane }} has waited {{ $value | humanizeDuration }}."

      - alert: TidingsProviderUnavailable
        expr: max by (provider) (tidings_provider_breaker_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The breaker of {{ $labels.provider }} is open."

      - alert: TidingsBounceMailboxDown
        expr: min by (provider) (tidings_bounce_mailbox_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The bounce mailbox of {{ $labels.provider }} cannot be read."

      - alert: TidingsDeadLetters
        expr: sum by (channel, reason) (increase(tidings_deliveries_total{status="dead"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Deliveries on {{ $labels.channel }} have died of {{ $labels.reason }}."

      - alert: TidingsDeadWork
        expr: max(tidings_dead_work) > 0
        labels: {severity: warning}
        annotations:
          summary: "Tidings gave up on {{ $value }} pieces of work that are not deliveries."

      - alert: TidingsDeliveriesInDoubt
        expr: sum by (channel) (increase(tidings_deliveries_total{status="unknown"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Calls on {{ $labels.channel }} are ending without an answer."

      - alert: TidingsManyFailures
        expr: >-
          sum by (channel) (increase(tidings_deliveries_total{status="failed"}[30m])) > 20
          and sum by (channel) (increase(tidings_deliveries_total{status="failed"}[30m]))
          > 0.05 * sum by (channel) (increase(tidings_deliveries_total{status="sending"}[30m]))
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.channel }} is refused or bounces."

      - alert: TidingsBudgetNearlySpent
        expr: max by (channel) (tidings_budget_spent / tidings_budget_amount) > 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} has spent {{ $value | humanizePercentage }} of its budget."

      - alert: TidingsReceiptsRefused
        expr: sum by (provider) (rate(tidings_receipts_refused_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Receipts for {{ $labels.provider }} keep coming with a wrong signature."

      # By the median, since some phones are always off. Bounces may rightly take days.
      - alert: TidingsReceiptsSlow
        expr: >-
          histogram_quantile(0.5,
          sum by (provider, le) (rate(tidings_receipt_seconds_bucket{kind="delivered"}[30m]))) > 300
          and sum by (provider) (increase(tidings_receipt_seconds_count{kind="delivered"}[30m])) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Half of the receipts from {{ $labels.provider }} take over {{ $value | humanizeDuration }}."

      - alert: TidingsConfigSplit
        expr: max(tidings_config_version) != min(tidings_config_version)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A process has not taken the latest config.
