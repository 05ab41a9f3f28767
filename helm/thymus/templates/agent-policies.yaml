{{- /* An agent's only ways out, so that no call can go round the scan and the breakers. */}}
{{- if .Values.networkPolicy.enabled }}
{{- range $namespace := include "thymus.agentNamespaces" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "thymus.name" (list $ "agents") }}.{{ $.Release.Namespace }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "thymus.labels" (list $ "agents") | nindent 4 }}
spec:
  podSelector: {{ include "thymus.agentSelector" $ }}
  policyTypes: [Egress]
  egress:
    - {{ include "thymus.dnsRule" $ }}
    {{- range $name, $row := include "thymus.services" $ | fromYaml }}
    {{- with ternary $row.port (get (dict "sentinel" 7442 "lab" 7472) $name) (not (empty $row.forAgents)) }}
    - to: [{{ include "thymus.peer" (list $ $name) }}]
      ports: [{ port: {{ . }} }]
    {{- end }}
    {{- end }}
    {{- range $.Values.agents.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
