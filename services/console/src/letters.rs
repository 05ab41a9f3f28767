//! Lists and shows dead letters.

use std::cmp::Reverse;

use thymus_api::logs::{DeadLetter, DeadLetters, LetterQuery};
use thymus_kafka::{Position, Record};
use thymus_messages::ErrorCode;
use thymus_runtime::{Problem, in_time};
use tokio::sync::Semaphore;

use crate::Console;
use crate::feeds::{MOST_LETTERS, read_letter};
use crate::filter::{Words, page};

/// Bounds concurrent fetches, since each needs a Kafka client.
static FETCHES: Semaphore = Semaphore::const_new(4);

/// The id of its replay's override. It includes the letter's time, since another cluster has the
/// same offsets.
pub(crate) fn replay_id(letter: &DeadLetter) -> String {
    format!("replay-{}-{}", letter.id, letter.at.as_millisecond())
}

impl Console {
    fn letter_view(&self, letter: DeadLetter, with_reason: bool) -> DeadLetter {
        let store = &self.overrides.store;
        DeadLetter {
            replayed_by: store.read(|all| {
                let replay = all.get(&replay_id(&letter))?;
                replay.outcome.is_none().then(|| replay.by.clone())
            }),
            reason: letter.reason.filter(|_| with_reason),
            ..letter
        }
    }

    /// A page of the dead letters: newest first, and those of chaos last.
    pub(crate) fn list_letters(
        &self,
        query: LetterQuery,
        with_reasons: bool,
    ) -> Result<DeadLetters, Problem> {
        let words = Words::new(query.q)?;
        let is_wanted = |letter: &&DeadLetter| {
            let reason = letter.reason.iter().filter(|_| with_reasons);
            let texts = [&letter.id, &letter.topic, &letter.code].into_iter();
            let texts = texts.chain(reason).chain(&letter.experiment);
            let chaos = letter.experiment.as_ref().map(|_| "chaos");
            words.are_in(texts.map(String::as_str).chain(chaos))
        };
        let recent = self.feeds.letters.lock();
        let mut letters = Vec::from_iter(recent.all().into_iter().rev().filter(is_wanted));
        letters.sort_by_key(|letter| (letter.experiment.is_some(), Reverse(letter.at)));
        let (total, limit) = (letters.len(), query.limit.unwrap_or(MOST_LETTERS));
        let letters = Vec::from_iter(page(letters, query.skip, limit).cloned());
        drop(recent);
        let view = |letter| self.letter_view(letter, with_reasons);
        Ok(DeadLetters {
            dead_letters: letters.into_iter().map(view).collect(),
            total,
        })
    }

    pub(crate) async fn fetch_letter(&self, id: &str) -> Result<Record, Problem> {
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
        let value = in_time(shown).await?;
        let text = match record.value.as_deref().unwrap_or_default() {
            bytes if value.is_object() && !bytes.starts_with(b"{") => format!("{value:#}"),
            bytes => String::from_utf8_lossy(bytes).into_owned(),
        };
        Ok(DeadLetter {
            value: Some(value),
            text: Some(text),
            ..self.letter_view(read_letter(&record), true)
        })
    }
}
