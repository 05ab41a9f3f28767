# The config of docker-compose.yml. Add your cloud backends, components and decoys; docs/reference/configuration.md lists every key.
kafka:
  bootstrap_servers: kafka:19092
  create_topics: false
schema_registry: { url: "http://registry:8081" }
auth: { tokens_file: /run/thymus/tokens.yaml }
telemetry: { otlp_endpoint: "http://jaeger:4317" }
shutdown: { deadline: 160s } # lets calls of two minutes finish

console:
  listen: 0.0.0.0:7400
  services:
    router: http://router:7410
    verifier: http://verifier:7430
    sentinel: http://sentinel:7440
    breaker: http://breaker:7450
    chaos: http://chaos:7460
    lab: http://lab:7470

router:
  listen: 0.0.0.0:7410
  privacy: { key_file: /run/thymus/stand-in-key }
  backends:
    - { name: small, api: ollama, url: "http://ollama:11434", model: "mistral:7b", locality: local }

verifier:
  listen: 0.0.0.0:7430
  shadow: { name: shadow, api: ollama, url: "http://shadow:11434", model: "llama3:8b", locality: local }

gateway:
  listen: 0.0.0.0:7420
  authority: {}
  privacy: { key_file: /run/thymus/stand-in-key }

playbooks:
  key_file: /run/thymus/hand-off-key

breaker:
  listen: 0.0.0.0:7450

sentinel:
  listen: 0.0.0.0:7440
  key_file: /run/thymus/key
  ghost: { advertise: ["reports-db:7442"] }

lab:
  listen: 0.0.0.0:7470
  tools_listen: 0.0.0.0:7472
  router_url: http://router:7410
  router_token_file: /run/thymus/agent

chaos: # off unless CHAOS=true
  listen: 0.0.0.0:7460
  components: ["*"]
  services: [router, verifier]
