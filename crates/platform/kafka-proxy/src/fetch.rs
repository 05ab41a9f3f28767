//! Applies faults to what a consumer fetches. The topic itself never changes, and no record is
//! skipped: a reply that is cut short is followed by a fetch of the rest.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kafka_protocol::messages::FetchResponse;
use thymus_core::SeededRng;
use thymus_faults::KafkaFaultKind::{Corrupt, Duplicate, Throttle, UnknownSchema};
use thymus_faults::KafkaRequest::Fetch;
use tokio::time::Instant;

use crate::batch::{self, Batch};
use crate::connection::broken;
use crate::faults::{Fault, Partition};
use crate::replies::Asked;
use crate::{Proxy, limits};

/// A reply that a throttle has held for this long goes out with no records, before its client
/// gives up on it.
const MOST_HELD: Duration = Duration::from_millis(500);
/// The registry's magic byte, and the highest id that there can be.
const UNKNOWN_SCHEMA: [u8; 5] = [0, 0x7f, 0xff, 0xff, 0xff];

/// What is known of one connection's fetches while a fault acts on them.
#[derive(Default)]
pub struct Fetches {
    /// A fetch in a session names only the partitions whose position has changed.
    positions: HashMap<Partition, Position>,
    replies: usize,
}

#[derive(Default)]
struct Position {
    /// A batch may begin with earlier records, which the client passes over.
    next: i64,
    /// The offset that the client was last sent back to.
    repeated: Option<i64>,
}

impl Fetches {
    pub fn note(&mut self, asked: &mut Asked) {
        if asked.faults.is_empty() || self.positions.len() >= limits::TABLE_ENTRIES {
            self.positions.clear();
        }
        for (partition, next) in asked.positions.drain(..) {
            self.positions.entry(partition).or_default().next = next;
        }
    }

    pub async fn change(
        &mut self,
        proxy: &Proxy,
        asked: &mut Asked,
        reply: &mut FetchResponse,
    ) -> Result<()> {
        let (mut partitions, mut data) = (Vec::new(), Vec::new());
        for topic in &mut reply.responses {
            let name = proxy.directory.topic(&topic.topic, topic.topic_id);
            for it in topic.partitions.iter_mut().filter(|it| it.error_code == 0) {
                partitions.push((name.clone(), it.partition_index));
                data.push(it);
            }
        }
        (asked.decision, asked.at) = (
            proxy.decide(&asked.faults, Fetch, &partitions),
            Instant::now(),
        );
        if asked.decision.breaks_before {
            return Err(broken());
        }
        let mut all = Vec::from_iter(partitions.iter().zip(data));
        // Under a throttle, each partition has its turn at being first.
        self.replies += 1;
        let first = SeededRng::new(self.replies as u64).below(all.len().max(1));
        all.rotate_left(first);
        let mut may_wait = true;
        for (partition, data) in all {
            if let Some(code) = asked.decision.answers.get(partition) {
                (data.error_code, data.records) = (*code, Some("".into()));
            }
            let is_on_records = |it: &&Arc<Fault>| {
                matches!(
                    it.spec.fault,
                    Duplicate | Corrupt | UnknownSchema | Throttle
                ) && proxy.covers(it, partition)
            };
            let mut faults = Vec::from_iter(asked.faults.iter().filter(is_on_records));
            let Some(batches) = data
                .records
                .as_mut()
                .filter(|it| !it.is_empty() && !faults.is_empty())
            else {
                continue;
            };
            if let Some(throttle) = faults.iter().find(|it| it.spec.fault == Throttle)
                && std::mem::take(&mut may_wait)
            {
                throttle.hold(throttle.debt(Fetch).min(MOST_HELD)).await;
            }
            faults.retain(|fault| !fault.has_ended());
            let edit = Edit {
                partition,
                faults,
                position: self.positions.entry(partition.clone()).or_default(),
                is_java: asked.is_java,
            };
            if let Some(changed) = edit.apply(batches) {
                *batches = changed.into();
            }
        }
        Ok(())
    }
}

/// The change to one partition's records.
struct Edit<'a> {
    partition: &'a Partition,
    faults: Vec<&'a Arc<Fault>>,
    position: &'a mut Position,
    is_java: bool,
}

enum Rewritten {
    No,
    Wholly,
    /// No batch may follow, since the client must fetch the rest of this one.
    InPart,
}

impl Edit<'_> {
    /// None if `batches` do not begin with a whole one in the current format.
    fn apply(mut self, batches: &[u8]) -> Option<Vec<u8>> {
        Batch::all(batches).next()?;
        let mut out = Vec::new();
        for batch in Batch::all(batches) {
            match self.rewrite(batch, &mut out) {
                Rewritten::Wholly => {}
                Rewritten::InPart => break,
                Rewritten::No => out.extend(batch.0),
            }
            // Decompression has made the reply larger than the client has asked for.
            if out.len() > batches.len() {
                break;
            }
        }
        Some(out)
    }

    /// Appends what becomes of `batch`, unless it stays as it is.
    fn rewrite(&mut self, batch: Batch<'_>, out: &mut Vec<u8>) -> Rewritten {
        let opened = batch.open();
        let Some(records) = opened.as_deref().and_then(batch::records) else {
            return Rewritten::No;
        };
        let (mut written, mut count, mut is_changed) = (Vec::new(), 0, false);
        let mut last_delta = None;
        for record in records {
            let offset = batch.first_offset().saturating_add(record.offset_delta);
            let (mut value, mut is_doubled) = (record.value.map(Cow::from), false);
            let is_new = offset >= self.position.next;
            let faults = if is_new { &self.faults[..] } else { &[] };
            if faults
                .iter()
                .any(|it| it.spec.fault == Throttle && !it.debt(Fetch).is_zero())
            {
                if let Some(last) = last_delta {
                    batch.rewrite(&written, count, last, out);
                }
                return Rewritten::InPart;
            }
            for fault in faults {
                let picks = || fault.picks_record(self.partition, offset);
                match (fault.spec.fault, &mut value) {
                    (Throttle, _) => fault.charge(Fetch, 1, batch::payload_bytes(&record)),
                    (Duplicate, _) if self.position.repeated != Some(offset) => {
                        is_doubled |= picks().is_some()
                    }
                    (kind @ (Corrupt | UnknownSchema), Some(value)) => {
                        if let Some(rng) = picks() {
                            *value = Cow::Owned(match kind {
                                Corrupt => spoiled(value, rng),
                                _ => of_unknown_schema(value),
                            });
                            is_changed = true;
                        }
                    }
                    _ => {}
                }
            }
            record.write(value.as_deref(), &mut written);
            (count, last_delta) = (count + 1, Some(record.offset_delta));
            self.position.next = self.position.next.max(offset.saturating_add(1));
            if is_doubled && self.is_java {
                // Java's client drops a second record with the same offset. But it goes on from
                // where a reply's last batch says that it ends, so it can be made to fetch again.
                batch.rewrite(&written, count, record.offset_delta, out);
                batch.rewrite(&[], 0, record.offset_delta - 1, out);
                self.position.repeated = Some(offset);
                return Rewritten::InPart;
            } else if is_doubled {
                record.write(value.as_deref(), &mut written);
                (count, is_changed) = (count + 1, true);
            }
        }
        if !is_changed {
            return Rewritten::No;
        }
        batch.rewrite(&written, count, batch.last_offset_delta(), out);
        Rewritten::Wholly
    }
}

/// The start of `value`, and then bytes that are neither text nor the end of a number.
fn spoiled(value: &[u8], mut rng: SeededRng) -> Vec<u8> {
    [&value[..rng.below(value.len() / 2 + 1)], &[0xff; 11]].concat()
}

fn of_unknown_schema(value: &[u8]) -> Vec<u8> {
    let body = match value {
        [0, _, _, _, _, body @ ..] => body,
        plain => plain,
    };
    [&UNKNOWN_SCHEMA, body].concat()
}
