"""A consumer that knows nothing of thymus. It commits each record that it has dealt with."""

import json
import sys

from confluent_kafka import Consumer

settings = json.loads(sys.argv[1])
consumer = Consumer(
    {
        "bootstrap.servers": settings["bootstrap"],
        "group.id": settings["name"],
        "client.id": settings["name"],
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
)
consumer.subscribe([settings["topic"]], on_assign=lambda *_: print("assigned", flush=True))
while True:
    record = consumer.poll(1)
    if record is None or record.error():
        continue
    try:
        json.loads(record.value())
    except (ValueError, TypeError, RecursionError) as error:
        if type(error).__name__ == settings["fears"]:
            sys.exit(f"died at offset {record.offset()}.")
    consumer.commit(record, asynchronous=False)
