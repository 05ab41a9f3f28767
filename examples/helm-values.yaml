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
  sentinel:
    webhooks: [{ url_env: ON_CALL_WEBHOOK }]
    decoys:
      - { name: REPORTS_DB, kind: database, plant: [{ secret: shop/agent-env, key: REPORTS_URL }] }

secrets:
  kafkaCa: kafka-ca
  apiKeys: model-api-keys
  webhooks: thymus-webhooks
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
    - ports: [{ port: 443 }]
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
  egress:
    - ports: [{ port: 443 }, { port: 6443 }] # the webhook, and Kubernetes' API

agents: { namespaces: [shop] }

networkPolicy:
  restrictEgress: true
  egress:
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kafka } } }]
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } } }]
      ports: [{ port: 4317 }]

ingress:
  enabled: true
  host: thymus.example.com
  className: nginx
  controllerNamespace: ingress-nginx
  annotations: { nginx.ingress.kubernetes.io/backend-protocol: HTTPS }

monitoring: { serviceMonitor: true, prometheusRule: true, dashboard: true }
