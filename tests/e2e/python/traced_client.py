"""An agent with OpenTelemetry's own SDK publishes a critical task, and prints its trace's id."""

import json
import sys

from confluent_kafka import Producer
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import inject
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

brokers, topic, prompt = sys.argv[1:]
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(timeout=120)))
with provider.get_tracer("agent").start_as_current_span("agent.ask") as span:
    headers: dict[str, str] = {}
    inject(headers)
    producer = Producer({"bootstrap.servers": brokers})
    producer.produce(topic, json.dumps({"prompt": prompt, "critical": True}), headers=headers)
    assert producer.flush(120) == 0
print(f"{span.get_span_context().trace_id:032x}")
