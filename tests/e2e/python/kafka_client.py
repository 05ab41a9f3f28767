"""confluent-kafka publishes each task as Avro and as JSON, and decodes the results."""

import json
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

settings = json.loads(sys.argv[1])
schemas = Path(__file__).parents[3] / "schemas"
registry = SchemaRegistryClient({"url": settings["registry"]})
brokers = {"bootstrap.servers": settings["bootstrap"]}


def context(topic):
    return SerializationContext(settings["prefix"] + topic, MessageField.VALUE)


def read(topic, schema, count):
    """Reads with the published schema, as a user's program would."""
    avro = AvroDeserializer(registry, (schemas / schema).read_text())
    consumer = Consumer({**brokers, "group.id": context(topic).topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([context(topic).topic])
    messages, give_up = [], time.monotonic() + 180
    while len(messages) < count:
        assert time.monotonic() < give_up, f"only {messages} came"
        if (record := consumer.poll(0.2)) and not record.error():
            is_avro = settings["format"] == "avro"
            messages.append(avro(record.value(), context(topic)) if is_avro else json.loads(record.value()))
    consumer.close()
    return messages


common = {
    "kind": "reason",
    "agent": "billing",
    "max_tokens": 6,
    "deadline": datetime.now(UTC) + timedelta(minutes=10),
    "metadata": {"order": "7"},
}
tasks = {
    "plain": {"prompt": "Nothing to hide: 東京 🙂"},
    "secret": {"messages": [{"role": "system", "content": settings["key"]}, {"role": "user", "content": "Hello"}]},
}
to_avro = AvroSerializer(registry, (schemas / "task.avsc").read_text())
encoders = {
    "avro": lambda task: to_avro(task, context("router.tasks")),
    "json": lambda task: json.dumps(task, default=datetime.isoformat),
}
producer = Producer(brokers)
for form, encode in encoders.items():
    for name, task in tasks.items():
        producer.produce(context("router.tasks").topic, encode({**common, **task, "id": f"{form} {name}"}))
assert producer.flush(60) == 0

results = {result["id"]: result for result in read("router.results", "task_result.avsc", 4)}
for form in encoders:
    plain, secret = results[f"{form} plain"], results[f"{form} secret"]
    for result in plain, secret:
        assert (result["status"], result["agent"], result["metadata"]) == ("completed", "billing", {"order": "7"}), (
            result
        )
    assert plain["output"] == "re: Nothing to hide: 東京 🙂"
    assert (plain["route"]["locality"], plain["cost_usd"]) == ("cloud", 0.002)
    assert (secret["route"]["backend"], secret["route"]["sensitive"]) == ("ollama", True)
    assert secret["output"]
    assert 0 < secret["usage"]["completion_tokens"] <= 6

events = read("trace", "trace_event.avsc", 4)
assert {(event["kind"], event["subject"]) for event in events} == {("ROUTE_DECISION", name) for name in results}
