{{- $config := include "thymus.config" . }}
{{- range $name, $row := include "thymus.services" . | fromYaml }}
{{- $this := list $ $name }}
{{- $settings := include "thymus.settings" $this | fromYaml }}
{{- $wiring := include "thymus.wiring" $this | fromYaml }}
{{- $labels := include "thymus.labels" $this | fromYaml }}
{{- if and $.Values.chaos.enabled (has $name $.Values.chaos.targets) }}{{ $_ := set $labels "thymus.chaos" "true" }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  {{- if eq (dig "autoscaling" "kind" "none" $settings) "none" }}
  replicas: {{ int $settings.replicas }}
  {{- end }}
  # A pod that cannot use a new config never becomes ready, and then no old one stops.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      {{- include "thymus.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge $labels $settings.labels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (sha256sum $config)) $settings.annotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "thymus.name" $this }}
      automountServiceAccountToken: {{ or (has $name (list "sentinel" "chaos")) (not (empty (dig "auth" "kubernetes" "" $.Values.config))) }}
      terminationGracePeriodSeconds: {{ int $settings.terminationGracePeriodSeconds }}
      {{- include "thymus.placement" $this | nindent 6 }}
      topologySpreadConstraints:
        {{- range $settings.topologySpreadConstraints }}
        - {{ toJson . }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "thymus.selector" $this | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: {{ $name }}
          {{- include "thymus.image" $ | nindent 10 }}
          command: [thymus, serve, {{ $name }}]
          ports:
            - { name: api, containerPort: {{ $row.port }} }
            - { name: health, containerPort: {{ add1 $row.port }} }
            {{- if eq $name "sentinel" }}
            - { name: ghost, containerPort: 7442 }
            {{- else if eq $name "lab" }}
            - { name: tools, containerPort: 7472 }
            {{- end }}
          # Neither depends on Kafka once the pod is ready, so an outage there restarts nothing.
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 2
            timeoutSeconds: 5
          {{- with int $settings.drainSeconds }}
          lifecycle:
            preStop: { sleep: { seconds: {{ . }} } }
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $settings.resources }}
          {{- include "thymus.securityContext" $ | nindent 10 }}
          {{- toYaml $wiring.container | nindent 10 }}
        {{- range $settings.extraContainers }}
        - {{ toJson . }}
        {{- end }}
      volumes:
        {{- toYaml $wiring.volumes | nindent 8 }}
{{- end }}
