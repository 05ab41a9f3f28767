{{- $names := include "thymus.services" . | fromYaml | keys | sortAlpha }}
{{- range $name := ternary (append $names "topics") $names .Values.topics.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "thymus.metadata" (list $ $name) | nindent 2 }}
  {{- with (include "thymus.settings" (list $ $name) | fromYaml).serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
