apiVersion: v2
name: thymus
description: The immune system for fleets of AI agents that talk over Kafka
type: application
version: 0.1.0
appVersion: "0.1.0"
# Pods sleep before they stop, and the gateway's sidecar is a native one.
kubeVersion: ">=1.30.0-0"
keywords: [agents, kafka, llm, circuit-breaker]
annotations:
  licenses: Apache-2.0
