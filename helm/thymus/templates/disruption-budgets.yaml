{{- range $name, $_ := include "thymus.services" . | fromYaml }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "thymus.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: {{ (include "thymus.settings" (list $ $name) | fromYaml).maxUnavailable | toJson }}
  selector:
    matchLabels:
      {{- include "thymus.selector" (list $ $name) | nindent 6 }}
{{- end }}
