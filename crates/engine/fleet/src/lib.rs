//! State that the fleet shares through Kafka: a [`Store`] of decisions, and the tie of a replica's
//! breakers, whose reports go out and whose verdicts come in. [`verification`] is what routers and
//! verifiers say to each other, [`chaos`] carries faults to their targets, [`call_stats`] carries counts
//! to the console, and [`overrides`] carries people's orders back. [`trust`] says what each agent
//! may do, and keeps what it has done. [`playbooks`] says which are in force, and [`privacy`] sets up
//! the privacy policies. [`known_tools`] remembers what MCP servers have said of their tools.
//!
//! Every service joins the fleet through a [`Startup`].

pub mod call_stats;
pub mod chaos;
mod follower;
mod known_agents;
pub mod known_tools;
mod latest;
mod notifier;
pub mod overrides;
pub mod playbooks;
pub mod privacy;
mod replica;
mod reporter;
mod startup;
mod store;
pub mod tripwire;
pub mod trust;
pub mod verification;

use std::sync::Arc;

use anyhow::Result;
pub use known_agents::KnownAgents;
pub use latest::Latest;
pub use notifier::{Notification, Notifier};
pub use replica::Replica;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use startup::Startup;
pub use store::Store;
use thymus_breaker::Breakers;
use thymus_core::{Register, Revised};
use thymus_faults::Faults;
use thymus_kafka::{Access, Cluster, Kafka, StateLog, TopicKind, TopicSpec, Topics, TraceLog};

/// Holds what coordinators have decided.
pub fn state_topic(topics: &Topics) -> String {
    topics.named("internal.breaker.state")
}

/// Holds what each replica sees.
pub fn reports_topic(topics: &Topics) -> String {
    topics.named("internal.breaker.reports")
}

/// The topics that a replica with breakers uses.
pub fn topics(topics: &Topics) -> [TopicSpec; 2] {
    [
        TopicSpec::new(state_topic(topics), TopicKind::State, Access::Read),
        TopicSpec::new(reports_topic(topics), TopicKind::State, Access::Write),
    ]
}

/// Returns once `breakers` have heard all that has been decided. They then stay in step until the
/// process ends.
pub async fn join(
    kafka: &Kafka,
    cluster: &Cluster,
    group: &str,
    breakers: &Arc<Breakers>,
    faults: &Arc<Faults>,
    trace: &TraceLog,
) -> Result<()> {
    let follower = Arc::new(follower::Follower::new(breakers.clone()));
    let log =
        StateLog::follow(kafka, cluster, group, state_topic(kafka.topics()), follower).await?;
    let reporting = reporter::run(
        kafka.clone(),
        breakers.clone(),
        faults.clone(),
        trace.clone(),
    );
    kafka.lifecycle().background("breaker reports", async move {
        // The log is followed for as long as it is kept.
        let _log = log;
        reporting.await
    });
    Ok(())
}

/// The key and the value of a record in a state topic, or `None` if thymus did not write it.
pub fn read<'a, T: DeserializeOwned>(
    key: &'a [u8],
    value: Option<&[u8]>,
) -> Option<(&'a str, Option<T>)> {
    let record = std::str::from_utf8(key)
        .ok()
        .zip(value.map(serde_json::from_slice).transpose().ok());
    if record.is_none() {
        tracing::error!("passed over a record in a state topic that thymus did not write");
    }
    record
}

/// Up to `most` of the entries that a register's topic has lost, as records to write back.
pub fn missing<E: Revised + Serialize>(
    register: &Register<E>,
    most: usize,
) -> Vec<(String, Vec<u8>)> {
    let record = |(key, entry): &(String, E)| Some((key.clone(), serde_json::to_vec(entry).ok()?));
    register.missing().filter_map(record).take(most).collect()
}
