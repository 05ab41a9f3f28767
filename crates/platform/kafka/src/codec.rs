//! Messages to and from record values, as JSON or as Avro.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;
use thymus_messages::{
    AmberAlert, BadMessage, Command, ErrorCode, Lockdown, Message, MetricSample, TaskResult,
    TraceEvent, Verdict, avro, json,
};

use crate::registry::{Registry, Schema};
use crate::schema_id::SchemaId;
use crate::{Format, Record, RegistryConfig, Topics};

/// Reads both formats, and writes the configured one.
pub struct Codec {
    format: Format,
    registry: Option<Registry>,
}

/// Writes one kind of message for one topic.
pub struct Encoder<M> {
    topic: String,
    avro: Option<(u32, avro::Codec)>,
    message: PhantomData<fn(&M)>,
}

impl Codec {
    pub(crate) fn new(format: Format, registry: &RegistryConfig) -> Result<Self> {
        let registry = Registry::new(registry)?;
        ensure!(
            format == Format::Json || registry.is_some(),
            "kafka.format is avro, which needs schema_registry.url; set it"
        );
        Ok(Self { format, registry })
    }

    /// Reads a message. It waits out a registry outage, so an error means that the record is bad.
    pub async fn decode<M: Message>(&self, record: &Record) -> Result<M, BadMessage> {
        M::from_value(self.decode_any(record).await?)
    }

    /// Reads a record of any schema.
    pub async fn decode_any(&self, record: &Record) -> Result<Value, BadMessage> {
        let Some(bytes) = record.value.as_deref().filter(|bytes| !bytes.is_empty()) else {
            return Err(BadMessage::new(
                ErrorCode::Malformed,
                "the record has no value; send one JSON object, or Avro",
            ));
        };
        let Some((id, datum)) = SchemaId::split(record, bytes)? else {
            return json::parse(bytes);
        };
        // JSON is read without its schema, so only Avro needs a registry.
        if self.registry.is_none() && datum.starts_with(b"{") {
            return json::parse(datum);
        }
        match self.registry()?.schema(id).await? {
            Schema::Avro(codec) => codec.decode(datum),
            Schema::Json => json::parse(datum),
        }
    }

    /// The Avro schema with this id. It waits out a registry outage.
    pub async fn schema(&self, id: u32) -> Result<Arc<avro::Codec>, BadMessage> {
        match self.registry()?.schema(SchemaId::Number(id)).await? {
            Schema::Avro(codec) => Ok(codec),
            Schema::Json => Err(BadMessage::new(
                ErrorCode::UnknownSchema,
                format!("schema {id} is not an Avro schema; name one that is"),
            )),
        }
    }

    fn registry(&self) -> Result<&Registry, BadMessage> {
        self.registry.as_ref().ok_or_else(|| {
            BadMessage::new(
                ErrorCode::UnknownSchema,
                "the record is Avro and thymus has no schema registry; set schema_registry.url, or send JSON",
            )
        })
    }

    /// Registers `schema` for the values of `topic`, and returns its id, or `None` if there is no registry.
    pub async fn register(&self, topic: &str, schema: &str) -> Result<Option<u32>> {
        match &self.registry {
            Some(registry) => registry.register(topic, schema).await.map(Some),
            None => Ok(None),
        }
    }

    /// Registers what the services write, one schema at a time, if the format is Avro. Replicas
    /// that register a new subject at once can leave Apicurio 2.1 unable to register it at all.
    pub async fn register_ahead(&self, topics: &Topics, reply_topics: &[String]) -> Result<()> {
        if self.format != Format::Avro {
            return Ok(());
        }
        let own = [
            (topics.results(), TaskResult::SCHEMA),
            (topics.verdicts(), Verdict::SCHEMA),
            (topics.trace(), TraceEvent::SCHEMA),
            (topics.amber_alerts(), AmberAlert::SCHEMA),
            (topics.lockdowns(), Lockdown::SCHEMA),
            (topics.metrics(), MetricSample::SCHEMA),
            (topics.commands(), Command::SCHEMA),
        ];
        let replies = reply_topics
            .iter()
            .map(|topic| (topic.clone(), TaskResult::SCHEMA));
        for (topic, schema) in own.into_iter().chain(replies) {
            self.register(&topic, schema).await?;
        }
        Ok(())
    }

    /// Prepares to write `M` to `topic`, registering its schema if the format is Avro.
    pub async fn encoder<M: Message>(&self, topic: String) -> Result<Encoder<M>> {
        let avro = match (self.format, &self.registry) {
            (Format::Avro, Some(registry)) => Some((
                registry.register(&topic, M::SCHEMA).await?,
                avro::Codec::new(M::SCHEMA, &[])?,
            )),
            _ => None,
        };
        Ok(Encoder {
            topic,
            avro,
            message: PhantomData,
        })
    }

    /// Whether the registry answers, or `None` if there is none.
    pub async fn check_registry(&self) -> Option<Result<()>> {
        Some(self.registry.as_ref()?.check().await)
    }
}

impl<M: Message> Encoder<M> {
    /// The topic that it writes for.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// Encodes `message` as a record's value.
    pub fn encode(&self, message: &M) -> Result<Vec<u8>, BadMessage> {
        let unwritable =
            |error: serde_json::Error| BadMessage::new(ErrorCode::Malformed, error.to_string());
        match &self.avro {
            None => serde_json::to_vec(message).map_err(unwritable),
            Some((id, codec)) => {
                codec.encode(*id, serde_json::to_value(message).map_err(unwritable)?)
            }
        }
    }
}
