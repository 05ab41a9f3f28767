# For docker-compose.yml.
apiVersion: 1
providers:
  - { name: thymus, type: file, options: { path: /etc/grafana/dashboards } }
