"""The broker that stands for MSK takes a token from Amazon's own signer, and only with the right secret."""

import json
import os
import sys

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka import KafkaException, Producer

settings = json.loads(sys.argv[1])


def is_let_in(secret, seconds):
    os.environ.update(AWS_ACCESS_KEY_ID="AKIDEXAMPLE", AWS_SECRET_ACCESS_KEY=secret, AWS_SESSION_TOKEN="a+b/c=")
    token, end = MSKAuthTokenProvider.generate_auth_token("eu-west-1")
    producer = Producer(
        {
            "bootstrap.servers": settings["bootstrap"],
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "OAUTHBEARER",
            "ssl.ca.location": settings["ca"],
            "oauth_cb": lambda _: (token, end / 1000),
        }
    )
    producer.poll(0.1)
    try:
        return bool(producer.list_topics(timeout=seconds).brokers)
    except KafkaException:
        return False


assert is_let_in(settings["secret"], 120)
assert not is_let_in("another", 2)
