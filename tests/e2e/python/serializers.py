"""Sends a task in each framing that Confluent's serializers write."""

import json
import sys

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

settings = json.loads(sys.argv[1])
registry = SchemaRegistryClient({"url": settings["registry"]})
producer = Producer({"bootstrap.servers": settings["bootstrap"]})
FIELDS = [{"name": name, "type": "string"} for name in ["id", "prompt"]]
AVRO = json.dumps({"type": "record", "name": "Task", "fields": FIELDS})
JSON = json.dumps({"title": "Task", "type": "object"})

for name, make in [
    ("avro", lambda conf: AvroSerializer(registry, AVRO, conf=conf)),
    ("json", lambda conf: JSONSerializer(JSON, registry, conf=conf)),
]:
    for place, conf in [("prefix", {}), ("header", {"schema.id.serializer": header_schema_id_serializer})]:
        context = SerializationContext(name, MessageField.VALUE, [])
        value = make(conf)({"id": f"{name}-{place}", "prompt": "Hi"}, context)
        assert bool(context.headers) == (place == "header")
        producer.produce(settings["topic"], value, headers=context.headers)
assert producer.flush(60) == 0
