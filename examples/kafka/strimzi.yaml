# Values for a Strimzi cluster `my-cluster` with a SCRAM listener over TLS. Copy both Secrets into thymus's namespace.
config:
  kafka:
    bootstrap_servers: my-cluster-kafka-bootstrap.kafka.svc:9093
    properties: { sasl.username: thymus } # the KafkaUser, whose Secret has only a password
secrets:
  kafkaSasl: thymus
  kafkaCa: my-cluster-cluster-ca-cert
