{{/* Refuses a networkPolicy.restrictEgress that would cut a service off from what its config names. */}}

{{/* What (list $ NAME) calls beside Kafka and the other services: each URL, by what it is. */}}
{{- define "thymus.destinations" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $config := $.Values.config }}
{{- $urls := dict
  "kafka.oauth.token_url" (dig "kafka" "oauth" "token_url" "" $config)
  "schema_registry.url" (dig "schema_registry" "url" "" $config) }}
{{- if ne $name "topics" }}
{{- $_ := set $urls "auth.oidc.issuer" (dig "auth" "oidc" "issuer" "" $config) }}
{{- range dig "auth" "issuers" list $config }}{{ $_ := set $urls (print "the issuer " .issuer) (.jwks_url | default .issuer) }}{{ end }}
{{- end }}
{{- $lists := dict "router" (dig "router" "backends" list $config) "gateway" (dig "gateway" "components" list $config) }}
{{- range get $lists $name | default list }}{{ $_ := set $urls .name .url }}{{ end }}
{{- if eq $name "verifier" }}{{ $_ := set $urls "verifier.shadow" (dig "verifier" "shadow" "url" "" $config) }}{{ end }}
{{- if eq $name "console" }}{{ $_ := set $urls "console.narrator" (dig "console" "narrator" "url" "" $config) }}{{ end }}

{{- $hub := "https://huggingface.co" }}
{{- range (include "thymus.settings" . | fromYaml).env }}{{ if eq .name "HF_ENDPOINT" }}{{ $hub = .value }}{{ end }}{{ end }}
{{- with get (dict "verifier" "verifier" "gateway" "playbooks" "lab" "playbooks") $name }}
{{- if eq (get $.Values .).model.source "hub" }}
{{- $_ := set $urls (printf "its model, unless %s.model.source is image or volume," .) $hub }}
{{- end }}
{{- end }}
{{- if has $name (list "router" "gateway") }}
{{- $privacy := dig $name "privacy" dict $config | default dict }}
{{- range $privacy.policies }}
{{- if and (or (has "personal" .findings) (has "person_name" .findings)) (not (hasPrefix "/" (dig "names_model" "" $privacy))) }}
{{- $_ := set $urls "the model that finds names" $hub }}
{{- end }}
{{- end }}
{{- end }}

{{- /* A channel's URL is in a Secret, and only Slack's and PagerDuty's are sure to be on the internet. */}}
{{- $events := dict "breaker" (list "amber") "console" (list "amber") "sentinel" (list "amber" "lockdown" "drill") "verifier" (list "review") "lab" (list "action") }}
{{- range $channel := dig "notifications" "channels" list $config }}
{{- range get $events $name | default list }}
{{- if and (ne $channel.kind "webhook") (has . ($channel.events | default (list .))) }}
{{- $_ := set $urls (print "the channel " $channel.name) (printf "https://%s.com" $channel.kind) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $urls }}
{{- end }}

{{/*
Not empty unless it is certain that none of (list $ RULES URL) leads to the URL. An address or a name such as
`ollama.models` may be inside the cluster or outside it, and a Service's port need not be its pods'.
*/}}
{{- define "thymus.mayReach" -}}
{{- $ := first . }}
{{- $url := urlParse (last .) }}
{{- $host := $url.hostname }}
{{- $port := regexFind `:\d+$` $url.host | trimPrefix ":" | default (ternary 80 443 (eq $url.scheme "http")) | int }}
{{- $labels := splitList "." $host }}
{{- $namespace := "" }}
{{- if regexMatch `^[^.]+\.[^.]+\.svc(\.|$)` $host }}{{ $namespace = index $labels 1 }}{{ end }}
{{- $isOutside := and (not $namespace) (regexMatch `\.(com|net|org|io|ai|co|cloud|dev|app)$|^([^.]+\.){2,}[a-z]+$` $host) (not (contains ".svc" $host)) }}
{{- if not (or $namespace $isOutside) }}unknown{{ end }}
{{- range index . 1 }}
{{- $fits := or $namespace (not .ports) }}
{{- range .ports }}
{{- $fits = or $fits (not .port) (and (le (int .port) $port) (le $port (int (.endPort | default .port)))) }}
{{- end }}
{{- if and $fits (not .to) }}anywhere{{ end }}
{{- range ternary (.to | default list) list (not (empty $fits)) }}
{{- $chosen := dig "namespaceSelector" "matchLabels" "kubernetes.io/metadata.name" (ternary $namespace $.Release.Namespace (hasKey . "namespaceSelector")) . }}
{{- if or .ipBlock (and $namespace (eq $chosen $namespace)) }}there{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ NAME RULES). Behind a proxy, nothing is certain. */}}
{{- define "thymus.checkEgress" -}}
{{- $ := first . }}
{{- $name := index . 1 }}
{{- $rules := last . }}
{{- $hasProxy := false }}
{{- range (include "thymus.settings" (list $ $name) | fromYaml).env }}{{ $hasProxy = or $hasProxy (eq (upper .name) "HTTPS_PROXY") }}{{ end }}
{{- range $what, $url := include "thymus.destinations" (list $ $name) | fromJson }}
{{- if and $url (hasPrefix "http" $url) (not $hasProxy) (not (include "thymus.mayReach" (list $ $rules $url))) }}
{{- $key := ternary "networkPolicy" $name (eq $name "topics") }}
{{- fail (printf "networkPolicy.restrictEgress would cut %s off from %s at %s; add a rule to %s.egress" $name $what (urlParse $url).host $key) }}
{{- end }}
{{- end }}
{{- end }}
