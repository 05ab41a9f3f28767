apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "thymus.metadata" (list . "config") | nindent 2 }}
data:
  thymus.yaml: |
    {{- include "thymus.config" . | nindent 4 }}
