# The JSON Schema of the chart's own values. A schema that lists `properties` is an object that takes no others.
# `make generate` adds `config` from thymus's config types, and writes thymus/values.schema.json.
$schema: http://json-schema.org/draft-07/schema#
$comment: "`make generate` writes this file from helm/values.schema.yaml and thymus's config types."

definitions:
  name: &name { type: string, pattern: "^[a-z0-9.-]*$", maxLength: 253 }
  flag: &flag { type: boolean }
  count: &count { type: integer, minimum: 0 }
  positive: &positive { type: integer, minimum: 1 }
  text: &text { type: string }
  nonEmpty: &nonEmpty { type: string, minLength: 1 }
  texts: &texts { type: object, additionalProperties: *text }
  object: &object { type: object }
  objects: &objects { type: array, items: *object }
  resources: &resources
    properties: { requests: *object, limits: *object, claims: *objects }
  selector: &selector
    properties: { matchLabels: *texts, matchExpressions: *objects }
  peers:
    type: array
    items:
      properties: { podSelector: *selector, namespaceSelector: *selector, ipBlock: *object }
      minProperties: 1
  egress:
    type: array
    items:
      properties: { to: &peers { $ref: "#/definitions/peers" }, ports: *objects }

properties:
  global: *object
  image:
    properties:
      repository: *nonEmpty
      tag: *text
      digest: { type: string, pattern: "^(sha256:[0-9a-f]{64})?$" }
      pullPolicy: { enum: [Always, IfNotPresent, Never] }
      pullSecrets: { type: array, items: *name }
  fullnameOverride: { type: string, pattern: "^([a-z][a-z0-9-]*)?$", maxLength: 40 }
  listenAddress: { enum: ["0.0.0.0", "[::]"] }
  secrets:
    properties:
      kafkaSasl: *name
      kafkaCa: *name
      kafkaCertificate: *name
      schemaRegistry: *name
      apiKeys: *name
      toolKeys: *name
      authority: *name
      webhooks: *name
      oidc: *name
      tls: *name
      tokens: *name
      sentinelKey: *name
      handOffKey: *name
  kafkaTokenAudience: *text
  tokens:
    type: object
    propertyNames: { pattern: "^[A-Za-z0-9][A-Za-z0-9_-]*$", maxLength: 253 }
    additionalProperties:
      properties:
        role: { enum: [viewer, agent, responder, operator] }
        components: { type: array, items: *text }
        methods: { type: array, items: *text }
        tools: { type: array, items: *text }
        publish_metrics: *flag
      required: [role]

  pods:
    properties: &pod
      labels: *texts
      annotations: *texts
      env: *objects
      envFrom: *objects
      volumes: *objects
      volumeMounts: *objects
      extraContainers: *objects
      extraInitContainers: *objects
      serviceAccountAnnotations: *texts
      nodeSelector: *texts
      tolerations: *objects
      affinity: *object
      topologySpreadConstraints: *objects
      priorityClassName: *name
      podSecurityContext: *object
      drainSeconds: *count
      terminationGracePeriodSeconds: *positive
      maxUnavailable: { type: [integer, string], minimum: 0, pattern: "^[0-9]+%$" }

  # Every service takes the keys of `pods`, and these. The console has none besides.
  console:
    properties:
      <<:
        - *pod
        - &service
          enabled: *flag
          replicas: *count
          resources: *resources
          kafkaSasl: *name
          kafkaCertificate: *name
          egress: &egress { $ref: "#/definitions/egress" }
          serviceAnnotations: *texts
  breaker:
    properties: { <<: [*pod, *service] }
  gateway:
    properties:
      <<: [*pod, *service]
      autoscaling:
        properties: &byCpu { kind: { enum: [none, hpa] }, minReplicas: *positive, maxReplicas: *positive, cpuPercent: *positive }
  router:
    properties:
      <<: [*pod, *service]
      autoscaling:
        properties: { <<: *byCpu, kind: { enum: [none, hpa, keda] }, lag: *positive, parkedLag: *count }
  verifier:
    properties:
      <<: [*pod, *service]
      autoscaling:
        properties: { <<: *byCpu, kind: { enum: [none, hpa, keda] }, lag: *positive }
      model:
        properties: { source: { enum: [hub, image, volume] }, volume: *object }
  sentinel:
    properties:
      <<: [*pod, *service]
      autoscaling: { properties: *byCpu }
      ghostService: { type: string, pattern: "^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$" }
      createSecrets: *flag
  chaos:
    properties:
      <<: [*pod, *service]
      kafkaProxy: *flag
      targets: { type: array, items: { enum: [console, router, gateway, verifier, sentinel, breaker, chaos, lab] } }
  lab:
    properties:
      <<: [*pod, *service]
      routerToken: { type: string, pattern: "^[-._a-zA-Z0-9]*$" }

  playbooks:
    properties:
      handOffs: *flag
      model:
        properties: { source: { enum: [hub, image, volume, none] }, volume: *object }
  topics:
    properties: { enabled: *flag, kafkaSasl: *name, kafkaCertificate: *name, serviceAccountAnnotations: *texts }
  agents:
    properties:
      namespaces: { type: array, items: { type: string, pattern: "^[a-z0-9-]{1,63}$" }, uniqueItems: true }
      podSelector: *selector
      egress: *egress
  sidecar:
    properties: { enabled: *flag, resources: *resources, kafkaSasl: *name, kafkaCertificate: *name }
  networkPolicy:
    properties:
      enabled: *flag
      clients: *peers
      monitoring: *peers
      keda: *peers
      dns: { allOf: [*peers], minItems: 1 }
      restrictEgress: *flag
      egress: *egress
  ingress:
    properties: { enabled: *flag, host: *name, className: *name, controllerNamespace: *name, tlsSecret: *name, annotations: *texts }
  monitoring:
    properties:
      serviceMonitor: *flag
      prometheusRule: *flag
      dashboard: *flag
      interval: { type: string, pattern: "^[0-9]+[smh]$" }
      labels: *texts
  trial:
    properties:
      enabled: *flag
      kafka:
        properties:
          image: *text
          storage:
            properties: { size: *nonEmpty, className: *name }
          resources: *resources
          clients: *peers
      ollama: &ollama
        properties:
          image: *text
          model: *nonEmpty
          gpus: *count
          gpuResource: *nonEmpty
          storage:
            properties: { size: *nonEmpty, className: *name, existingClaim: *name }
          resources: *resources
          runtimeClassName: *name
          nodeSelector: *texts
          tolerations: *objects
      shadow: *ollama
