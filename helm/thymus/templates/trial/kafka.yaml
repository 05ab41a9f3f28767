{{- if .Values.trial.enabled }}
{{- $this := list . "kafka" }}
{{- $kafka := .Values.trial.kafka }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
data:
  server.properties: |
    process.roles=broker,controller
    node.id=1
    listeners=PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
    advertised.listeners=PLAINTEXT://{{ include "thymus.host" $this }}:9092
    controller.listener.names=CONTROLLER
    controller.quorum.voters=1@127.0.0.1:9093
    log.dirs=/data/kafka
    auto.create.topics.enable=false
    offsets.topic.replication.factor=1
    offsets.topic.num.partitions=4
    transaction.state.log.replication.factor=1
    transaction.state.log.min.isr=1
    group.initial.rebalance.delay.ms=0
---
apiVersion: v1
kind: Service
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "thymus.selector" $this | nindent 4 }}
  ports: [{ name: kafka, port: 9092 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "thymus.name" $this }}
  selector:
    matchLabels:
      {{- include "thymus.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "thymus.selector" $this | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 }
      containers:
        - name: kafka
          image: {{ quote $kafka.image }}
          # The image's own entry point writes to its root file system.
          command:
            - sh
            - -ec
            - |
              /opt/kafka/bin/kafka-storage.sh format --ignore-formatted --cluster-id dGh5bXVzLXRyaWFsLWthZg --config /etc/trial/server.properties
              exec /opt/kafka/bin/kafka-server-start.sh /etc/trial/server.properties
          env:
            - { name: KAFKA_HEAP_OPTS, value: -Xmx512m }
            - { name: LOG_DIR, value: /tmp/logs }
          ports: [{ name: kafka, containerPort: 9092 }]
          readinessProbe:
            tcpSocket: { port: kafka }
            periodSeconds: 2
          resources: {{ toJson $kafka.resources }}
          {{- include "thymus.securityContext" . | nindent 10 }}
          volumeMounts:
            - { name: settings, mountPath: /etc/trial, readOnly: true }
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: settings, configMap: { name: {{ include "thymus.name" $this }} } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        {{- include "thymus.claim" $kafka.storage | nindent 8 }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "thymus.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "thymus.selector" $this | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 9092 }]
      from:
        - {{ include "thymus.peer" (concat (list . "topics") (include "thymus.services" . | fromYaml | keys | sortAlpha)) }}
        {{- $scalesByLag := has "keda" (list .Values.router.autoscaling.kind .Values.verifier.autoscaling.kind) }}
        {{- range concat $kafka.clients (ternary .Values.networkPolicy.keda list $scalesByLag) }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
