"""Writes an invoice for each order, in one of three ways. `thymus chaos suite` tells them apart.

    python invoicer.py 127.0.0.1:9192 orders invoices right

`commits-early` commits an order before its invoice is written, and so loses some. `repeats` does not
remember what it has done, and so doubles some. `right` does neither.
"""

import json
import sys

from confluent_kafka import Consumer, KafkaException, Producer

bootstrap, orders, invoices, style = sys.argv[1:]
client = {"bootstrap.servers": bootstrap, "client.id": f"{invoices}-writer", "reconnect.backoff.max.ms": 200}
group = {"group.id": invoices, "auto.offset.reset": "earliest", "enable.auto.commit": False}
consumer = Consumer(client | group | {"heartbeat.interval.ms": 500})
gives_up_after = 1000 if style == "commits-early" else 0
producer = Producer(client | {"enable.idempotence": True, "message.timeout.ms": gives_up_after})
# A real application keeps these where its work is, such as in a unique column.
done = set()


def commit():
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as error:
        print(f"the orders will come again: {error}", flush=True)


consumer.subscribe([orders], on_assign=lambda *_: print("assigned", flush=True))
while True:
    batch = [record for record in consumer.consume(100, 0.1) if not record.error()]
    if batch and style == "commits-early":
        commit()
    for record in batch:
        order = json.loads(record.value())
        if style == "repeats" or order["id"] not in done:
            producer.produce(invoices, json.dumps({"id": order["id"], "due": 30}), record.key())
            done.add(order["id"])
    producer.flush()
    if batch and style != "commits-early":
        commit()
