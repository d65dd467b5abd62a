# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: one instance down is no outage, and all of them are
    interval: 1m
    input_series:
      - {series: 'up{job="remito", instance="a"}', values: 0x20}
      - {series: 'up{job="remito", instance="b"}', values: 1x9 0x10}
      - {series: 'up{job="shop", instance="c"}', values: 0x20}
    alert_rule_test:
      - {alertname: RemitoDown, eval_time: 9m}
      - alertname: RemitoDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: remito, severity: page}
            exp_annotations: {summary: "No instance answers, or none can reach its database"}

  - name: each priority has its own patience, and two instances make one alert
    interval: 1m
    input_series:
      - {series: 'remito_queue_oldest_due_age_seconds{instance="a", priority="critical"}', values: 0+60x70}
      - {series: 'remito_queue_oldest_due_age_seconds{instance="b", priority="critical"}', values: 0+60x70}
      - {series: 'remito_queue_oldest_due_age_seconds{priority="normal"}', values: 0+60x70}
      - {series: 'remito_queue_oldest_due_age_seconds{priority="low"}', values: 0+60x70}
    alert_rule_test:
      - {alertname: RemitoQueueStuck, eval_time: 3m}
      - alertname: RemitoQueueStuck
        eval_time: 10m
        exp_alerts:
          - &critical
            exp_labels: {priority: critical, severity: page}
            exp_annotations: {summary: Due messages are not leaving the critical queue}
      - alertname: RemitoQueueStuck
        eval_time: 60m
        exp_alerts:
          - *critical
          - exp_labels: {priority: normal, severity: page}
            exp_annotations: {summary: Due messages are not leaving the normal queue}

  - name: a blocked provider alerts at once, a failing one later, and a paused one never
    interval: 1m
    input_series:
      - {series: 'remito_provider_state{provider="main", state="blocked"}', values: 1x15}
      - {series: 'remito_provider_state{provider="backup", state="blocked"}', values: 0x15}
      - {series: 'remito_provider_state{provider="backup", state="failing"}', values: 1x15}
      - {series: 'remito_provider_state{provider="old", state="paused"}', values: 1x15}
    alert_rule_test:
      - alertname: RemitoProviderBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {provider: main, severity: page}
            exp_annotations: {summary: "Provider main refuses our key, quota or configuration"}
      - {alertname: RemitoProviderFailing, eval_time: 9m}
      - alertname: RemitoProviderFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {provider: backup, severity: ticket}
            exp_annotations: {summary: The breaker of provider backup is open}

  - name: webhooks are silent only if a message was accepted after the last
    interval: 4m
    input_series:
      - {series: 'remito_provider_last_webhook_age_seconds{provider="silent"}', values: 600+240x8}
      - {series: 'remito_provider_last_accepted_age_seconds{provider="silent"}', values: 1x8}
      - {series: 'remito_provider_last_webhook_age_seconds{provider="never"}', values: &never Inf Inf Inf Inf Inf Inf Inf Inf Inf}
      - {series: 'remito_provider_last_accepted_age_seconds{provider="never"}', values: 0+240x8}
      - {series: 'remito_provider_last_webhook_age_seconds{provider="quiet"}', values: 9000+240x8}
      - {series: 'remito_provider_last_accepted_age_seconds{provider="quiet"}', values: 9005+240x8}
      - {series: 'remito_provider_last_webhook_age_seconds{provider="unused"}', values: *never}
      - {series: 'remito_provider_last_accepted_age_seconds{provider="unused"}', values: *never}
      - {series: 'remito_provider_last_accepted_age_seconds{provider="smtp"}', values: 1x8}
    alert_rule_test:
      - {alertname: RemitoWebhooksSilent, eval_time: 29m}
      - alertname: RemitoWebhooksSilent
        eval_time: 31m
        exp_alerts:
          - exp_labels: {provider: silent, severity: ticket}
            exp_annotations: {summary: "Provider silent accepts messages, but no webhook of its gets through"}
          - exp_labels: {provider: never, severity: ticket}
            exp_annotations: {summary: "Provider never accepts messages, but no webhook of its gets through"}

  - name: one burst of bad signatures is ignored, and a steady stream is not
    interval: 1m
    input_series:
      - {series: 'remito_webhook_signature_failures_total{provider="main"}', values: 0+5x30}
      - {series: 'remito_webhook_signature_failures_total{provider="scanned"}', values: 0 500x30}
    alert_rule_test:
      - alertname: RemitoSignaturesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {provider: main, severity: ticket}
            exp_annotations: {summary: Webhooks for provider main are being refused}

  - name: the reconciler runs and then stops
    interval: 1m
    input_series:
      - {series: 'remito_last_reconciliation_age_seconds', values: Inf 20x19 0+60x20}
    alert_rule_test:
      - {alertname: RemitoReconcilerStopped, eval_time: 25m}
      - alertname: RemitoReconcilerStopped
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: No reconciliation has finished for ten minutes}

  - name: a subscriber that is down or behind alerts, and a busy one does not
    interval: 1m
    input_series:
      - {series: 'remito_callback_backlog{subscriber="down"}', values: 3x30}
      - {series: 'remito_callback_calls_total{subscriber="down", result="acknowledged"}', values: 7x30}
      - {series: 'remito_callback_backlog{subscriber="busy"}', values: 50x30}
      - {series: 'remito_callback_calls_total{subscriber="busy", result="acknowledged"}', values: 0+900x30}
      - {series: 'remito_callback_oldest_due_age_seconds{subscriber="behind"}', values: 400+10x30}
      - {series: 'remito_callbacks_given_up{subscriber="down"}', values: 0x20 1x9}
    alert_rule_test:
      - alertname: RemitoCallbacksFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {subscriber: down, severity: ticket}
            exp_annotations: {summary: Subscriber down is not taking its callbacks}
          - exp_labels: {subscriber: behind, severity: ticket}
            exp_annotations: {summary: Subscriber behind is not taking its callbacks}
      - {alertname: RemitoCallbacksGivenUp, eval_time: 20m}
      - alertname: RemitoCallbacksGivenUp
        eval_time: 22m
        exp_alerts:
          - exp_labels: {subscriber: down, severity: ticket}
            exp_annotations: {summary: Subscriber down has missed outcomes}

  - name: dead letters alert by their share of enough messages, however many instances report them
    interval: 1m
    input_series:
      - {series: 'remito_messages_closed_total{job="bad", state="SENT"}', values: 0+10x80}
      - {series: 'remito_messages_closed_total{job="bad", state="CANCELLED"}', values: 0+100x80}
      - {series: 'remito_messages_closed_total{job="bad", state="DEAD_LETTER"}', values: 0+1x80}
      - {series: 'remito_messages_closed_total{job="good", state="SENT"}', values: 0+100x80}
      - {series: 'remito_messages_closed_total{job="good", state="DEAD_LETTER"}', values: 9000+4x80}
      - {series: 'remito_messages_closed_total{job="quiet", instance="a", state="DEAD_LETTER"}', values: 0+0.5x80}
      - {series: 'remito_messages_closed_total{job="quiet", instance="b", state="DEAD_LETTER"}', values: 0+0.5x80}
    alert_rule_test:
      - {alertname: RemitoManyDeadLetters, eval_time: 9m}
      - alertname: RemitoManyDeadLetters
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: bad, severity: page}
            exp_annotations: {summary: More than 5 % of the last hour's messages became dead letters}

  - name: bounces alert by their share of enough messages that a provider tried
    interval: 1m
    input_series:
      - {series: 'remito_messages_closed_total{job="bad", state="SENT"}', values: 0+10x80}
      - {series: 'remito_messages_closed_total{job="bad", state="DEAD_LETTER"}', values: 0+100x80}
      - {series: 'remito_messages_closed_total{job="bad", state="BOUNCED"}', values: 0+1x80}
      - {series: 'remito_messages_closed_total{job="good", state="SENT"}', values: 0+100x80}
      - {series: 'remito_messages_closed_total{job="good", state="BOUNCED"}', values: 9000+4x80}
      - {series: 'remito_messages_closed_total{job="quiet", instance="a", state="BOUNCED"}', values: 0+0.5x80}
      - {series: 'remito_messages_closed_total{job="quiet", instance="b", state="BOUNCED"}', values: 0+0.5x80}
    alert_rule_test:
      - {alertname: RemitoManyBounces, eval_time: 9m}
      - alertname: RemitoManyBounces
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: bad, severity: ticket}
            exp_annotations: {summary: More than 5 % of the last hour's messages bounced}

  - name: each priority has its own time for delivery, and a few late messages are no alert
    interval: 1m
    input_series:
      - {series: 'remito_acceptance_to_delivery_seconds_bucket{priority="critical", le="60"}', values: 0+8x40}
      - {series: 'remito_acceptance_to_delivery_seconds_bucket{priority="critical", le="300"}', values: 0+10x40}
      - {series: 'remito_acceptance_to_delivery_seconds_count{priority="critical"}', values: 0+10x40}
      - {series: 'remito_acceptance_to_delivery_seconds_bucket{priority="high", le="300.0"}', values: 0+8x40}
      - {series: 'remito_acceptance_to_delivery_seconds_count{priority="high"}', values: 0+10x40}
      - {series: 'remito_acceptance_to_delivery_seconds_bucket{priority="normal", le="60"}', values: 0x40}
      - {series: 'remito_acceptance_to_delivery_seconds_bucket{priority="normal", le="900"}', values: 0+95x40}
      - {series: 'remito_acceptance_to_delivery_seconds_count{priority="normal"}', values: 0+100x40}
      - {series: 'remito_acceptance_to_delivery_seconds_bucket{priority="low", le="3600"}', values: 0x40}
      - {series: 'remito_acceptance_to_delivery_seconds_count{priority="low"}', values: 0+0.5x40}
    alert_rule_test:
      - {alertname: RemitoDeliverySlow, eval_time: 9m}
      - alertname: RemitoDeliverySlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {priority: critical, severity: ticket}
            exp_annotations: {summary: More than 10 % of critical messages are delivered late}
          - exp_labels: {priority: high, severity: ticket}
            exp_annotations: {summary: More than 10 % of high messages are delivered late}

  - name: rows that keep moving are no alert, and one that stays is, also to an instance that has just started
    interval: 1m
    input_series:
      - {series: 'remito_pending_rows_oldest_age_seconds{instance="a"}', values: 20x9 0+60x10}
      - {series: 'remito_pending_rows_oldest_age_seconds{instance="b"}', values: 20x14 0+60x5}
    alert_rule_test:
      - {alertname: RemitoPendingRowsWaiting, eval_time: 12m}
      - alertname: RemitoPendingRowsWaiting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: Rows in pending_notifications are not being taken}

  - name: a row that is set aside alerts until its entry is deleted
    interval: 1m
    input_series:
      - {series: 'remito_rows_set_aside', values: 0x4 1x9 0x5}
    alert_rule_test:
      - {alertname: RemitoRowsSetAside, eval_time: 4m}
      - alertname: RemitoRowsSetAside
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: Rows that could not be read have been set aside}
      - {alertname: RemitoRowsSetAside, eval_time: 16m}

  - name: one restart of a task alerts for half an hour, and a restart of the process does not
    interval: 1m
    input_series:
      - {series: 'remito_task_restarts_total{task="dispatcher"}', values: 0x4 1x45}
      - {series: 'remito_task_restarts_total{task="drain"}', values: 2x4 0x45}
    alert_rule_test:
      - {alertname: RemitoTaskRestarted, eval_time: 4m}
      - alertname: RemitoTaskRestarted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {task: dispatcher, severity: ticket}
            exp_annotations: {summary: The background task dispatcher was restarted}
      - {alertname: RemitoTaskRestarted, eval_time: 40m}
