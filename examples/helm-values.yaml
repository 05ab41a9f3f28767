# A production install on your own Kafka: helm install thymus helm/thymus -n ops -f examples/helm-values.yaml
config:
  kafka: { bootstrap_servers: "kafka-bootstrap.kafka.svc:9093", partitions: 24 }
  telemetry: { otlp_endpoint: "http://collector.monitoring.svc:4317" }
  router:
    backends:
      - { name: small, api: ollama, url: "http://ollama.models.svc:11434", model: "mistral:7b", locality: local }
      - { name: big, api: openai, url: "https://api.openai.com/v1", model: gpt-4o, api_key_env: OPENAI_API_KEY, locality: cloud, tier: large }
  verifier:
    shadow: { name: shadow, api: ollama, url: "http://shadow.models.svc:11434", model: "llama3:8b", locality: local }
  gateway:
    components:
      - { name: ledger, url: "http://ledger.shop.svc:8080", max_request_bytes: 134217728 }
  auth:
    oidc: { issuer: "https://login.example.com", client_id: thymus, groups: { platform: operator, engineering: viewer } }
    kubernetes: { callers: [{ subject: "shop.*" }] }
  notifications:
    channels:
      - { name: on-call, kind: pagerduty, key_env: PAGERDUTY_KEY, events: [lockdown, amber] }
      - { name: team, kind: slack, url_env: SLACK_WEBHOOK_URL }
  sentinel:
    decoys:
      - { name: REPORTS_DB, kind: database, plant: [{ secret: shop/agent-env, key: REPORTS_URL }] }

secrets:
  kafkaCa: kafka-ca
  apiKeys: model-api-keys
  webhooks: thymus-webhooks
  oidc: thymus-oidc
  tls: thymus-tls

tokens:
  billing: { role: agent }
  dashboard: { role: viewer }

# Each logs in to Kafka as a user of its own, with the ACLs from `thymus topics acls`.
topics: { kafkaSasl: thymus-admin }
router:
  kafkaSasl: thymus-router
  autoscaling: { kind: keda, maxReplicas: 24 }
  egress:
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: models } } }]
gateway:
  kafkaSasl: thymus-gateway
  autoscaling: { kind: hpa }
  egress:
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: shop } } }]
verifier:
  kafkaSasl: thymus-verifier
  model: { source: volume, volume: { persistentVolumeClaim: { claimName: nli, readOnly: true } } }
  egress:
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: models } } }]
breaker:
  kafkaSasl: thymus-breaker
console:
  kafkaSasl: thymus-console
lab:
  kafkaSasl: thymus-lab
sentinel:
  kafkaSasl: thymus-sentinel

agents: { namespaces: [shop] }

networkPolicy:
  restrictEgress: true
  egress:
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kafka } } }]
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } } }]
      ports: [{ port: 4317 }]
    # The cloud model, the identity provider, the channels, the playbooks' model and Kubernetes' API.
    - ports: [{ port: 443 }, { port: 6443 }]

ingress:
  enabled: true
  host: thymus.example.com
  className: nginx
  controllerNamespace: ingress-nginx
  annotations: { nginx.ingress.kubernetes.io/backend-protocol: HTTPS }

monitoring: { serviceMonitor: true, prometheusRule: true, dashboard: true }
