{{- /*
No hook: one before the install would not find the trial's broker, and one after it would wait for services that wait
for their topics. A Job cannot be changed, so it is named after its pod, and a change makes a new one.
*/}}
{{- define "thymus.topicsPod" -}}
{{- $this := list . "topics" }}
{{- $wiring := include "thymus.wiring" $this | fromYaml -}}
metadata:
  labels:
    {{- merge (include "thymus.labels" $this | fromYaml) .Values.pods.labels | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/config" (include "thymus.config" . | sha256sum)) .Values.pods.annotations | toYaml | nindent 4 }}
spec:
  restartPolicy: OnFailure
  serviceAccountName: {{ include "thymus.name" $this }}
  automountServiceAccountToken: false
  {{- include "thymus.placement" $this | nindent 2 }}
  containers:
    - name: topics
      {{- include "thymus.image" . | nindent 6 }}
      command: [thymus, topics, create]
      terminationMessagePolicy: FallbackToLogsOnError
      {{- include "thymus.commandResources" . | nindent 6 }}
      {{- include "thymus.securityContext" . | nindent 6 }}
      {{- toYaml $wiring.container | nindent 6 }}
  volumes:
    {{- toYaml $wiring.volumes | nindent 4 }}
{{- end }}

{{- if .Values.topics.enabled }}
{{- $pod := include "thymus.topicsPod" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "thymus.name" (list . "topics") }}-{{ sha256sum $pod | trunc 8 }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "thymus.labels" (list . "topics") | nindent 4 }}
spec:
  # It waits the broker out, as the services do.
  backoffLimit: 1000
  template:
    {{- $pod | nindent 4 }}
{{- end }}
