//! The one way to Kafka: consumer loop, producer, state logs and topics.
