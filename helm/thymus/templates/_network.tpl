{{/* Parts of NetworkPolicies. */}}

{{/* A peer: the pods of (list $ COMPONENT…), also as seen from another namespace. */}}
{{- define "thymus.peer" -}}
{{- $ := first . }}
{{- $pods := dict "matchLabels" (include "thymus.release" $ | fromYaml) "matchExpressions" (list (dict "key" "app.kubernetes.io/component" "operator" "In" "values" (rest .))) }}
{{- toJson (dict "namespaceSelector" (include "thymus.namespace" $.Release.Namespace | fromJson) "podSelector" $pods) }}
{{- end }}

{{- define "thymus.namespace" -}}
{{ toJson (dict "matchLabels" (dict "kubernetes.io/metadata.name" .)) }}
{{- end }}

{{- define "thymus.agentSelector" -}}
{{- with .Values.agents.podSelector }}
{{- ternary (dict "matchLabels" (dict "thymus.agent" "true")) . (empty (or .matchLabels .matchExpressions)) | toJson }}
{{- end }}
{{- end }}

{{- define "thymus.dnsRule" -}}
{{ toJson (dict "to" .Values.networkPolicy.dns "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP"))) }}
{{- end }}

{{/* `policyTypes`, and `egress` if that is restricted, for the pods of (list $ NAME). */}}
{{- define "thymus.egress" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- if not $.Values.networkPolicy.restrictEgress -}}
policyTypes: [Ingress]
{{- else -}}
{{- $rules := concat $.Values.networkPolicy.egress ((get $.Values $name).egress | default list) }}
{{- if not (or $rules $.Values.trial.enabled) }}
{{- fail (printf "networkPolicy.restrictEgress would cut %s off from Kafka; add a rule to networkPolicy.egress" $name) }}
{{- end }}
{{- include "thymus.checkEgress" (list $ $name $rules) -}}
policyTypes: [Ingress, Egress]
egress:
  - {{ include "thymus.dnsRule" $ }}
  {{- if eq $name "console" }}
  {{- range $other, $row := omit (include "thymus.services" $ | fromYaml) "console" "gateway" }}
  - to: [{{ include "thymus.peer" (list $ $other) }}]
    ports: [{ port: {{ $row.port }} }]
  {{- end }}
  {{- end }}
  {{- if and (eq $name "lab") $.Values.router.enabled }}
  - to: [{{ include "thymus.peer" (list $ "router") }}]
    ports: [{ port: 7410 }]
  {{- end }}
  {{- if $.Values.trial.enabled }}
  - to: [{{ include "thymus.peer" (list $ "kafka") }}]
    ports: [{ port: 9092 }]
  {{- with get (dict "router" "ollama" "verifier" "shadow") $name }}
  - to: [{{ include "thymus.peer" (list $ .) }}]
    ports: [{ port: 11434 }]
  {{- end }}
  {{- end }}
  {{- range $rules }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
