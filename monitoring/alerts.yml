# Prometheus alerting rules. Each has an entry under its name in docs/runbook.md.
#
# They expect one scrape job for each database, with "remito" in its name. Every instance reports
# the same figures from the database, so the rules aggregate by job and fire once.
groups:
  - name: remito
    rules:
      - alert: RemitoDown
        expr: max by (job) (up{job=~".*remito.*"}) == 0
        for: 2m
        labels:
          severity: page
        annotations:
          summary: No instance answers, or none can reach its database

      - alert: RemitoQueueStuck
        expr: |
          max by (job, priority) (remito_queue_oldest_due_age_seconds{priority="critical"}) > 60
          or max by (job, priority) (remito_queue_oldest_due_age_seconds{priority=~"high|normal"}) > 600
          or max by (job, priority) (remito_queue_oldest_due_age_seconds{priority="low"}) > 3600
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Due messages are not leaving the {{ $labels.priority }} queue

      - alert: RemitoProviderBlocked
        expr: max by (job, provider) (remito_provider_state{state="blocked"}) == 1
        for: 1m
        labels:
          severity: page
        annotations:
          summary: Provider {{ $labels.provider }} refuses our key, quota or configuration

      - alert: RemitoProviderFailing
        expr: max by (job, provider) (remito_provider_state{state="failing"}) == 1
        for: 10m
        labels:
          severity: ticket
        annotations:
          summary: The breaker of provider {{ $labels.provider }} is open

      # A quiet day is not silence: a message must have been accepted since the last webhook.
      - alert: RemitoWebhooksSilent
        expr: |
          min by (job, provider) (remito_provider_last_webhook_age_seconds)
          > min by (job, provider) (remito_provider_last_accepted_age_seconds) + 60
        for: 30m
        labels:
          severity: ticket
        annotations:
          summary: Provider {{ $labels.provider }} accepts messages, but no webhook of its gets through

      - alert: RemitoSignaturesFailing
        expr: sum by (job, provider) (increase(remito_webhook_signature_failures_total[10m])) > 10
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Webhooks for provider {{ $labels.provider }} are being refused

      # Raise the threshold if reconcile.schedule is less frequent than every five minutes.
      - alert: RemitoReconcilerStopped
        expr: min by (job) (remito_last_reconciliation_age_seconds) > 600
        for: 2m
        labels:
          severity: page
        annotations:
          summary: No reconciliation has finished for ten minutes

      - alert: RemitoCallbacksFailing
        expr: |
          max by (job, subscriber) (remito_callback_oldest_due_age_seconds) > 300
          or (
            max by (job, subscriber) (remito_callback_backlog) > 0
            unless sum by (job, subscriber) (increase(remito_callback_calls_total{result="acknowledged"}[5m])) > 0
          )
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Subscriber {{ $labels.subscriber }} is not taking its callbacks

      - alert: RemitoCallbacksGivenUp
        expr: max by (job, subscriber) (remito_callbacks_given_up) > 0
        labels:
          severity: ticket
        annotations:
          summary: Subscriber {{ $labels.subscriber }} has missed outcomes

      # Cancelled and suppressed messages were never meant to arrive, so neither share counts them.
      - alert: RemitoManyDeadLetters
        expr: |
          max by (job) (increase(remito_messages_closed_total{state="DEAD_LETTER"}[1h]))
          / (
            sum by (job) (
              max by (job, state) (increase(remito_messages_closed_total{state=~"SENT|BOUNCED|DEAD_LETTER"}[1h]))
            ) >= 50
          ) > 0.05
        for: 10m
        labels:
          severity: page
        annotations:
          summary: More than 5 % of the last hour's messages became dead letters

      - alert: RemitoManyBounces
        expr: |
          max by (job) (increase(remito_messages_closed_total{state="BOUNCED"}[1h]))
          / (
            sum by (job) (max by (job, state) (increase(remito_messages_closed_total{state=~"SENT|BOUNCED"}[1h]))) >= 50
          ) > 0.05
        for: 10m
        labels:
          severity: ticket
        annotations:
          summary: More than 5 % of the last hour's messages bounced

      # Each `le` must be one of the histogram's bounds. Prometheus 3 stores 60 as "60.0".
      - alert: RemitoDeliverySlow
        expr: |
          max by (job, priority) (
            increase(remito_acceptance_to_delivery_seconds_bucket{priority="critical", le=~"60([.]0)?"}[30m])
            or increase(remito_acceptance_to_delivery_seconds_bucket{priority="high", le=~"300([.]0)?"}[30m])
            or increase(remito_acceptance_to_delivery_seconds_bucket{priority="normal", le=~"900([.]0)?"}[30m])
            or increase(remito_acceptance_to_delivery_seconds_bucket{priority="low", le=~"3600([.]0)?"}[30m])
          )
          / (max by (job, priority) (increase(remito_acceptance_to_delivery_seconds_count[30m])) >= 20) < 0.9
        for: 10m
        labels:
          severity: ticket
        annotations:
          summary: More than 10 % of {{ $labels.priority }} messages are delivered late

      - alert: RemitoPendingRowsWaiting
        expr: max by (job) (remito_pending_rows_oldest_age_seconds) > 120
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Rows in pending_notifications are not being taken

      - alert: RemitoRowsSetAside
        expr: max by (job) (remito_rows_set_aside) > 0
        labels:
          severity: ticket
        annotations:
          summary: Rows that could not be read have been set aside

      - alert: RemitoTaskRestarted
        expr: sum by (job, task) (increase(remito_task_restarts_total[30m])) > 0
        labels:
          severity: ticket
        annotations:
          summary: The background task {{ $labels.task }} was restarted
