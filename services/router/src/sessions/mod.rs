//! Which sessions must stay local, on any replica.
//!
//! If their topic loses records, nobody can tell which sessions were marked. So every session then
//! stays local, until an operator accepts the loss. A running router sees the loss happen. One that
//! starts later finds that the topic lacks its first record, of which the spend topic has a witness.

mod marks;
mod set;
mod snapshot;

use std::sync::Arc;

use anyhow::Result;
pub use thymus_fleet::privacy::session_digest as key;
use thymus_kafka::{Cluster, Fold, Kafka, Outgoing, StateLog, Topics};

use self::marks::{LOST, Marks, START};
use crate::budget::{self, Budgets};

/// The value of records whose key carries all the information.
pub(crate) const PRESENT: &[u8] = br#"{"version":1}"#;
/// The key of the record in the spend topic which says that the sessions topic has had its start.
pub(crate) const WITNESS: &str = "sessions-started";
/// The cause and the fix, for the log and for each call that the loss keeps local.
pub(crate) const LOSS: &str = "the sessions topic has lost marks, so every session stays local until an operator runs `thymus state accept-loss`";

pub(crate) fn topic(topics: &Topics) -> String {
    topics.named("internal.router.sessions")
}

/// A session is not scoped by agent, so a conversation that is handed on stays local too.
pub(crate) struct Sessions {
    marks: Arc<Marks>,
    log: Arc<StateLog>,
}

/// Lets sessions with no known mark use the cloud again. Returns false if no loss is on record.
pub async fn accept_loss(kafka: &Kafka) -> Result<bool> {
    let cluster = kafka.cluster().await?;
    cluster.partitions(&topic(kafka.topics()))?;
    let sessions = Sessions::follow(kafka, &cluster).await?;
    let is_lost = sessions.have_lost_marks();
    if is_lost {
        sessions.log.write(LOST.as_bytes(), None).await?;
    }
    Ok(is_lost)
}

impl Sessions {
    /// Reads the topic's last records, and all of it only if those hold no snapshot of the rest.
    pub async fn follow(kafka: &Kafka, cluster: &Cluster) -> Result<Self> {
        let (group, topic) = (crate::group(kafka.topics()), topic(kafka.topics()));
        let mut last = Some(snapshot::RECENT_RECORDS);
        loop {
            let marks = Arc::new(Marks::new());
            let (topic, fold) = (topic.clone(), marks.clone());
            let log = StateLog::follow_last(kafka, cluster, &group, topic, fold, last.take());
            let log = Arc::new(log.await?);
            if marks.finish_loading(log.reading()) {
                return Ok(Self { marks, log });
            }
            tracing::info!("there is no recent snapshot of the session marks, so all are read");
        }
    }

    /// Keeps a recent snapshot in the topic, for the routers that start later.
    pub fn keep_snapshot(&self, kafka: &Kafka) {
        let keeping = snapshot::keep_fresh(self.marks.clone(), self.log.clone());
        kafka.lifecycle().background("session snapshots", keeping);
    }

    /// Finds out whether the topic lost its records while no router ran, and leaves what the next
    /// router needs to find that out. The start is always written before its witness.
    pub async fn check_for_loss(&self, kafka: &Kafka, budgets: &Budgets) -> Result<()> {
        let is_witnessed = budgets.has_sessions_witness();
        if is_witnessed && !self.marks.has_start() {
            // Another router may have written both since the marks were read.
            self.log.sync().await?;
        }
        if !self.marks.has_start() {
            if is_witnessed {
                self.write(LOST).await?;
            }
            self.log.write(START.as_bytes(), Some(PRESENT)).await?;
        }
        if !is_witnessed {
            let spend = budget::topic(kafka.topics());
            let witness = Outgoing::new(&spend, Some(WITNESS.as_bytes()), Some(PRESENT));
            kafka.producer().publish(witness).await?;
        }
        if self.have_lost_marks() {
            tracing::error!("{LOSS}");
        }
        Ok(())
    }

    /// Whether the session is marked, as far as this replica has read.
    pub fn seems_marked(&self, session: &str) -> bool {
        self.marks.holds(key(session).as_bytes())
    }

    pub fn have_lost_marks(&self) -> bool {
        self.marks.is_lost()
    }

    /// Reads the marks up to a freshly fetched end, and fails if it cannot.
    pub async fn sync(&self) -> Result<()> {
        self.log.sync().await
    }

    /// Marks the sessions here at once, and returns when Kafka has the marks.
    pub async fn mark(&self, sessions: &[String]) -> Result<()> {
        let writes = sessions
            .iter()
            .map(|session| async { self.write(&key(session)).await });
        futures_util::future::try_join_all(writes).await.map(drop)
    }

    async fn write(&self, key: &str) -> Result<()> {
        self.marks.apply(key.as_bytes(), Some(PRESENT));
        Ok(self.log.write(key.as_bytes(), Some(PRESENT)).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_key_is_the_sha256_of_the_session() {
        assert_eq!(
            key("abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
    }
}
