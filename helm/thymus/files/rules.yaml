# A counter has no series until its first event, which `increase` alone would miss. Hence each `unless … offset`.
groups:
  - name: thymus.fleet
    rules:
      - alert: ThymusLockdown
        expr: max(thymus_locked_down{scope="fleet"}) > 0
        labels: { severity: critical }
        annotations:
          summary: The fleet is locked down, and no agent can work
          description: See who set it off with `thymus lockdown status`, and end it with `thymus lockdown lift`.
      - alert: ThymusQuarantine
        expr: max(thymus_locked_down{scope="agent"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} agents are in quarantine"
          description: See them with `thymus lockdown status`.
      - alert: ThymusSessionMarksLost
        expr: max(thymus_router_session_marks_lost) > 0
        labels: { severity: warning }
        annotations:
          summary: Session marks were lost, so every session stays on local models
          description: Once the sessions that held secrets have ended, run `thymus state accept-loss`.
      - alert: ThymusBreakerOpen
        expr: max by (component) (thymus_breaker_open) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The breaker of {{ $labels.component }} has been open for 5 minutes
          description: See why with `thymus breaker list`. Mend the component, or use `thymus breaker failover`.
      - alert: ThymusBackendDown
        expr: max by (backend) (thymus_router_backend_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No router can use the backend {{ $labels.backend }}
          description: Its tasks go elsewhere or are parked. `thymus doctor --service router` names the cause.
      - alert: ThymusTasksFailing
        expr: sum(rate(thymus_router_tasks_total{status="failed"}[10m])) / sum(rate(thymus_router_tasks_total[10m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of tasks fail"
          description: The `code` label of thymus_router_tasks_total says how.
      - alert: ThymusReviewsWaiting
        expr: max(thymus_reviews_open) > 0
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: There have been open reviews for 4 hours
          description: Decide them with `thymus review`. One that expires is rejected.

  - name: thymus.itself
    rules:
      - alert: ThymusReplicaDown
        expr: up{job="thymus"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Look at its log, and at who may reach its health port.
      - alert: ThymusKafkaUnreachable
        expr: max by (instance) (rate(thymus_kafka_unreachable_total[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} reaches no Kafka broker"
          description: It enforces what it knew, but hears of no new lockdown, and tasks wait.
      - alert: ThymusKafkaRefusesWrites
        expr: sum by (topic) (rate(thymus_kafka_publish_errors_total[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Kafka refuses writes to {{ $labels.topic }}
          description: Run `thymus topics create`, and apply `thymus topics acls` again.
      - alert: ThymusDeadLetters
        expr: |
          sum by (topic, code) (
            increase(thymus_kafka_dead_letters_total[15m]) > 0
            or (thymus_kafka_dead_letters_total unless thymus_kafka_dead_letters_total offset 15m)
          )
        labels: { severity: warning }
        annotations:
          summary: Records in {{ $labels.topic }} are set aside as {{ $labels.code }}
          description: Read them with `thymus watch dead-letters`.
      - alert: ThymusAlertLost
        expr: |
          sum by (sink) (
            increase(thymus_alert_deliveries_total{outcome="given_up"}[15m]) > 0
            or increase(thymus_lockdown_deliveries_total{outcome="given_up"}[15m]) > 0
            or (thymus_alert_deliveries_total{outcome="given_up"} unless thymus_alert_deliveries_total offset 15m)
            or (thymus_lockdown_deliveries_total{outcome="given_up"} unless thymus_lockdown_deliveries_total offset 15m)
          )
        labels: { severity: critical }
        annotations:
          summary: An alert could not be delivered to the sink {{ $labels.sink }}
          description: The log of the coordinator or the sentinel says why. `thymus breaker list --alerts` shows what stands.
      - alert: ThymusConfigRefused
        expr: max by (service) (thymus_config_stale) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.service }} runs on an old config, and would not start again
          description: Its log says why it `kept the old config`.
