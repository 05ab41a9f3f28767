{{/* What thymus's pods share. Each template takes (list $ NAME), where NAME is a section of the values. */}}

{{/* `pods`, with the section's lists added and its other keys in their place. */}}
{{- define "thymus.settings" -}}
{{- $ := first . }}
{{- $settings := deepCopy $.Values.pods }}
{{- range $key, $value := get $.Values (last .) | default dict }}
{{- if and (kindIs "slice" $value) (hasKey $settings $key) }}{{ $value = concat (get $settings $key) $value }}{{ end }}
{{- if has $key (list "labels" "annotations" "serviceAccountAnnotations") }}{{ $value = mergeOverwrite (get $settings $key | default dict) $value }}{{ end }}
{{- $_ := set $settings $key $value }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- define "thymus.securityContext" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  capabilities: { drop: [ALL] }
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{/* The keys of a pod's spec that say as whom, where and after what it runs. */}}
{{- define "thymus.placement" -}}
{{- $settings := include "thymus.settings" . | fromYaml -}}
enableServiceLinks: false
securityContext: {{ toJson $settings.podSecurityContext }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $settings $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with $settings.extraInitContainers }}
initContainers: {{ toJson . }}
{{- end }}
{{- include "thymus.pullSecrets" (first .) }}
{{- end }}

{{- define "thymus.pullSecrets" -}}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The Secret of the kind (list $ NAME KEY) with which NAME logs in to Kafka. */}}
{{- define "thymus.credential" -}}
{{- $ := first . }}
{{- $name := index . 1 }}
{{- $key := last . }}
{{- $inherited := ternary (get $.Values.gateway $key) "" (eq $name "sidecar") }}
{{- $secret := coalesce (get (get $.Values $name) $key) $inherited (get $.Values.secrets $key) }}
{{- if and (not $secret) (include "thymus.anyoneHas" (list $ $key)) }}
{{- fail (printf "other pods log in to Kafka with a %s, so set %s.%s or secrets.%s too" $key $name $key $key) }}
{{- end }}
{{- $secret | default "" }}
{{- end }}

{{/* `env`, `envFrom`, `volumeMounts` and `volumes`: the config, and only those Secrets that NAME needs. */}}
{{- define "thymus.inputs" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $secrets := $.Values.secrets }}
{{- $serves := not (has $name (list "topics" "sidecar")) }}
{{- $sasl := include "thymus.credential" (list $ $name "kafkaSasl") }}
{{- $inspects := get (dict "router" "router" "gateway" "gateway" "sidecar" "gateway") $name }}
{{- $files := list
  (list "kafka-sasl" $sasl "password")
  (list "kafka-ca" $secrets.kafkaCa "ca.crt")
  (list "kafka-certificate" (include "thymus.credential" (list $ $name "kafkaCertificate")) "tls.crt" "tls.key")
  (list "schema-registry" $secrets.schemaRegistry "password")
  (list "oidc" (ternary $secrets.oidc "" (eq $name "console")) "client-secret")
  (list "api-keys" (ternary $secrets.apiKeys "" (eq $name "router")))
  (list "tool-keys" (ternary $secrets.toolKeys "" (eq $name "gateway")))
  (list "authority" (ternary ($secrets.authority | default (include "thymus.name" (list $ "authority"))) "" (eq $name "gateway")) "tls.key")
  (list "authority-certificate" (ternary $secrets.authority "" (eq $name "gateway")) "tls.crt")
  (list "tokens" (ternary (include "thymus.tokensSecret" $) "" $serves) "tokens.yaml")
  (list "tls" (ternary $secrets.tls "" $serves) "tls.crt" "tls.key")
  (list "services-ca" (ternary $secrets.tls "" (has $name (list "console" "lab"))) "ca.crt")
  (list "key" (ternary (include "thymus.keySecret" $) "" (eq $name "sentinel")) "key")
  (list "stand-in-key" (include "thymus.standInSecret" (list $ $inspects)) "key")
  (list "hand-off-key" (ternary (include "thymus.handOffSecret" $) "" (and (eq $name "gateway") $.Values.playbooks.handOffs)) "key") }}
{{- $section := get (dict "verifier" "verifier" "gateway" "playbooks" "lab" "playbooks") $name }}
{{- $model := dig $section "model" (dict "source" "none") $.Values.AsMap }}
{{- /* A privacy policy may ask for names, whose model is then downloaded. */}}
{{- if and (not $section) (dig "privacy" "policies" list (get $.Values.config $inspects | default dict)) }}
{{- $section = "privacy" }}
{{- $model = dict "source" "hub" }}
{{- end -}}
env:
  - { name: THYMUS_CONFIG, value: /etc/thymus/config/thymus.yaml }
  - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
  - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
  {{- with $sasl }}
  - { name: THYMUS_KAFKA__{{ ternary "OAUTH__CLIENT_ID" "PROPERTIES__SASL_USERNAME" (not (empty (dig "kafka" "oauth" "" $.Values.config))) }}, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: username, optional: true } } }
  {{- end }}
  {{- with $secrets.schemaRegistry }}
  - { name: THYMUS_SCHEMA_REGISTRY__USERNAME, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: username } } }
  {{- end }}
  {{- if $section }}
  - {{ ternary "{ name: HF_HOME, value: /models }" `{ name: HF_HUB_OFFLINE, value: "1" }` (eq $model.source "hub") }}
  {{- end }}
  {{- if eq $name "lab" }}
  - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
  {{- with include "thymus.labToken" $ }}
  - { name: LAB_ROUTER_TOKEN, valueFrom: { secretKeyRef: { name: {{ include "thymus.tokensSecret" $ | quote }}, key: {{ quote . }} } } }
  {{- end }}
  {{- if $secrets.tls }}
  # The router's authority, beside the system's.
  - { name: SSL_CERT_FILE, value: /etc/thymus/services-ca/ca.crt }
  - { name: SSL_CERT_DIR, value: /etc/ssl/certs }
  {{- end }}
  {{- end }}
envFrom:
  {{- with get (dict "router" $secrets.apiKeys "gateway" $secrets.toolKeys "breaker" $secrets.webhooks "sentinel" $secrets.webhooks "console" $secrets.webhooks "lab" $secrets.webhooks "verifier" $secrets.webhooks) $name }}
  - secretRef: { name: {{ quote . }} }
  {{- else }} []
  {{- end }}
volumeMounts:
  - { name: thymus-config, mountPath: /etc/thymus/config, readOnly: true }
  {{- $hasTmp := false }}
  {{- if ne $name "sidecar" }}
  {{- range (include "thymus.settings" . | fromYaml).volumeMounts }}{{ $hasTmp = or $hasTmp (eq (clean .mountPath) "/tmp") }}{{ end }}
  {{- end }}
  {{- if not $hasTmp }}
  - { name: thymus-tmp, mountPath: /tmp }
  {{- end }}
  {{- if $.Values.kafkaTokenAudience }}
  - { name: thymus-kafka-token, mountPath: /etc/thymus/kafka-token, readOnly: true }
  {{- end }}
  {{- range $files }}
  {{- if index . 1 }}
  - { name: thymus-{{ first . }}, mountPath: /etc/thymus/{{ first . }}, readOnly: true }
  {{- end }}
  {{- end }}
  {{- $source := $model.source }}
  {{- if eq $source "hub" }}
  - { name: thymus-model, mountPath: /models }
  {{- else if eq $source "volume" }}
  - { name: thymus-model, mountPath: /models/{{ ternary "nli" "minilm" (eq $name "verifier") }}, readOnly: true }
  {{- end }}
volumes:
  - { name: thymus-config, configMap: { name: {{ include "thymus.name" (list $ (ternary "sidecar" "config" (eq $name "sidecar"))) }} } }
  - { name: thymus-tmp, emptyDir: { sizeLimit: 4Gi } }
  {{- with $.Values.kafkaTokenAudience }}
  - { name: thymus-kafka-token, projected: { sources: [{ serviceAccountToken: { path: token, audience: {{ quote . }}, expirationSeconds: 3600 } }] } }
  {{- end }}
  {{- range $files }}
  {{- if index . 1 }}
  - name: thymus-{{ first . }}
    secret:
      secretName: {{ index . 1 | quote }}
      {{- if gt (len .) 2 }}
      items:
        {{- range slice . 2 }}
        - { key: {{ . }}, path: {{ . }} }
        {{- end }}
      {{- end }}
  {{- end }}
  {{- end }}
  {{- if eq $source "hub" }}
  - { name: thymus-model, emptyDir: { sizeLimit: 4Gi } }
  {{- else if eq $source "volume" }}
  {{- $volume := $model.volume | default "" | required (printf "%s.model.source is volume, so set %s.model.volume" $section $section) }}
  - {{ merge (dict "name" "thymus-model") $volume | toJson }}
  {{- end }}
{{- end }}

{{/* The same with the user's own added, split into a `container`'s keys and the pod's `volumes`. */}}
{{- define "thymus.wiring" -}}
{{- $inputs := include "thymus.inputs" . | fromYaml }}
{{- with $inputs.Error }}{{ fail . }}{{ end }}
{{- $settings := include "thymus.settings" . | fromYaml }}
{{- range $key, $list := $inputs }}{{ $_ := set $inputs $key (concat $list (get $settings $key | default list)) }}{{ end }}
{{- if not $inputs.envFrom }}{{ $_ := unset $inputs "envFrom" }}{{ end }}
{{- toYaml (dict "container" (omit $inputs "volumes") "volumes" $inputs.volumes) }}
{{- end }}

{{/* The resources of a pod that runs one command. */}}
{{- define "thymus.commandResources" -}}
resources: { requests: { cpu: 50m, memory: 64Mi }, limits: { memory: 256Mi } }
{{- end }}
