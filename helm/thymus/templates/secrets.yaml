{{- /* What the cluster has already is kept. With no cluster to ask, as in `helm template`, each run makes new values. */}}
{{- if not .Values.secrets.tokens }}
{{- $name := include "thymus.tokensSecret" . }}
{{- $there := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $file := list }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "thymus.metadata" (list . "tokens") | nindent 2 }}
data:
  {{- range $holder, $rights := .Values.tokens }}
  {{- $token := get $there $holder | b64dec | default (randAlphaNum 48) }}
  {{- $file = append $file (merge (dict "name" $holder "token" $token) $rights) }}
  {{ quote $holder }}: {{ b64enc $token | quote }}
  {{- end }}
  tokens.yaml: {{ toYaml $file | b64enc | quote }}
{{- end }}
{{- $keys := dict "key" (not .Values.secrets.sentinelKey) "hand-off-key" (and .Values.playbooks.handOffs (not .Values.secrets.handOffKey)) }}
{{- range $key, $isMade := $keys }}
{{- if $isMade }}
{{- $there := (lookup "v1" "Secret" $.Release.Namespace (include "thymus.name" (list $ $key))).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "thymus.metadata" (list $ $key) | nindent 2 }}
  annotations:
    # What it has sealed is in Kafka, and outlives the release.
    helm.sh/resource-policy: keep
data:
  key: {{ $there.key | default (randAlphaNum 64 | b64enc) | quote }}
{{- end }}
{{- end }}
{{- if not .Values.secrets.authority }}
{{- $there := (lookup "v1" "Secret" .Release.Namespace (include "thymus.name" (list . "authority"))).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "thymus.metadata" (list . "authority") | nindent 2 }}
data:
  tls.key: {{ get $there "tls.key" | default (genPrivateKey "ecdsa" | b64enc) | quote }}
{{- end }}
{{- /* A sidecar's agent can read the gateway's key, so the router has its own, and so has each namespace. */}}
{{- $sidecars := ternary (include "thymus.agentNamespaces" . | fromJsonArray) list .Values.sidecar.enabled }}
{{- range $service, $namespaces := dict "router" (list .Release.Namespace) "gateway" (prepend $sidecars .Release.Namespace | uniq) }}
{{- with $name := include "thymus.standInSecret" (list $ $service) }}
{{- range $namespace := $namespaces }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "thymus.labels" (list $ (printf "%s-stand-in-key" $service)) | nindent 4 }}
data:
  key: {{ ((lookup "v1" "Secret" $namespace $name).data | default dict).key | default (randAlphaNum 64 | b64enc) | quote }}
{{- end }}
{{- end }}
{{- end }}
