"""Acts as the agents and the operator of the fleet that a script's one argument describes."""

import json
import sys
import time
import urllib.error
import urllib.request
from functools import cache

from confluent_kafka import Producer

settings = json.loads(sys.argv[1])
tokens = settings["tokens"]
LIMIT = 120


def fetch(url, headers, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json", **headers})
    try:
        with urllib.request.urlopen(request, timeout=LIMIT) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def call(component, agent="billing", **headers):
    """The status of a call through the gateway."""
    headers = {f"x-{name}": str(value) for name, value in {**headers, "thymus-token": tokens[agent]}.items()}
    return fetch(f"{settings['gateway']}/{component}/x", headers)[0]


def console(path, body=None, caller="operator"):
    status, answer = fetch(settings["console"] + path, {"authorization": f"Bearer {tokens[caller]}"}, body)
    assert status == 200, (path, status, answer)
    return json.loads(answer)


@cache
def producer():
    return Producer({"bootstrap.servers": settings["bootstrap"]})


def publish(topic, **message):
    producer().produce(settings["prefix"] + topic, json.dumps(message))
    producer().flush()


def until(check):
    give_up = time.monotonic() + LIMIT
    while not check():
        assert time.monotonic() < give_up
        time.sleep(0.05)
