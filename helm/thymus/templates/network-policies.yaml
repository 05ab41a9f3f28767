{{- if .Values.networkPolicy.enabled }}
{{- $services := include "thymus.services" . | fromYaml }}
{{- $tests := include "thymus.peer" (list . "test") }}
{{- range $name, $row := $services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "thymus.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "thymus.selector" (list $ $name) | nindent 6 }}
  ingress:
    - ports: [{ port: {{ $row.port }} }]
      from:
        - {{ $tests }}
        {{- range $.Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
        {{- if and $.Values.console.enabled (not (has $name (list "console" "gateway"))) }}
        - {{ include "thymus.peer" (list $ "console") }}
        {{- end }}
        {{- if and $.Values.lab.enabled (eq $name "router") }}
        - {{ include "thymus.peer" (list $ "lab") }}
        {{- end }}
        {{- if $row.forAgents }}
        {{- range include "thymus.agentNamespaces" $ | fromJsonArray }}
        - namespaceSelector: {{ include "thymus.namespace" . }}
          podSelector: {{ include "thymus.agentSelector" $ }}
        {{- end }}
        {{- end }}
        {{- if and (eq $name "console") $.Values.ingress.enabled }}
        - namespaceSelector: {{ $.Values.ingress.controllerNamespace | required "set ingress.controllerNamespace, so that the NetworkPolicies let the controller in" | include "thymus.namespace" }}
        {{- end }}
    - ports: [{ port: {{ add1 $row.port }} }]
      from:
        - {{ $tests }}
        {{- if $.Values.chaos.enabled }}
        # Experiments probe health and metrics.
        - {{ include "thymus.peer" (list $ "chaos") }}
        {{- end }}
        {{- range $.Values.networkPolicy.monitoring }}
        - {{ toJson . }}
        {{- end }}
    {{- if eq $name "sentinel" }}
    # The ghost assets are there to be found.
    - ports: [{ port: 7442 }]
    {{- else if or (eq $name "lab") (and (eq $name "chaos") $.Values.chaos.kafkaProxy) }}
    {{- if eq $name "lab" }}
    # Agents under test call their tools here.
    - ports: [{ port: 7472 }]
    {{- else }}
    - ports: [{ port: 9192, endPort: {{ include "thymus.lastProxyPort" $ }} }]
    {{- end }}
      from:
        {{- range $.Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
        {{- range include "thymus.agentNamespaces" $ | fromJsonArray }}
        - namespaceSelector: {{ include "thymus.namespace" . }}
          podSelector: {{ include "thymus.agentSelector" $ }}
        {{- end }}
    {{- end }}
  {{- include "thymus.egress" (list $ $name) | nindent 2 }}
{{- end }}
{{- if .Values.topics.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "thymus.metadata" (list . "topics") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "thymus.selector" (list . "topics") | nindent 6 }}
  {{- include "thymus.egress" (list . "topics") | nindent 2 }}
{{- end }}
{{- with $services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "thymus.metadata" (list $ "test") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "thymus.selector" (list $ "test") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - {{ include "thymus.dnsRule" $ }}
    - to: [{{ include "thymus.peer" (prepend (keys . | sortAlpha) $) }}]
{{- end }}
{{- end }}
