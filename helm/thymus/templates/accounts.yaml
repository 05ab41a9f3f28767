{{- range $name, $_ := include "thymus.services" . | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "thymus.metadata" (list $ $name) | nindent 2 }}
  {{- with (get $.Values $name).serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
