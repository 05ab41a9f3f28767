{{- define "thymus.monitoringMetadata" -}}
{{- $metadata := include "thymus.metadata" (slice . 0 2) | fromYaml }}
{{- $_ := merge $metadata.labels (first .).Values.monitoring.labels (last .) }}
{{- toYaml $metadata }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "thymus.monitoringMetadata" (list . "metrics" dict) | nindent 2 }}
spec:
  # The rules and the dashboard look for job="thymus".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "thymus.release" . | nindent 6 }}
  endpoints:
    - port: health
      path: /metrics
      interval: {{ quote .Values.monitoring.interval }}
      # Some metrics have a `service` label of their own.
      honorLabels: true
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "thymus.monitoringMetadata" (list . "rules" dict) | nindent 2 }}
spec:
  {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "thymus.monitoringMetadata" (list . "dashboard" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  thymus.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
