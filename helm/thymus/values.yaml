# docs/reference/helm-chart.md explains these. Only config.kafka.bootstrap_servers is required.

image:
  repository: thymus # `make push` writes your registry into the chart that it pushes
  tag: "" # by default the chart's appVersion
  digest: "" # in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

fullnameOverride: "" # starts the name of every object; by default RELEASE-thymus

# thymus's own YAML, as docs/reference/configuration.md has it. It goes into a ConfigMap, so passwords are refused here.
# The chart sets each `listen`, and fills in the paths of the Secrets below.
config: {}

listenAddress: 0.0.0.0 # "[::]" in an IPv6 cluster

# The names of your own Secrets in the release's namespace. Each is given only to the pods that need it.
secrets:
  kafkaSasl: "" # `password`, and `username` unless the config has sasl.username; with config.kafka.oauth, the client's secret and id
  kafkaCa: "" # `ca.crt`
  kafkaCertificate: "" # `tls.crt` and `tls.key`, for mutual TLS
  schemaRegistry: "" # `username` and `password`
  apiKeys: "" # each key becomes a variable of the router's, and a file in /etc/thymus/api-keys
  toolKeys: "" # the same for the shared gateway, in /etc/thymus/tool-keys, for the components' credentials
  authority: "" # `tls.crt` and `tls.key` of the gateway's authority, as from cert-manager; by default a key is generated
  webhooks: "" # variables for the services that notify people, for `url_env` and `key_env`
  oidc: "" # `client-secret`, for the console, if the client in config.auth.oidc has one
  tls: "" # `tls.crt`, `tls.key` and `ca.crt`, with which the services answer
  tokens: "" # `tokens.yaml`, and `operator` for `helm test`; in place of `tokens` below
  sentinelKey: "" # `key`, which seals the decoys; by default one is generated
  handOffKey: "" # the same for the calls that gateways hand off

# With an audience, each pod logs in to Kafka with its ServiceAccount's token, or gets one from config.kafka.oauth.token_url by it.
kafkaTokenAudience: ""

# A token is generated for each name, and kept through upgrades. `components`, `methods`, `tools` and `publish_metrics` are taken too.
tokens:
  operator: { role: operator }
  agent: { role: agent }

# For the pods of every service. A service's section takes the same keys: its lists are added, and the rest replaces.
pods:
  labels: {}
  annotations: {}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  extraContainers: [] # beside each service
  extraInitContainers: [] # before it, and before the topics Job; with restartPolicy: Always, beside both
  serviceAccountAnnotations: {} # as for a cloud's workload identity
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: [] # by default over nodes and zones, where that is possible
  priorityClassName: ""
  podSecurityContext: { runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: { type: RuntimeDefault } }
  drainSeconds: 5 # a pod goes on serving for this long while it is taken out of its Service
  terminationGracePeriodSeconds: 170 # lets calls of two minutes finish; config.shutdown.deadline is by default 5 s less than what drainSeconds leaves of it
  maxUnavailable: 1 # of each disruption budget

# A service's section also takes:
#   kafkaSasl, kafkaCertificate   a Secret of its own, so that Kafka's ACLs can tell the services apart
#   egress                        NetworkPolicy rules of its own, for networkPolicy.restrictEgress
#   serviceAnnotations
router:
  enabled: true
  replicas: 2
  resources: { requests: { cpu: 500m, memory: 384Mi }, limits: { memory: 1536Mi } }
  autoscaling:
    kind: none # hpa, on CPU; or keda, on consumer lag
    minReplicas: 2
    maxReplicas: 6 # no more than the tasks topic's partitions take Kafka tasks
    cpuPercent: 70 # of the request
    lag: 500 # waiting tasks for each replica
    parkedLag: 0 # the same for parked tasks; 0 leaves them out, since more routers do not mend a backend

gateway:
  enabled: true
  replicas: 2
  resources: { requests: { cpu: 250m, memory: 128Mi }, limits: { memory: 384Mi } }
  autoscaling: { kind: none, minReplicas: 2, maxReplicas: 10, cpuPercent: 70 }

verifier:
  enabled: true
  replicas: 2
  resources: { requests: { cpu: "1", memory: 1Gi }, limits: { memory: 2Gi } }
  autoscaling: { kind: none, minReplicas: 2, maxReplicas: 6, cpuPercent: 70, lag: 20 }
  model:
    source: hub # each pod downloads it; image, if it is baked in; or volume
    volume: {} # any volume's source, such as { persistentVolumeClaim: { claimName: nli } }

# For the shared gateway and the lab. A sidecar loads no model, and hands nothing off.
playbooks:
  handOffs: true
  model: # it matches errors by meaning, and is loaded only once a rule has a `like`
    source: hub # or image or volume, as for the verifier; or none
    volume: {}

# Each replica of the next four does all of the work, so more than two add nothing.
console:
  enabled: true
  replicas: 2
  resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 384Mi } }

breaker:
  enabled: true
  replicas: 2
  resources: { requests: { cpu: 100m, memory: 96Mi }, limits: { memory: 384Mi } }

sentinel:
  enabled: true
  replicas: 2
  resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 384Mi } }
  autoscaling: { kind: none, minReplicas: 2, maxReplicas: 6, cpuPercent: 70 } # of use with config.sentinel.watch_topics
  ghostService: reports-db # the ghost assets' Service. Decoy database URLs show its name and its namespace
  createSecrets: false # whether it may make a decoy's Secret. RBAC cannot limit that right to a name

chaos:
  enabled: false # also makes routers and gateways obey its faults
  replicas: 1
  resources: { requests: { cpu: 100m, memory: 96Mi }, limits: { memory: 384Mi } }
  kafkaProxy: false # opens the Kafka proxy on port 9192; see config.chaos.kafka_proxy
  targets: [] # the services whose pods get the label thymus.chaos=true, and so may be evicted

lab:
  enabled: true
  replicas: 2
  resources: { requests: { cpu: 250m, memory: 128Mi }, limits: { memory: 1Gi } }
  routerToken: "" # the entry of the tokens' Secret with which its prompts are sent; by default the generated `agent`

# A Job that creates the topics, and runs again when the config or the image changes.
topics:
  enabled: true
  kafkaSasl: "" # a user who may create topics, which the services' own need not
  kafkaCertificate: ""
  serviceAccountAnnotations: {}

# The pods that may reach nothing but DNS, the router, the gateway, the console, the ghost assets and the lab's tools.
agents:
  namespaces: [] # by default the release's own. Each must exist
  podSelector: { matchLabels: {}, matchExpressions: [] } # by default those with the label thymus.agent=true
  egress: [] # further NetworkPolicy rules, such as one for Kafka

# The gateway as a sidecar: a ConfigMap with a patch for your own workloads.
sidecar:
  enabled: false
  resources: { requests: { cpu: 50m, memory: 96Mi }, limits: { memory: 256Mi } }
  kafkaSasl: "" # by default the gateway's. The agent can read it
  kafkaCertificate: ""

networkPolicy:
  enabled: true
  clients: # who may call the services, beside the agents and the ingress controller
    - podSelector: {}
  monitoring: # who may read health and metrics
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } }
  dns: # reached on port 53 alone. NodeLocal DNSCache and a cloud's DNS are no pods, and have private or link-local addresses
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
    - ipBlock: { cidr: 169.254.0.0/16 }
    - ipBlock: { cidr: 10.0.0.0/8 }
    - ipBlock: { cidr: 172.16.0.0/12 }
    - ipBlock: { cidr: 192.168.0.0/16 }
    - ipBlock: { cidr: 100.64.0.0/10 }
    - ipBlock: { cidr: 34.118.224.0/20 } # GKE's own range for Services
    - ipBlock: { cidr: "fc00::/7" }
  keda: # who may read the lag from the trial's Kafka, if a service scales by KEDA
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: keda } }
  restrictEgress: false # lets the services reach only DNS, `egress` and their own `egress`
  egress: [] # rules for Kafka, the schema registry, identity providers and the collector

# Leads to the console: the HUD, MCP, and commands with THYMUS_URL=https://HOST
ingress:
  enabled: false
  host: ""
  className: ""
  controllerNamespace: "" # the NetworkPolicies let it in
  tlsSecret: "" # by default the controller's own certificate
  annotations: {}

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false # a ConfigMap for Grafana's sidecar
  interval: 30s
  labels: {} # by which your Prometheus selects them

# One Kafka broker and two Ollamas, for trying things. values-trial.yaml turns them on.
trial:
  enabled: false
  kafka:
    image: apache/kafka:4.3.2
    storage: { size: 10Gi, className: "" }
    resources: { requests: { cpu: 250m, memory: 768Mi }, limits: { memory: 1536Mi } }
    clients: [] # NetworkPolicy peers beside thymus. It asks for no password
  ollama:
    image: ollama/ollama:0.24.0
    model: mistral:7b
    gpus: 0
    gpuResource: nvidia.com/gpu
    storage: { size: 20Gi, className: "", existingClaim: "" }
    resources: { requests: { cpu: "1", memory: 6Gi } }
    runtimeClassName: ""
    nodeSelector: {}
    tolerations: []
  shadow:
    image: ollama/ollama:0.24.0
    model: llama3:8b
    gpus: 0
    gpuResource: nvidia.com/gpu
    storage: { size: 20Gi, className: "", existingClaim: "" }
    resources: { requests: { cpu: "1", memory: 6Gi } }
    runtimeClassName: ""
    nodeSelector: {}
    tolerations: []
