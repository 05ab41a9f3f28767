{{- range $name, $row := include "thymus.services" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "thymus.metadata" (list $ $name) | nindent 2 }}
  {{- with (get $.Values $name).serviceAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if eq $name "router" }}
  # A request may refer to items of an earlier response, which only the replica that wrote it has.
  sessionAffinity: ClientIP
  {{- end }}
  {{- $hasSessions := false }}
  {{- range dig "components" list ($.Values.config.gateway | default dict) }}{{ if or .command (eq (toString .mcp) "sse") }}{{ $hasSessions = true }}{{ end }}{{ end }}
  {{- if and (eq $name "gateway") $hasSessions }}
  # An MCP server's process or stream is on one replica.
  sessionAffinity: ClientIP
  {{- end }}
  {{- $hasProxy := and (eq $name "chaos") $.Values.chaos.kafkaProxy }}
  {{- if $hasProxy }}
  # The proxy tells a client's group from its other connections.
  sessionAffinity: ClientIP
  {{- end }}
  selector:
    {{- include "thymus.selector" (list $ $name) | nindent 4 }}
  ports:
    - { name: api, port: {{ $row.port }}, targetPort: api }
    - { name: health, port: {{ add1 $row.port }}, targetPort: health }
    {{- if $hasProxy }}
    {{- range untilStep 9192 (include "thymus.lastProxyPort" $ | add1 | int) 1 }}
    - { name: kafka-{{ . }}, port: {{ . }} }
    {{- end }}
    {{- end }}
{{- end }}
{{- if .Values.sentinel.enabled }}
---
# The ghost assets. Whoever connects raises an alert, so no monitor selects it.
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Values.sentinel.ghostService }}
  namespace: {{ quote .Release.Namespace }}
spec:
  selector:
    {{- include "thymus.selector" (list . "sentinel") | nindent 4 }}
  ports:
    - { name: postgres, port: 5432, targetPort: ghost }
    - { name: admin, port: 8080, targetPort: ghost }
{{- end }}
