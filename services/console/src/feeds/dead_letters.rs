//! The latest dead letters, without their content.

use std::collections::BTreeMap;

use jiff::Timestamp;
use thymus_api::logs::DeadLetter;
use thymus_core::Millis;
use thymus_faults::EXPERIMENT_HEADER;
use thymus_kafka::Record;

use super::SLOT;

/// For each topic, and apart from those for chaos, so that no flood evicts the others.
pub(crate) const MOST_LETTERS: usize = 1000;
const MOST_SOURCES: usize = 16;
/// Enough for 16 codes in each slot of the overview's window.
const MOST_COUNTS: usize = 2000;
const HEADER_CHARS: usize = 500;

/// What the headers of a dead letter's record say.
pub(crate) fn read_letter(record: &Record) -> DeadLetter {
    let text = |name| {
        let value = String::from_utf8_lossy(record.header(name)?);
        Some(value.chars().take(HEADER_CHARS).collect())
    };
    DeadLetter {
        id: format!("{}-{}", record.partition, record.offset),
        at: thymus_core::time(super::written(record)),
        topic: text("thymus-source-topic").unwrap_or_default(),
        partition: record.header_as("thymus-source-partition"),
        offset: record.header_as("thymus-source-offset"),
        code: text("thymus-code").unwrap_or_default(),
        reason: text("thymus-reason"),
        bytes: record.value.as_ref().map_or(0, Vec::len),
        is_cut: record.header("thymus-cut-from-bytes").is_some(),
        // Any sender can set it, and it goes into alerts.
        experiment: text(EXPERIMENT_HEADER).filter(|run: &String| thymus_core::is_name(run)),
        replayed_by: None,
        value: None,
        text: None,
    }
}

/// Each by its time and id.
type Letters = BTreeMap<(Timestamp, String), DeadLetter>;

#[derive(Default)]
pub(crate) struct RecentDeadLetters {
    /// By whether chaos made them, and their topic. Further topics share the empty name.
    kept: BTreeMap<(bool, String), Letters>,
    /// How many there were of each code, by the start of their slot.
    counts: BTreeMap<(Millis, String), usize>,
    /// Whether the topic has been read to its end.
    pub is_current: bool,
}

impl RecentDeadLetters {
    pub fn take(&mut self, letter: DeadLetter) {
        let at = letter.at.as_millisecond().unsigned_abs();
        *(self.counts.entry((at - at % SLOT, letter.code.clone()))).or_default() += 1;
        if self.counts.len() > MOST_COUNTS {
            self.counts.pop_first();
        }
        let mut source = (letter.experiment.is_some(), letter.topic.clone());
        if self.kept.len() >= MOST_SOURCES && !self.kept.contains_key(&source) {
            source.1.clear();
        }
        let letters = self.kept.entry(source).or_default();
        letters.insert((letter.at, letter.id.clone()), letter);
        if letters.len() > MOST_LETTERS {
            letters.pop_first();
        }
    }

    /// How many of each code there were from `from` on, in whole slots.
    pub fn counts_since(&self, from: Millis) -> BTreeMap<String, usize> {
        let mut by_code = BTreeMap::new();
        for ((_, code), count) in self.counts.range((from, String::new())..) {
            *by_code.entry(code.clone()).or_default() += count;
        }
        by_code
    }

    /// All dead letters, oldest first.
    pub fn all(&self) -> Vec<&DeadLetter> {
        let mut all = Vec::from_iter(self.kept.values().flat_map(Letters::values));
        all.sort_by_key(|letter| letter.at);
        all
    }
}
