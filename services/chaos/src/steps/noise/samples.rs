//! Gathers the samples to mutate, except any that hold a secret or a decoy, or cannot be scanned.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use thymus_faults::EXPERIMENT_HEADER;
use thymus_kafka::{Cluster, Record, Start, Tail, Tailed, check_topic_name};
use thymus_messages::{BadMessage, Sensor, avro};
use thymus_runtime::Problem;
use tokio::time::timeout;

use super::Noise;
use crate::bad_records::Sample;
use crate::injector::{Injector, refused};
use crate::steps::PlanContext;
use crate::{MOST_SAMPLES, validate};

const RECENT_RECORDS: usize = 200;
const SCHEMA_EXAMPLES: u64 = 64;
const MAX_WAIT: Duration = Duration::from_secs(20);

impl Noise {
    /// Returns the samples and a description of them. With no samples, the generator makes its own.
    pub(super) async fn gather(
        &self,
        context: &PlanContext<'_>,
        cluster: &Cluster,
        is_for_tests: bool,
    ) -> Result<(Vec<Sample>, String), Problem> {
        validate::ensure(
            self.samples_file.is_none() && self.schema_file.is_none(),
            "an injector opens no file; run the experiment with `thymus chaos run`, or write `samples` or `schema` into it",
        )?;
        validate::ensure(
            self.samples.len() <= MOST_SAMPLES,
            "a step takes 1,000 samples at most",
        )?;
        let injector = context.injector;
        let has_schema = self.schema.is_some() || self.schema_id.is_some();
        let (found, what) = match (&self.samples[..], &self.from_topic, has_schema) {
            ([], None, false) => return Ok((Vec::new(), "small tasks".to_owned())),
            ([], None, true) => return self.of_schema(context, is_for_tests).await,
            ([_, ..], None, false) => (
                self.samples
                    .iter()
                    .map(|value| harmless(injector, value, None))
                    .collect(),
                "samples".to_owned(),
            ),
            ([], Some(topic), false) => {
                let recent = timeout(MAX_WAIT, recent(injector, cluster, topic))
                    .await
                    .context("it could not be read within 20 s");
                (
                    recent
                        .flatten()
                        .map_err(|error| refused(format!("`from_topic`: {error:#}")))?,
                    format!("recent records of {topic}"),
                )
            }
            _ => {
                return Err(Problem::invalid(
                    "give one of `samples`, `from_topic` and a schema",
                ));
            }
        };
        let (count, samples) = (found.len(), Vec::from_iter(found.into_iter().flatten()));
        let left_out = format!(
            "{} with a secret or a decoy, over 30 KB, or no JSON or Avro record",
            count - samples.len()
        );
        match samples.len() {
            0 => Err(refused(format!(
                "none of the {count} {what} can be used: {left_out}"
            ))),
            used if used == count => Ok((samples, format!("{count} {what}"))),
            used => Ok((samples, format!("{used} {what} (left out: {left_out})"))),
        }
    }

    async fn of_schema(
        &self,
        context: &PlanContext<'_>,
        is_for_tests: bool,
    ) -> Result<(Vec<Sample>, String), Problem> {
        let (codec, unusable) = (context.injector.kafka.codec(), |bad: BadMessage| {
            Problem::invalid(bad.message)
        });
        let (schema, id) = match (&self.schema, self.schema_id) {
            (Some(schema), id) => {
                let text = thymus_messages::json::to_text(schema);
                context.injector.refuse_secret(&text)?;
                let schema = avro::Codec::new(&text, &[]).map_err(unusable)?;
                // A subject that others use is never given a new version.
                let may_register = id.is_none() && is_for_tests && !context.dry_run;
                let registered = if may_register {
                    codec
                        .register(&self.topic, &text)
                        .await
                        .map_err(|error| refused(format!("{error:#}")))?
                } else {
                    None
                };
                (schema.into(), id.or(registered))
            }
            (None, id) => {
                let found = timeout(MAX_WAIT, codec.schema(id.unwrap_or_default()))
                    .await
                    .map_err(|_| refused("the schema registry does not answer"))?;
                (found.map_err(unusable)?, id)
            }
        };
        let samples =
            Sample::of_schema(&schema, id, context.seed, SCHEMA_EXAMPLES).map_err(unusable)?;
        validate::ensure(
            !samples.is_empty(),
            "the schema must be that of a record or an array of under 30 KB",
        )?;
        Ok((
            samples,
            id.map_or_else(
                || "a schema's shape".to_owned(),
                |id| format!("the shape of schema {id}"),
            ),
        ))
    }
}

fn harmless(injector: &Injector, value: &Value, avro: Option<&[u8]>) -> Option<Sample> {
    let (sample, text) = (Sample::new(value, avro)?, value.to_string());
    let hits = injector
        .tripwire
        .search_message(text.as_bytes(), Sensor::Record, || Some(value.clone()));
    let hides_one =
        avro.is_some_and(|bytes| injector.holds_secret(&String::from_utf8_lossy(bytes)));
    (hits.is_empty() && !hides_one && !injector.holds_secret(&text)).then_some(sample)
}

/// The last records of each partition, in a stable order. Earlier noise is skipped.
async fn recent(
    injector: &Injector,
    cluster: &Cluster,
    topic: &str,
) -> Result<Vec<Option<Sample>>> {
    let kafka = &injector.kafka;
    check_topic_name("its name", topic)?;
    ensure!(
        !topic.starts_with(&kafka.topics().named("internal.")),
        "thymus's own state is never copied"
    );
    let each = RECENT_RECORDS.div_ceil(cluster.partitions(topic)?) as i64;
    let mut tail = Tail::open(
        kafka,
        cluster,
        &crate::group(kafka.topics()),
        vec![topic.to_owned()],
        Start::Last(each),
    )
    .await?;
    let mut found = Vec::new();
    while found.len() < MOST_SAMPLES {
        match tail.next().await? {
            Tailed::Record(record) if record.header(EXPERIMENT_HEADER).is_none() => found.push((
                (record.partition, record.offset),
                sample(injector, &record).await,
            )),
            Tailed::CaughtUp => break,
            _ => {}
        }
    }
    found.sort_by_key(|(position, _)| *position);
    Ok(found.into_iter().map(|(_, sample)| sample).collect())
}

async fn sample(injector: &Injector, record: &Record) -> Option<Sample> {
    let bytes = record.value.as_deref().filter(|bytes| {
        bytes.len() <= Sample::MOST_BYTES && !injector.tripwire.is_suspicious(record)
    })?;
    let value = injector.kafka.codec().decode_any(record).await.ok()?;
    // Noise has none of its sample's headers, so Avro that needs one is copied as JSON.
    let is_framed = !record.names_schema_in_header() && avro::unframe(bytes).is_some();
    harmless(injector, &value, is_framed.then_some(bytes))
}
