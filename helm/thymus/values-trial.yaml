# Everything in one namespace, with one replica of each service: helm install -f values-trial.yaml
# The broker has one copy of its data and asks for no password, so this is for trying things.
trial:
  enabled: true

router: { replicas: 1 }
gateway: { replicas: 1 }
verifier: { replicas: 1 }
breaker: { replicas: 1 }
sentinel: { replicas: 1 }
lab: { replicas: 1 }
