{{/* The spec of a claim, from a `storage` section. */}}
{{- define "thymus.claim" -}}
accessModes: [ReadWriteOnce]
resources: { requests: { storage: {{ quote .size }} } }
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* What the server of (list $ NAME) shares with the Job that pulls its model. It ends inside the one container. */}}
{{- define "thymus.ollamaPod" -}}
{{- $ollama := get (first .).Values.trial (last .) -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
nodeSelector: {{ toJson $ollama.nodeSelector }}
tolerations:
  - { key: {{ quote $ollama.gpuResource }}, operator: Exists, effect: NoSchedule }
  {{- range $ollama.tolerations }}
  - {{ toJson . }}
  {{- end }}
volumes:
  - { name: models, persistentVolumeClaim: { claimName: {{ $ollama.storage.existingClaim | default (include "thymus.name" .) | quote }} } }
  - { name: tmp, emptyDir: {} }
containers:
  - name: ollama
    image: {{ quote $ollama.image }}
    env:
      - { name: HOME, value: /tmp }
      - { name: MODEL, value: {{ quote $ollama.model }} }
      - { name: OLLAMA_HOST, value: "{{ (first .).Values.listenAddress }}:11434" }
      - { name: OLLAMA_MODELS, value: /models }
      - { name: OLLAMA_NO_CLOUD, value: "1" }
      # A server that starts would otherwise delete what the other is still downloading.
      - { name: OLLAMA_NOPRUNE, value: "1" }
    volumeMounts:
      - { name: models, mountPath: /models }
      - { name: tmp, mountPath: /tmp }
    {{- include "thymus.securityContext" . | nindent 4 }}
{{- end }}

{{- define "thymus.pullPod" -}}
metadata:
  labels:
    {{- include "thymus.selector" (list (first .) "pull") | nindent 4 }}
spec:
  restartPolicy: OnFailure
  # The volume can be on one node only.
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "thymus.selector" . | nindent 14 }}
  {{- include "thymus.ollamaPod" . | nindent 2 }}
      command:
        - sh
        - -ec
        - |
          export OLLAMA_HOST=127.0.0.1:11434
          ollama serve &
          until ollama list; do sleep 1; done
          ollama show "$MODEL" >/dev/null || ollama pull "$MODEL"
      resources: { requests: { cpu: 100m, memory: 256Mi } }
{{- end }}
