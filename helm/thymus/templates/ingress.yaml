{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := .host | required "set ingress.host" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "thymus.metadata" (list $ "ingress") | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Operators' tokens cross it.
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range $name, $row := include "thymus.services" $ | fromYaml }}
          {{- range $row.paths }}
          - path: {{ . }}
            pathType: Prefix
            backend: { service: { name: {{ include "thymus.name" (list $ $name) }}, port: { number: {{ $row.port }} } } }
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
