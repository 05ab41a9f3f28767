# Values for Confluent Cloud by OAuth. For an API key, replace `oauth` with `properties: { sasl.mechanism: PLAIN }`.
config:
  kafka:
    bootstrap_servers: pkc-00000.eu-west-1.aws.confluent.cloud:9092
    oauth:
      token_url: https://login.example.com/oauth2/token
      extensions: { logicalCluster: lkc-000000, identityPoolId: pool-0000 }
secrets:
  kafkaSasl: thymus-kafka # `username` and `password`: the client's id and secret, or the API key and its secret
