{{- if .Values.sidecar.enabled }}
{{- range $namespace := include "thymus.agentNamespaces" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "thymus.name" (list $ "sidecar") }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "thymus.labels" (list $ "sidecar") | nindent 4 }}
data:
  thymus.yaml: |
    {{- include "thymus.sidecarConfig" $ | nindent 4 }}
  patch.yaml: |
    spec:
      template:
        spec:
          {{- include "thymus.sidecar" $ | nindent 10 }}
{{- end }}
{{- end }}
