{{- /* Only the sentinel and the chaos injector call Kubernetes, and only in the namespaces that the config names. */}}
{{- $config := include "thymus.config" . | fromYaml }}
{{- $listPods := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list") }}
{{- $rules := dict "sentinel" dict "chaos" dict }}
{{- range $config.kubernetes.namespaces }}
{{- $_ := set $rules.sentinel . (list $listPods) }}
{{- $_ := set $rules.chaos . (list $listPods (dict "apiGroups" (list "") "resources" (list "pods/eviction") "verbs" (list "create"))) }}
{{- end }}

{{- $planted := dict }}
{{- range $config.sentinel.decoys }}
{{- range .plant }}
{{- with .secret }}
{{- if not (regexMatch "^[a-z0-9-]+/[a-z0-9.-]+$" .) }}{{ fail "config.sentinel.decoys: a Secret is named as NAMESPACE/NAME" }}{{ end }}
{{- $_ := set $planted (dir .) (append (get $planted (dir .) | default list) (base .)) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $namespace, $names := $planted }}
{{- $more := list (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (uniq $names) "verbs" (list "get" "patch")) }}
{{- if $.Values.sentinel.createSecrets }}
{{- $more = append $more (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "create")) }}
{{- end }}
{{- $_ := set $rules.sentinel $namespace (concat (get $rules.sentinel $namespace | default list) $more) }}
{{- end }}

{{- range $name, $byNamespace := $rules }}
{{- if (get $.Values $name).enabled }}
{{- range $namespace, $granted := $byNamespace }}
{{- $account := include "thymus.name" (list $ $name) }}
{{- $role := printf "%s.%s" $account $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "thymus.labels" (list $ $name) | nindent 4 }}
rules:
  {{- range $granted }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "thymus.labels" (list $ $name) | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }} }
subjects:
  - { kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
{{- end }}
