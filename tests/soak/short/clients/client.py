"""As Client.java does, with confluent-kafka. The first argument is its settings, as JSON."""

import json
import sys
from pathlib import Path

from confluent_kafka import Consumer, Producer

common, topic, go_on = json.loads(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
codecs = ["gzip", "snappy", "lz4", "zstd"]
producers = [Producer(common | {"compression.type": codec, "enable.idempotence": True}) for codec in codecs]
consumer = Consumer(common | {"group.id": topic, "auto.offset.reset": "earliest"})
consumer.subscribe([topic])
for turn in (1, 2):
    awaited = set()
    for codec, producer in zip(codecs, producers, strict=True):
        for number in range(12):
            awaited.add(key := f"{turn}-{codec}-{number}".encode())
            producer.produce(topic, b"kept" * 100, key, number % 3)
        assert producer.flush(120) == 0
    count = len(awaited)
    while awaited:
        if (record := consumer.poll(1)) and not record.error():
            assert record.value() == b"kept" * 100
            awaited.remove(record.key())
    print(f"round {turn} read [{count}]", flush=True)
    while not go_on.exists():
        consumer.poll(0.05)
