//! Publishes bad records as dead letters, with the reason, so that their partition can move on.

use thymus_messages::{BadMessage, Safeguards, TraceKind};

use crate::{Entry, Kafka, Outgoing, Producer, Record, TraceLog, metrics};

/// Fits a topic that was created with Kafka's default limit.
const KEPT_BYTES: usize = 900_000;
const KEPT_KEY_BYTES: usize = 1024;
const KEPT_SAFEGUARDS: usize = 16;

pub(crate) struct DeadLetters {
    topic: String,
    producer: Producer,
    trace: TraceLog,
}

impl DeadLetters {
    pub fn new(kafka: &Kafka, trace: TraceLog) -> Self {
        Self {
            topic: kafka.topics().dead_letters(),
            producer: kafka.producer().clone(),
            trace,
        }
    }

    /// Returns once the dead letter is acknowledged. The value is cut until the topic takes it.
    pub async fn publish(&self, record: &Record, bad: &BadMessage) {
        let size = record.value.as_ref().map_or(0, Vec::len);
        let mut kept = size;
        while self
            .producer
            .publish(self.letter(record, bad, kept))
            .await
            .is_err()
        {
            if kept == 0 {
                tracing::error!(
                    topic = self.topic,
                    "the topic refuses even an empty dead letter; raise its max.message.bytes"
                );
                tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            }
            kept = if kept > KEPT_BYTES {
                KEPT_BYTES
            } else {
                kept / 4
            };
        }
        // The reason may name a field of the sender's, so only the code goes further.
        let (code, position) = (bad.code.as_str(), record.position());
        metrics::DEAD_LETTERS
            .with_label_values(&[&*record.topic, code])
            .inc();
        tracing::debug!(record = position, code, "set a bad record aside");
        self.trace.routine(
            Entry::new(TraceKind::DeadLetter, position, code).traced(record.trace_parent()),
        );
    }

    fn letter<'a>(&'a self, record: &'a Record, bad: &BadMessage, kept: usize) -> Outgoing<'a> {
        let cut = |bytes: &'a [u8], limit: usize| bytes.get(..limit).unwrap_or(bytes);
        let value = record.value.as_deref();
        let letter = Outgoing::new(
            &self.topic,
            record.key.as_deref().map(|key| cut(key, KEPT_KEY_BYTES)),
            value.map(|value| cut(value, kept)),
        )
        .header("thymus-source-topic", &*record.topic)
        .header("thymus-source-partition", record.partition.to_string())
        .header("thymus-source-offset", record.offset.to_string())
        .with_schema_of(record)
        .header("thymus-code", bad.code.as_str())
        .header("thymus-reason", bad.message.as_str())
        .traced(record.trace_parent());
        // The experiment's header is kept, so that nobody is paged for chaos noise.
        let from_chaos = record.headers.iter().filter(|(name, value)| {
            name.starts_with("thymus-chaos-") && name.len() + value.len() <= KEPT_KEY_BYTES
        });
        let letter = from_chaos.take(4).fold(letter, |letter, (name, value)| {
            letter.header(name, &value[..])
        });
        let letter = with_safeguards(letter, record);
        match value.filter(|value| value.len() > kept) {
            Some(whole) => letter.header("thymus-cut-from-bytes", whole.len().to_string()),
            None => letter,
        }
    }
}

/// Keeps the headers that ask for privacy, verification or a session, which a replay must honour.
/// If one cannot be kept, the letter asks to stay local.
fn with_safeguards<'a>(mut letter: Outgoing<'a>, record: &'a Record) -> Outgoing<'a> {
    let mut are_all_kept = record.all_headers().is_ok();
    let headers = record.headers.iter();
    let safeguards = headers.filter(|(name, _)| Safeguards::is_header(name));
    for (index, (name, value)) in safeguards.enumerate() {
        if index < KEPT_SAFEGUARDS && name.len() + value.len() <= KEPT_KEY_BYTES {
            letter = letter.header(name, &value[..]);
        } else {
            are_all_kept = false;
        }
    }
    match are_all_kept {
        true => letter,
        false => letter.header("x-thymus-privacy", "local"),
    }
}
