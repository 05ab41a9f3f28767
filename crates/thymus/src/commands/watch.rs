//! `thymus watch`: prints a topic.

use anyhow::Result;
use serde_json::{Map, Value, json};
use thymus_kafka::{Kafka, Record, Start, Tail, Tailed};

use crate::cli::Options;
use crate::config::Config;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The topic, with or without the prefix
    topic: String,
    /// Leave out the records that are there already
    #[arg(long, conflicts_with = "exit_at_end")]
    new: bool,
    /// Stop after this many records
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Stop once all records have been printed
    #[arg(long)]
    exit_at_end: bool,
    /// Wrap each message with its partition, offset, key and headers
    #[arg(long)]
    envelope: bool,
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let kafka = Config::load_for_client(options)?.connect()?;
    let cluster = kafka.cluster().await?;
    let prefixed = Some(kafka.topics().named(&args.topic)).filter(|name| {
        cluster.topics.contains_key(name) && !cluster.topics.contains_key(&args.topic)
    });
    let topic = prefixed.unwrap_or(args.topic);
    // A dead letter's reason is in its headers.
    let envelope = args.envelope || topic == kafka.topics().dead_letters();
    let mut tail = Tail::open(
        &kafka,
        &cluster,
        &kafka.topics().named("cli"),
        vec![topic],
        if args.new {
            Start::End
        } else {
            Start::Beginning
        },
    )
    .await?;
    let (mut printed, mut whole) = (0, true);
    while args.count != Some(printed) {
        match tail.next().await? {
            Tailed::Record(record) => {
                output::print(options, &show(&kafka, &record, envelope).await, |shown| {
                    format!("# {}\n{shown:#}", record.position())
                })?;
                printed += 1;
            }
            Tailed::Lost(records) => {
                eprintln!(
                    "thymus: the in-memory broker dropped {records} records, since it keeps 5 MiB per partition"
                );
                whole = false;
            }
            Tailed::CaughtUp if args.exit_at_end => break,
            Tailed::CaughtUp => {}
        }
    }
    Ok(Outcome::passed_if(whole))
}

/// Whatever is not a JSON object gets an envelope, so that each line is one.
async fn show(kafka: &Kafka, record: &Record, envelope: bool) -> Value {
    let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
    let (value, undecodable) = match kafka.codec().decode_any(record.value.as_deref()).await {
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
