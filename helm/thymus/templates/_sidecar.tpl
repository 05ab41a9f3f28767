{{/*
The keys that a pod's spec needs for the gateway to run beside an agent. A chart that depends on this one writes
  {{- include "thymus.sidecar" .Subcharts.thymus | nindent 6 }}

It names no user, and so runs as the pod's: only then can it see the agent's processes.
*/}}
{{- define "thymus.sidecar" -}}
{{- if not .Values.sidecar.enabled }}{{ fail "the sidecar needs its config; set sidecar.enabled" }}{{ end }}
{{- $inputs := include "thymus.inputs" (list . "sidecar") | fromYaml -}}
shareProcessNamespace: true
{{- include "thymus.pullSecrets" . }}
initContainers:
  - name: thymus-gateway
    restartPolicy: Always
    {{- include "thymus.image" . | nindent 4 }}
    command: [thymus, serve, gateway]
    ports: [{ containerPort: 7420 }]
    # It listens on loopback, where the kubelet cannot ask. The agent starts once this has passed.
    startupProbe:
      exec: { command: [thymus, ready, gateway] }
      periodSeconds: 2
      timeoutSeconds: 10
      failureThreshold: 300
    resources: {{ toJson .Values.sidecar.resources }}
    {{- include "thymus.securityContext" . | nindent 4 }}
    {{- pick $inputs "env" "volumeMounts" | toYaml | nindent 4 }}
volumes:
  {{- toYaml $inputs.volumes | nindent 2 }}
{{- end }}

{{/* The agent can read it, so it has only what a gateway reads: no tokens, no credentials, and no word of the decoys. */}}
{{- define "thymus.sidecarConfig" -}}
{{- $all := include "thymus.config" . | fromYaml }}
{{- $config := pick $all "kafka" "schema_registry" "telemetry" }}
{{- with .Values.config.shutdown }}{{ $_ := set $config "shutdown" . }}{{ end }}
{{- $_ := set $config "gateway" (set ($all.gateway | default dict) "listen" "127.0.0.1:7420") }}
{{- $_ := set $config.gateway "authority" dict }}
{{- range $config.gateway.components }}{{ $_ := unset . "credential" }}{{ end }}
{{- if dig "privacy" "policies" list $config.gateway }}
{{- $_ := set $config "router" (dict "privacy" (pick (dig "privacy" dict $all.router | default dict) "patterns" "allow" "disable")) }}
{{- end }}
{{- $_ := set $config "playbooks" (set (pick $all.playbooks "apply" "stage") "embeddings" false) }}
{{- $_ := set $config "breaker" (omit ($all.breaker | default dict) "listen" "rules" "webhooks") }}
{{- $_ := set $config "sentinel" (pick $all.sentinel "allow" "trusted_proxies") }}
{{- with $all.chaos }}{{ $_ := set $config "chaos" (omit . "listen" "kafka_proxy") }}{{ end }}
{{- toYaml $config }}
{{- end }}
