{{- /* `helm test` calls each service through its Service. The drill proves the whole chain of a lockdown, and stops no work. */}}
{{- $services := include "thymus.services" . | fromYaml }}
{{- $enforcers := 0 }}
{{- range $name, $row := $services }}
{{- with get $.Values $name }}
{{- if $row.enforces }}{{ $enforcers = add $enforcers (ternary .replicas .autoscaling.minReplicas (eq .autoscaling.kind "none")) }}{{ end }}
{{- end }}
{{- end }}
{{- $calls := dict "console" (list "incident" "list") "breaker" (list "breaker" "list") "verifier" (list "review" "list") "chaos" (list "chaos" "list") "lab" (list "gym" "list") "sentinel" (list "lockdown" "drill" "--expect" (toString $enforcers)) }}
{{- $hasToken := or .Values.secrets.tokens (eq (dig "operator" "role" "" .Values.tokens) "operator") }}
{{- range $name, $row := $services }}
{{- $host := include "thymus.host" (list $ $name) }}
{{- $call := and $hasToken (get $calls $name) }}
{{- $tls := and $call $.Values.secrets.tls }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "thymus.name" (list $ "test") }}-{{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "thymus.labels" (list $ "test") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "thymus.placement" (list $ "test") | nindent 2 }}
  containers:
    - name: test
      {{- include "thymus.image" $ | nindent 6 }}
      command: {{ prepend ($call | default (list "ready" $name "--host" $host)) "thymus" | toJson }}
      {{- if $call }}
      env:
        - { name: THYMUS_URL, value: "{{ ternary "http" "https" (empty $tls) }}://{{ $host }}:{{ $row.port }}" }
        - { name: THYMUS_TOKEN, valueFrom: { secretKeyRef: { name: {{ include "thymus.tokensSecret" $ | quote }}, key: operator } } }
        {{- if $tls }}
        - { name: SSL_CERT_FILE, value: /etc/thymus/tls/ca.crt }
        {{- end }}
      {{- end }}
      {{- include "thymus.commandResources" $ | nindent 6 }}
      {{- include "thymus.securityContext" $ | nindent 6 }}
  {{- with $tls }}
      volumeMounts: [{ name: ca, mountPath: /etc/thymus/tls, readOnly: true }]
  volumes: [{ name: ca, secret: { secretName: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] } }]
  {{- end }}
{{- end }}
