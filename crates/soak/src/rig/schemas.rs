//! Registers the schemas before the services start.
//!
//! When sixteen replicas register at once, the in-memory database of Apicurio 2.1 can time out on
//! its own locks and leave a subject with no version, which nothing can register after that.

use anyhow::Result;
use thymus_kafka::Kafka;
use thymus_messages::{
    AmberAlert, Command, Lockdown, Message, MetricSample, Task, TaskResult, TraceEvent, Verdict,
};

const SCHEMAS: [(&str, &str); 8] = [
    ("alerts.amber", AmberAlert::SCHEMA),
    ("alerts.lockdown", Lockdown::SCHEMA),
    ("commands", Command::SCHEMA),
    ("metrics", MetricSample::SCHEMA),
    ("router.results", TaskResult::SCHEMA),
    ("router.tasks", Task::SCHEMA),
    ("trace", TraceEvent::SCHEMA),
    ("verifier.verdicts", Verdict::SCHEMA),
];
/// A registry that has just started on a busy machine can take longer than one request may.
const ATTEMPTS: usize = 20;

pub(super) async fn register(kafka: &Kafka) -> Result<()> {
    for (topic, schema) in SCHEMAS {
        let topic = kafka.topics().named(topic);
        for attempt in 1.. {
            match kafka.codec().register(&topic, schema).await {
                Ok(_) => break,
                Err(error) if attempt == ATTEMPTS => return Err(error),
                Err(_) => tokio::time::sleep(std::time::Duration::from_secs(5)).await,
            }
        }
    }
    Ok(())
}
