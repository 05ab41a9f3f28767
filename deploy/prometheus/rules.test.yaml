# For `promtool test rules`. Each alert fires on its fault, and none on a healthy fleet.
rule_files: [rules.yaml]
tests:
  - name: a healthy fleet, with old faults behind it
    interval: 1m
    input_series:
      - { series: 'up{job="thymus", instance="a"}', values: 1+0x300 }
      - { series: 'thymus_locked_down{scope="fleet"}', values: 1 0+0x300 }
      - { series: 'thymus_locked_down{scope="agent"}', values: 0+0x300 }
      - { series: thymus_router_session_marks_lost, values: 1 0+0x300 }
      - { series: 'thymus_breaker_open{component="ledger"}', values: 0+0x297 1 1 1 }
      - { series: 'thymus_router_backend_up{backend="small", instance="a"}', values: 0+0x300 }
      - { series: 'thymus_router_backend_up{backend="small", instance="b"}', values: 1+0x300 }
      - { series: 'thymus_router_tasks_total{status="completed"}', values: 0+100x300 }
      - { series: 'thymus_router_tasks_total{status="failed"}', values: 0+1x300 }
      - { series: thymus_reviews_open, values: 1+0x100 0 1+0x200 }
      - { series: 'thymus_kafka_unreachable_total{instance="a"}', values: 9+0x300 }
      - { series: 'thymus_kafka_publish_errors_total{topic="t"}', values: 9+0x300 }
      - { series: 'thymus_kafka_dead_letters_total{topic="t", code="malformed"}', values: 9+0x300 }
      - { series: 'thymus_alert_deliveries_total{sink="chat", outcome="given_up"}', values: 1+0x300 }
      - { series: 'thymus_alert_deliveries_total{sink="chat", outcome="sent"}', values: 0+1x300 }
      - { series: 'thymus_config_stale{service="router"}', values: 0+0x300 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 5h, exp_samples: [] }

  - name: everything wrong at once, and two counters at their first event
    interval: 1m
    input_series:
      - { series: 'up{job="thymus", instance="a"}', values: 0+0x300 }
      - { series: 'thymus_locked_down{scope="fleet"}', values: 0+0x299 1 }
      - { series: 'thymus_locked_down{scope="agent"}', values: 0+0x299 2 }
      - { series: thymus_router_session_marks_lost, values: 0+0x299 1 }
      - { series: 'thymus_breaker_open{component="ledger"}', values: 1+0x300 }
      - { series: 'thymus_router_backend_up{backend="small"}', values: 0+0x300 }
      - { series: 'thymus_router_tasks_total{status="completed"}', values: 0+100x300 }
      - { series: 'thymus_router_tasks_total{status="failed"}', values: 0+10x300 }
      - { series: thymus_reviews_open, values: 1+0x300 }
      - { series: 'thymus_kafka_unreachable_total{instance="a"}', values: 0+9x300 }
      - { series: 'thymus_kafka_publish_errors_total{topic="t"}', values: 0+9x300 }
      - { series: 'thymus_kafka_dead_letters_total{topic="t", code="malformed"}', values: _x298 1 1 1 }
      - { series: 'thymus_lockdown_deliveries_total{sink="chat", outcome="given_up"}', values: _x298 1 1 1 }
      - { series: 'thymus_config_stale{service="router"}', values: 1+0x300 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples:
          - { labels: '{alertname="ThymusLockdown"}', value: 1 }
          - { labels: '{alertname="ThymusQuarantine"}', value: 1 }
          - { labels: '{alertname="ThymusSessionMarksLost"}', value: 1 }
          - { labels: '{alertname="ThymusBreakerOpen"}', value: 1 }
          - { labels: '{alertname="ThymusBackendDown"}', value: 1 }
          - { labels: '{alertname="ThymusTasksFailing"}', value: 1 }
          - { labels: '{alertname="ThymusReviewsWaiting"}', value: 1 }
          - { labels: '{alertname="ThymusReplicaDown"}', value: 1 }
          - { labels: '{alertname="ThymusKafkaUnreachable"}', value: 1 }
          - { labels: '{alertname="ThymusKafkaRefusesWrites"}', value: 1 }
          - { labels: '{alertname="ThymusDeadLetters"}', value: 1 }
          - { labels: '{alertname="ThymusAlertLost"}', value: 1 }
          - { labels: '{alertname="ThymusConfigRefused"}', value: 1 }
