# For docker-compose.yml. A service's name resolves to each of its replicas.
global: { scrape_interval: 10s, evaluation_interval: 10s }
rule_files: [rules.yaml]
scrape_configs:
  - job_name: thymus
    dns_sd_configs:
      - { type: A, names: [console], port: 7401 }
      - { type: A, names: [router], port: 7411 }
      - { type: A, names: [gateway], port: 7421 }
      - { type: A, names: [verifier], port: 7431 }
      - { type: A, names: [sentinel], port: 7441 }
      - { type: A, names: [breaker], port: 7451 }
      - { type: A, names: [chaos], port: 7461 }
      - { type: A, names: [lab], port: 7471 }
