{{/* Names, labels, and the table of services. A template that is about one component takes (list $ NAME). */}}

{{/* Each service's port, whether agents call it, and whether it enforces lockdowns. Health and metrics are on the next port. */}}
{{- define "thymus.table" -}}
console: { port: 7400, forAgents: true }
router: { port: 7410, forAgents: true, enforces: true }
gateway: { port: 7420, forAgents: true, enforces: true }
verifier: { port: 7430 }
sentinel: { port: 7440 }
breaker: { port: 7450 }
chaos: { port: 7460 }
lab: { port: 7470 }
{{- end }}

{{/* The rows of the services that are enabled. */}}
{{- define "thymus.services" -}}
{{- $enabled := dict }}
{{- range $name, $row := include "thymus.table" . | fromYaml }}
{{- if (get $.Values $name).enabled }}{{ $_ := set $enabled $name $row }}{{ end }}
{{- end }}
{{- toYaml $enabled }}
{{- end }}

{{/* Short enough for the longest suffix. */}}
{{- define "thymus.fullname" -}}
{{- $plain := ternary .Release.Name (printf "%s-thymus" .Release.Name) (contains "thymus" .Release.Name) }}
{{- .Values.fullnameOverride | default $plain | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "thymus.name" -}}
{{ include "thymus.fullname" (first .) }}-{{ last . }}
{{- end }}

{{- define "thymus.host" -}}
{{ include "thymus.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{- define "thymus.release" -}}
app.kubernetes.io/name: thymus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "thymus.selector" -}}
{{ include "thymus.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "thymus.labels" -}}
{{- $ := first . -}}
{{ include "thymus.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{/* The body of `metadata`, for an object that is named after its component. */}}
{{- define "thymus.metadata" -}}
name: {{ include "thymus.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "thymus.labels" . | nindent 2 }}
{{- end }}

{{- define "thymus.image" -}}
{{- with .Values.image -}}
image: {{ ternary (printf "%s@%s" .repository .digest) (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (not (empty .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "thymus.tokensSecret" -}}
{{ .Values.secrets.tokens | default (include "thymus.name" (list . "tokens")) }}
{{- end }}

{{- define "thymus.keySecret" -}}
{{ .Values.secrets.sentinelKey | default (include "thymus.name" (list . "key")) }}
{{- end }}

{{- define "thymus.agentNamespaces" -}}
{{ .Values.agents.namespaces | default (list .Release.Namespace) | toJson }}
{{- end }}

{{/* The entry of the tokens' Secret with which the lab sends its prompts, if there is one. */}}
{{- define "thymus.labToken" -}}
{{ .Values.lab.routerToken | default (ternary "agent" "" (and (empty .Values.secrets.tokens) (not (empty .Values.tokens.agent)))) }}
{{- end }}

{{/* The Secret with the key of stand-ins, if a privacy policy of SERVICE redacts and the config names no key. */}}
{{- define "thymus.standInSecret" -}}
{{- $ := first . }}
{{- $service := last . }}
{{- $privacy := dig "privacy" dict (get $.Values.config $service | default dict) | default dict }}
{{- $redacts := false }}
{{- range $privacy.policies }}{{ if eq (toString .action) "redact" }}{{ $redacts = true }}{{ end }}{{ end }}
{{- if and $redacts (not $privacy.key_env) (not $privacy.key_file) }}
{{- include "thymus.name" (list $ (printf "%s-stand-in-key" $service)) }}
{{- end }}
{{- end }}

{{- define "thymus.handOffSecret" -}}
{{ .Values.secrets.handOffKey | default (include "thymus.name" (list . "hand-off-key")) }}
{{- end }}

{{/* The last of the Kafka proxy's ports, which begin at 9192. */}}
{{- define "thymus.lastProxyPort" -}}
{{ add 9192 (dig "broker_ports" 16 ((.Values.config.chaos | default dict).kafka_proxy | default dict)) }}
{{- end }}
