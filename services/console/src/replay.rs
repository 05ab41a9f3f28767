//! Shows dead letters, and publishes one again to where it came from.

use std::sync::Arc;

use thymus_api::logs::{DeadLetter, ReplayDeadLetter, ReplayedLetter};
use thymus_coordination::{Action, Override};
use thymus_kafka::{Outgoing, Position, Record};
use thymus_messages::ErrorCode;
use thymus_runtime::auth::Caller;
use thymus_runtime::{Problem, in_time};
use tokio::sync::Semaphore;

use crate::Console;
use crate::feeds::read_letter;

/// Bounds concurrent fetches, since each needs a Kafka client.
static FETCHES: Semaphore = Semaphore::const_new(4);

/// The id includes the letter's time, since another cluster has the same offsets.
fn replay_id(letter: &DeadLetter) -> String {
    format!("replay-{}-{}", letter.id, letter.at.as_millisecond())
}

impl Console {
    fn letter_view(&self, letter: DeadLetter, with_reason: bool) -> DeadLetter {
        let store = &self.overrides.store;
        DeadLetter {
            replayed_by: store.read(|all| Some(all.get(&replay_id(&letter))?.by.clone())),
            reason: letter.reason.filter(|_| with_reason),
            ..letter
        }
    }

    /// The dead letters, newest first.
    pub(crate) fn list_letters(&self, with_reasons: bool) -> Vec<DeadLetter> {
        let letters: Vec<_> = self.feeds.letters.lock().all().rev().cloned().collect();
        let view = |letter| self.letter_view(letter, with_reasons);
        letters.into_iter().map(view).collect()
    }

    async fn fetch_letter(&self, id: &str) -> Result<Record, Problem> {
        let gone = || {
            Problem::new(
                ErrorCode::NotFound,
                "no dead letter has that id, which is PARTITION-OFFSET, or it is no longer kept",
            )
        };
        let topic = self.kafka.topics().dead_letters();
        let at = id.split_once('-').and_then(|(partition, offset)| {
            Some(Position {
                partition: partition.parse().ok()?,
                offset: offset.parse().ok()?,
            })
        });
        let partitions = self.cluster.partitions(&topic).unwrap_or(0);
        let exists = |at: &Position| at.offset >= 0 && (at.partition as usize) < partitions;
        let at = at.filter(exists).ok_or_else(gone)?;
        let _permit = FETCHES.acquire().await;
        let group = crate::group(self.kafka.topics());
        let fetched = self.kafka.record_at(&group, &topic, at).await;
        fetched
            .map_err(|error| Problem::new(ErrorCode::Unavailable, format!("{error:#}")))?
            .ok_or_else(gone)
    }

    /// One dead letter with its content, decoded if possible.
    pub(crate) async fn show_letter(&self, id: &str) -> Result<DeadLetter, Problem> {
        let record = self.fetch_letter(id).await?;
        let shown = async { Ok(self.kafka.show(&record, true).await["value"].take()) };
        Ok(DeadLetter {
            value: Some(in_time(shown).await?),
            ..self.letter_view(read_letter(&record), true)
        })
    }

    /// Publishes its bytes, or a corrected `value`. A second time needs `again`, so that a double
    /// click does no harm.
    pub(crate) async fn replay(
        self: &Arc<Self>,
        caller: &Caller,
        ReplayDeadLetter { id, body }: ReplayDeadLetter,
    ) -> Result<ReplayedLetter, Problem> {
        let signed = self.signed(caller, body.by, body.reason)?;
        let corrected = body.value.map(|value| value.to_string().into_bytes());
        let record = self.fetch_letter(&id).await?;
        let letter = read_letter(&record);
        let conflict = |why: &str| Problem::new(ErrorCode::Conflict, why);
        let (settings, topic) = (self.settings.load_full(), &letter.topic);
        if !settings.dependencies.inputs.contains(topic) && *topic != self.kafka.topics().metrics()
        {
            return Err(conflict(
                "it did not come from one of the topics that users publish to, so it cannot be replayed",
            ));
        }
        if letter.is_cut && corrected.is_none() {
            return Err(conflict(
                "only its beginning was kept; give the whole as `value`",
            ));
        }
        let order = Override {
            id: replay_id(&letter),
            action: Action::ReplayDeadLetter {
                letter: letter.id.clone(),
            },
            ..signed
        };
        if !self.enact(order, body.again).await? {
            return Err(conflict(
                "it has been replayed already; to do it once more, set `again`",
            ));
        }
        let value = corrected.as_deref().or(record.value.as_deref());
        let mut again =
            Outgoing::new(topic, record.key.as_deref(), value).traced(record.trace_parent());
        if corrected.is_none() {
            again = again.with_schema_of(&record);
        }
        // A replayed chaos record must still cost nothing.
        for (name, value) in &record.headers {
            if name.starts_with("thymus-chaos-") {
                again = again.header(name, &value[..]);
            }
        }
        let refused = |error| {
            Problem::new(
                ErrorCode::Unavailable,
                format!("{error}; once that is mended, replay it with `again`"),
            )
        };
        let at = in_time(async {
            let mut pending = self.kafka.producer().enqueue(again).await;
            pending.answer().await.map_err(refused)
        })
        .await?;
        Ok(ReplayedLetter {
            id: letter.id,
            topic: letter.topic,
            partition: at.partition,
            offset: at.offset,
        })
    }
}
