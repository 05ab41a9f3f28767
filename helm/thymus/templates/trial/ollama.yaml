{{- /*
A NetworkPolicy cannot tell a pull from what comes after it. So a server never has a way out:
a Job pulls its model onto its volume, and it is ready once that is there.
*/}}
{{- if .Values.trial.enabled }}
{{- range $name, $caller := dict "ollama" "router" "shadow" "verifier" }}
{{- $this := list $ $name }}
{{- $ollama := get $.Values.trial $name }}
{{- if not $ollama.storage.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  {{- include "thymus.claim" $ollama.storage | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "thymus.selector" $this | nindent 4 }}
  ports: [{ name: ollama, port: 11434 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  # The first pull is of several gigabytes.
  progressDeadlineSeconds: 3600
  selector:
    matchLabels:
      {{- include "thymus.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "thymus.labels" $this | nindent 8 }}
    spec:
      {{- with $ollama.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- include "thymus.ollamaPod" $this | nindent 6 }}
          command: [ollama, serve]
          ports: [{ name: ollama, containerPort: 11434 }]
          readinessProbe:
            exec: { command: [ollama, show, {{ quote $ollama.model }}] }
            periodSeconds: 10
            timeoutSeconds: 10
          {{- $resources := deepCopy $ollama.resources }}
          {{- with int $ollama.gpus }}{{ $_ := merge $resources (dict "limits" (dict $ollama.gpuResource .)) }}{{ end }}
          resources: {{ toJson $resources }}
{{- $pull := include "thymus.pullPod" $this }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "thymus.name" $this }}-pull-{{ sha256sum $pull | trunc 8 }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "thymus.labels" (list $ "pull") | nindent 4 }}
spec:
  backoffLimit: 20
  template:
    {{- $pull | nindent 4 }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "thymus.selector" $this | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 11434 }]
      from: [{{ include "thymus.peer" (list $ $caller) }}]
{{- end }}
{{- end }}
{{- end }}
