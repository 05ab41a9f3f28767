//! Notes what the fleet publishes, what its processes hold, and when the machine stalls.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use thymus_core::now;
use thymus_faults::LeaseRecord;
use thymus_kafka::{Kafka, Record, Tail, Tailed};
use thymus_messages::{AlertState, AmberAlert};
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::history::{Event, Service};
use crate::load::result_event;
use crate::rig::marked_number;
use crate::run::Soak;

const TOPICS: [&str; 4] = [
    "router.results",
    "alerts.amber",
    "internal.chaos.leases",
    "dead-letters",
];
const PARKED: &str = "internal.router.parked.";
/// A wake-up that is this late counts as a stall.
const STALL: u64 = 500;

/// Watches for as long as the run lasts.
pub(crate) async fn start(soak: &Arc<Soak>) -> Result<()> {
    let topics = TOPICS.map(|name| soak.rig.client.topics().named(name));
    let is_watched =
        |name: &str, _| topics.iter().any(|topic| topic == name) || name.contains(PARKED);
    tokio::spawn(follow(soak.clone(), soak.tail(is_watched).await?));
    tokio::spawn(sample(soak.clone()));
    tokio::spawn(keep_time(soak.clone()));
    Ok(())
}

async fn follow(soak: Arc<Soak>, mut tail: Tail) {
    loop {
        match tail.next().await {
            Ok(Tailed::Record(record)) => match event_of(&soak.rig.client, &record).await {
                Ok(Some(event)) => _ = soak.history.note(event),
                Ok(None) => {}
                Err(error) => soak.history.trouble(error.context(record.position())),
            },
            Ok(_) => {}
            Err(error) => return soak.history.trouble(error),
        }
    }
}

async fn event_of(kafka: &Kafka, record: &Record) -> Result<Option<Event>> {
    let (codec, value) = (kafka.codec(), record.value.as_deref());
    let [results, amber, leases, _] = TOPICS.map(|name| record.topic.ends_with(name));
    if results {
        let result = codec.decode_any(record).await?;
        let n = result["metadata"]["n"]
            .as_str()
            .and_then(|n| n.parse().ok());
        return Ok(n.map(|n| result_event(n, &result)));
    }
    if record.topic.contains(PARKED) {
        let written = record.timestamp.context("it has no time")? as u64;
        // The prompt is plain text in JSON and in Avro alike.
        let n = marked_number(&String::from_utf8_lossy(value.unwrap_or_default()));
        return Ok(n.map(|n| Event::Parked { n, written }));
    }
    if amber {
        let alert: AmberAlert = codec.decode(record).await?;
        return Ok(Some(Event::Amber {
            id: alert.id,
            component: alert.component,
            raised: alert.state == AlertState::Raised,
            time: alert.at.as_millisecond() as u64,
            retry_at: alert.retry_at.map(|at| at.as_millisecond() as u64),
        }));
    }
    if leases {
        let key = String::from_utf8(record.key.clone().context("it has no key")?)?;
        return Ok(match value.map(serde_json::from_slice).transpose()? {
            Some(LeaseRecord::Lease(lease)) => {
                let written = record.timestamp.context("it has no time")? as u64;
                Some(Event::Lease {
                    key,
                    run: lease.run,
                    written,
                    until: lease.until,
                })
            }
            Some(_) => None,
            None => Some(Event::Undone { key }),
        });
    }
    record
        .header("thymus-chaos-experiment")
        .context("a record that is no noise was dead-lettered")?;
    Ok(Some(Event::DeadLetter))
}

async fn sample(soak: Arc<Soak>) {
    loop {
        for replica in Service::ALL.into_iter().flat_map(Service::replicas) {
            let process = soak.rig.replica(replica);
            let (end, memory) = block_in_place(|| (process.unasked_end(), process.memory()));
            if let Some(end) = end {
                soak.history.trouble(end);
            }
            if let Some((pid, kib)) = memory.filter(|_| !soak.quiet.is_cancelled()) {
                soak.history.note(Event::Memory { replica, pid, kib });
            }
        }
        sleep(Duration::from_secs(1)).await;
    }
}

async fn keep_time(soak: Arc<Soak>) {
    loop {
        let from = now();
        sleep(Duration::from_millis(50)).await;
        if now() > from + STALL {
            soak.history.note(Event::Stalled { from });
        }
    }
}
