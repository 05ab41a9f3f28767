{{/* The config file: what the chart fills in, the user's `config` over that, and the listeners over both. */}}
{{- define "thymus.config" -}}
{{- $own := dict }}
{{- range $section, $keys := .Values.config }}
{{- if not (kindIs "invalid" $keys) }}{{ $_ := set $own $section (deepCopy $keys) }}{{ end }}
{{- end }}
{{- $config := mergeOverwrite (include "thymus.filledIn" (list . $own) | fromYaml) $own }}
{{- range $name, $row := include "thymus.services" . | fromYaml }}
{{- $_ := set $config $name (set (get $config $name | default dict) "listen" (printf "%s:%v" $.Values.listenAddress $row.port)) }}
{{- end }}
{{- $_ := unset (dig "sentinel" "ghost" dict $config | default dict) "listen" }}
{{- range $service := list "router" "gateway" }}
{{- if include "thymus.standInSecret" (list $ $service) }}{{ $_ := set (get $config $service).privacy "key_file" "/etc/thymus/stand-in-key/key" }}{{ end }}
{{- end }}
{{- if .Values.chaos.enabled }}{{ $_ := set $config.chaos "enabled" true }}{{ end }}
{{- if and .Values.chaos.enabled .Values.chaos.kafkaProxy }}
{{- $proxy := dict "advertise" (include "thymus.host" (list . "chaos")) }}
{{- with $config.tls }}{{ $_ := set $proxy "tls" (deepCopy .) }}{{ end }}
{{- $proxy = mergeOverwrite $proxy ($config.chaos.kafka_proxy | default dict) (dict "listen" (printf "%s:9192" .Values.listenAddress)) }}
{{- $_ := set $config.chaos "kafka_proxy" $proxy }}
{{- end }}
{{- if .Values.lab.enabled }}{{ $_ := set $config.lab "tools_listen" (printf "%s:7472" .Values.listenAddress) }}{{ end }}
{{- include "thymus.checkConfig" (list . $config) }}
{{- toYaml $config }}
{{- end }}

{{- define "thymus.filledIn" -}}
{{- $ := first . }}
{{- $own := last . }}
{{- $secrets := $.Values.secrets }}
{{- $sasl := include "thymus.anyoneHas" (list $ "kafkaSasl") }}
{{- $certificate := include "thymus.anyoneHas" (list $ "kafkaCertificate") }}
{{- $set := include "thymus.properties" $own | fromYaml }}
{{- $oauth := or $.Values.kafkaTokenAudience (dig "kafka" "oauth" "" $own) }}
{{- $properties := dict }}
{{- if or $sasl $oauth $certificate $secrets.kafkaCa }}{{ $_ := set $properties "security.protocol" (ternary "SSL" "SASL_SSL" (empty (or $sasl $oauth))) }}{{ end }}
{{- if and $sasl (not $oauth) }}{{ $_ := set $properties "sasl.mechanism" "SCRAM-SHA-512" }}{{ end }}
{{- if $secrets.kafkaCa }}{{ $_ := set $properties "ssl.ca.location" "/etc/thymus/kafka-ca/ca.crt" }}{{ end }}
{{- if $certificate }}
{{- $_ := set $properties "ssl.certificate.location" "/etc/thymus/kafka-certificate/tls.crt" }}
{{- $_ := set $properties "ssl.key.location" "/etc/thymus/kafka-certificate/tls.key" }}
{{- end }}
{{- range $name, $_ := $set }}{{ $_ := unset $properties $name }}{{ end -}}
kafka:
  create_topics: {{ not $.Values.topics.enabled }}
  properties: {{ toJson $properties }}
  {{- if $.Values.kafkaTokenAudience }}
  oauth: { token_file: /etc/thymus/kafka-token/token }
  {{- else if and $sasl $oauth }}
  oauth: { client_secret_file: /etc/thymus/kafka-sasl/password }
  {{- else if $sasl }}
  property_files: { sasl.password: /etc/thymus/kafka-sasl/password }
  {{- end }}
  {{- if $.Values.trial.enabled }}
  bootstrap_servers: {{ include "thymus.host" (list $ "kafka") }}:9092
  {{- end }}
{{- if $secrets.schemaRegistry }}
schema_registry: { password_file: /etc/thymus/schema-registry/password }
{{- end }}
shutdown: { deadline: {{ max 1 (sub (int $.Values.pods.terminationGracePeriodSeconds) (add 5 (int $.Values.pods.drainSeconds))) }}s }
auth:
  tokens_file: /etc/thymus/tokens/tokens.yaml
  {{- if $secrets.oidc }}
  oidc: { client_secret_file: /etc/thymus/oidc/client-secret }
  {{- end }}
{{- if and $.Values.ingress.enabled $.Values.ingress.host }}
notifications: { hud_url: "https://{{ $.Values.ingress.host }}/" }
{{- end }}
{{- if $secrets.tls }}
tls: { certificate_file: /etc/thymus/tls/tls.crt, key_file: /etc/thymus/tls/tls.key }
{{- end }}
{{- $urls := dict }}
{{- range $name, $row := omit (include "thymus.services" $ | fromYaml) "console" }}
{{- $_ := set $urls $name (printf "%s://%s:%v" (ternary "https" "http" (not (empty (or $secrets.tls $own.tls)))) (include "thymus.host" (list $ $name)) $row.port) }}
{{- end }}
console:
  services: {{ toJson $urls }}
  {{- if $secrets.tls }}
  ca_file: /etc/thymus/services-ca/ca.crt
  {{- end }}
{{- if and $.Values.lab.enabled $urls.router }}
lab:
  router_url: {{ quote $urls.router }}
  {{- if and (include "thymus.labToken" $) (not (dig "lab" "router_token_file" "" $own)) }}
  router_token_env: LAB_ROUTER_TOKEN
  {{- end }}
{{- end }}
{{- if not (dig "gateway" "authority" "" $own) }}
gateway:
  authority:
    key_file: /etc/thymus/authority/tls.key
    {{- if $secrets.authority }}
    certificate_file: /etc/thymus/authority-certificate/tls.crt
    {{- end }}
{{- end }}
kubernetes:
  namespaces: {{ prepend $.Values.agents.namespaces $.Release.Namespace | uniq | toJson }}
{{- if $.Values.trial.enabled }}
router:
  backends:
    - { name: ollama, api: ollama, url: "http://{{ include "thymus.host" (list $ "ollama") }}:11434", model: {{ toJson $.Values.trial.ollama.model }}, locality: local }
{{- end }}
{{- $verifier := dict }}
{{- if ne $.Values.verifier.model.source "hub" }}{{ $_ := set $verifier "model" "/models/nli" }}{{ end }}
{{- if $.Values.trial.enabled }}
{{- $url := printf "http://%s:11434" (include "thymus.host" (list $ "shadow")) }}
{{- $_ := set $verifier "shadow" (dict "name" "shadow" "api" "ollama" "url" $url "model" $.Values.trial.shadow.model "locality" "local") }}
{{- end }}
verifier: {{ toJson $verifier }}
playbooks:
  embeddings: {{ ne $.Values.playbooks.model.source "none" }}
  {{- if has $.Values.playbooks.model.source (list "image" "volume") }}
  model: /models/minilm
  {{- end }}
  {{- if and $.Values.playbooks.handOffs (not (dig "playbooks" "key_env" "" $own)) }}
  key_file: /etc/thymus/hand-off-key/key
  {{- end }}
sentinel:
  {{- if not (dig "sentinel" "key_env" "" $own) }}
  key_file: /etc/thymus/key/key
  {{- end }}
  ghost:
    advertise: ["{{ $.Values.sentinel.ghostService }}.{{ $.Release.Namespace }}.svc:5432"]
{{- end }}

{{/* A config's kafka.properties, each under the one name that the chart knows it by. */}}
{{- define "thymus.properties" -}}
{{- $properties := dict }}
{{- range $name, $value := dig "kafka" "properties" dict . }}
{{- $_ := set $properties ($name | replace "_" "." | replace "sasl.mechanisms" "sasl.mechanism") $value }}
{{- end }}
{{- toYaml $properties }}
{{- end }}

{{/* Not empty if the key names a Secret for all pods or for any. */}}
{{- define "thymus.anyoneHas" -}}
{{- $ := first . }}
{{- $key := last . }}
{{- range concat (list "secrets" "topics" "sidecar") (include "thymus.services" $ | fromYaml | keys | sortAlpha) }}
{{- get (get $.Values .) $key }}
{{- end }}
{{- end }}

{{- define "thymus.checkConfig" -}}
{{- $ := first . }}
{{- $config := last . }}
{{- if not $config.kafka.bootstrap_servers }}
{{- fail "set config.kafka.bootstrap_servers to your brokers, or try thymus on a broker of its own with -f values-trial.yaml" }}
{{- end }}
{{- range $name, $_ := include "thymus.properties" $config | fromYaml }}
{{- if regexMatch `(password|secret|passphrase|key\.pem|jaas\.config)$` $name }}
{{- fail (printf "config.kafka.properties: %s would be readable in a ConfigMap; name a Secret under `secrets`, or mount one and use config.kafka.property_files" $name) }}
{{- end }}
{{- end }}
{{- range list (dig "schema_registry" "url" "" $config) (dig "telemetry" "otlp_endpoint" "" $config) }}
{{- if regexMatch "://[^/]*@" (toString .) }}{{ fail "a URL's password would be readable in a ConfigMap; use secrets.schemaRegistry, or OTEL_EXPORTER_OTLP_HEADERS from a Secret" }}{{ end }}
{{- end }}
{{- $webhooks := concat (dig "breaker" "webhooks" list $config | default list) (dig "sentinel" "webhooks" list $config | default list) (dig "lab" "webhooks" list $config | default list) }}
{{- range dig "breaker" "rules" list $config }}
{{- if kindIs "map" .action }}{{ $webhooks = append $webhooks (.action.webhook | default dict) }}{{ end }}
{{- end }}
{{- range dig "notifications" "channels" list $config }}
{{- if ne .kind "pagerduty" }}{{ $webhooks = append $webhooks . }}{{ end }}
{{- end }}
{{- range $webhooks }}
{{- if .url }}{{ fail "a webhook's url would be readable in a ConfigMap; put it in the Secret that secrets.webhooks names, and use url_env" }}{{ end }}
{{- end }}
{{- if and (dig "chaos" "enabled" false $config) (not $.Values.chaos.enabled) }}
{{- fail "config.chaos.enabled is set and chaos.enabled is not; set only chaos.enabled, which also runs the injector" }}
{{- end }}
{{- if not $config.kubernetes.namespaces }}
{{- fail "config.kubernetes.namespaces is empty, which would need rights in the whole cluster; list the namespaces, or leave it out" }}
{{- end }}
{{- end }}
