# Values for Amazon MSK, provisioned or serverless, with IAM access control.
config:
  kafka:
    bootstrap_servers: boot-00000000.c1.kafka-serverless.eu-west-1.amazonaws.com:9098
    oauth: { aws_region: eu-west-1 }
pods:
  # With EKS Pod Identity, associate the role with each ServiceAccount instead.
  serviceAccountAnnotations: { eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/thymus" }
