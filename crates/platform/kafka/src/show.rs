//! Any record as one JSON object, for people.

use serde_json::{Map, Value, json};

use crate::{Kafka, Record};

impl Kafka {
    /// The message, or with `envelope` that and its place, key and headers. Whatever is not a JSON
    /// object gets an envelope, and so does a dead letter, whose reason is in its headers.
    pub async fn show(&self, record: &Record, envelope: bool) -> Value {
        let envelope = envelope || *record.topic == self.topics().dead_letters();
        let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
        let (value, undecodable) = match self.codec().decode_any(record).await {
            Ok(message) if message.is_object() && !envelope => return message,
            Ok(message) => (message, None),
            Err(bad) => (
                record.value.as_deref().map_or(Value::Null, text),
                record.value.is_some().then_some(bad.message),
            ),
        };
        let headers: Map<_, _> = record
            .headers
            .iter()
            .map(|(name, value)| (name.clone(), text(value)))
            .collect();
        json!({
            "topic": &*record.topic, "partition": record.partition, "offset": record.offset,
            "key": record.key.as_deref().map(text), "headers": headers, "value": value, "undecodable": undecodable,
        })
    }
}
