{{- $config := include "thymus.config" . | fromYaml }}
{{- $prefix := dig "kafka" "topic_prefix" "thymus." $config }}
{{- $properties := include "thymus.properties" $config | fromYaml }}
{{- $protocol := get $properties "security.protocol" | upper }}
{{- /* KEDA looks a name up from its own namespace. */}}
{{- $brokers := list }}
{{- range splitList "," (nospace $config.kafka.bootstrap_servers) }}
{{- $brokers = append $brokers (regexReplaceAll `^([A-Za-z][A-Za-z0-9-]*)(:\d+)?$` . (printf "${1}.%s.svc${2}" $.Release.Namespace)) }}
{{- end }}
{{- range $name, $_ := include "thymus.services" . | fromYaml }}
{{- $this := list $ $name }}
{{- with (get $.Values $name).autoscaling }}
{{- if and (ne .kind "none") (gt (int .minReplicas) (int .maxReplicas)) }}
{{- fail (printf "%s.autoscaling.minReplicas is above its maxReplicas" $name) }}
{{- end }}
{{- if eq .kind "hpa" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "thymus.name" $this }} }
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: {{ int .cpuPercent }} } }
{{- else if eq .kind "keda" }}

{{- /* Each is a consumer group and its topic after the prefix, and the lag that one replica should have. */}}
{{- $watched := list (list "verifier" (print $prefix "verifier.requests") .lag) (list "verifier.tasks" (print $prefix "internal.verifier.submissions") .lag) }}
{{- if eq $name "router" }}
{{- $scaling := . }}
{{- $watched = list }}
{{- range prepend (dig "router" "agent_topics" dict $config | default dict | keys | sortAlpha) (print $prefix "router.tasks") }}
{{- $watched = append $watched (list "router" . $scaling.lag) }}
{{- end }}
{{- range ternary (list "local-small" "local-large" "any-small" "any-large" "limited") list (gt (int .parkedLag) 0) }}
{{- $watched = append $watched (list (print "router.parked." .) (print $prefix "internal.router.parked." .) $scaling.parkedLag) }}
{{- end }}
{{- end }}

{{- $references := list }}
{{- with include "thymus.credential" (list $ $name "kafkaSasl") }}
{{- $references = append $references (list "password" . "password") }}
{{- if not (hasKey $properties "sasl.username") }}{{ $references = append $references (list "username" . "username") }}
{{- else }}{{ fail "KEDA reads the user's name from the Secret; move sasl.username from the config to its key `username`" }}{{ end }}
{{- end }}
{{- with $.Values.secrets.kafkaCa }}{{ $references = append $references (list "ca" . "ca.crt") }}{{ end }}
{{- with include "thymus.credential" (list $ $name "kafkaCertificate") }}
{{- $references = concat $references (list (list "cert" . "tls.crt") (list "key" . "tls.key")) }}
{{- end }}
{{- with $references }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  secretTargetRef:
    {{- range . }}
    - { parameter: {{ first . }}, name: {{ index . 1 | quote }}, key: {{ last . }} }
    {{- end }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "thymus.name" $this }} }
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  triggers:
    # HTTP and gRPC calls leave no lag.
    - { type: cpu, metricType: Utilization, metadata: { value: {{ int .cpuPercent | quote }} } }
    {{- range $watched }}
    - type: kafka
      metadata:
        bootstrapServers: {{ join "," $brokers | quote }}
        consumerGroup: {{ print $prefix (first .) | quote }}
        topic: {{ index . 1 | quote }}
        lagThreshold: {{ last . | int | quote }}
        offsetResetPolicy: earliest
        {{- if hasSuffix "SSL" $protocol }}
        tls: enable
        {{- end }}
        {{- if hasPrefix "SASL" $protocol }}
        {{- $mechanisms := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" }}
        sasl: {{ get $mechanisms (get $properties "sasl.mechanism" | upper) | required "the chart sets KEDA up for the SASL mechanisms PLAIN and SCRAM; for another, use kind: hpa" }}
        {{- end }}
      {{- if $references }}
      authenticationRef: { name: {{ include "thymus.name" $this }} }
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
