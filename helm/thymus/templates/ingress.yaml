{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := .host | required "set ingress.host" }}
{{- if not $.Values.console.enabled }}{{ fail "the Ingress leads to the console; set console.enabled, or turn ingress.enabled off" }}{{ end }}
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
          - path: /
            pathType: Prefix
            backend: { service: { name: {{ include "thymus.name" (list $ "console") }}, port: { number: 7400 } } }
{{- end }}
{{- end }}
