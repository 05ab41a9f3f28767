//! One replica's copy of the sessions topic.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::RwLock;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use thymus_kafka::Fold;

use super::{LOSS, PRESENT};
use crate::metrics;

const BITS: usize = 1 << 26;
const BITS_PER_MARK: usize = 6;
/// The filter is stored in parts of this size, of which the empty ones are left out.
const PART_BYTES: usize = 4096;

/// The key of the record that the first router writes. A topic that has it has all later marks.
pub(super) const START: &str = "start";
/// The key of the record which says that marks were lost. An operator deletes it.
pub(super) const LOST: &str = "lost";
/// Begins the key of a stored part of the filter.
const PART: &str = "filter/";

pub(super) struct Marks(RwLock<State>);

struct State {
    /// A Bloom filter: 8 MiB however many marks there are, and it errs only towards local.
    filter: Vec<u8>,
    has_start: bool,
    is_lost: bool,
    /// What is yet to be written to a topic that has lost its records.
    unwritten: BTreeMap<String, Vec<u8>>,
}

fn bits(key: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let digest: [u8; 32] = Sha256::digest(key).into();
    (0..BITS_PER_MARK).map(move |index| {
        let bit = digest[index * 4..][..4]
            .iter()
            .fold(0, |sum, byte| sum << 8 | usize::from(*byte))
            % BITS;
        (bit / 8, 1 << (bit % 8))
    })
}

impl Marks {
    pub fn new() -> Self {
        let mut state = State {
            filter: vec![0; BITS / 8],
            has_start: false,
            is_lost: false,
            unwritten: BTreeMap::new(),
        };
        // The gauge is exported from the start, so that an alert on it has a series.
        state.set_lost(false);
        Self(RwLock::new(state))
    }

    pub fn holds(&self, key: &[u8]) -> bool {
        let state = self.0.read();
        bits(key).all(|(byte, bit)| state.filter[byte] & bit != 0)
    }

    pub fn has_start(&self) -> bool {
        self.0.read().has_start
    }

    pub fn is_lost(&self) -> bool {
        self.0.read().is_lost
    }
}

impl State {
    fn set_lost(&mut self, is_lost: bool) {
        self.is_lost = is_lost;
        metrics::SESSION_MARKS_LOST
            .with_label_values::<&str>(&[])
            .set(is_lost.into());
    }

    /// The filter as records. A key is its value's digest, so replicas that agree write the same
    /// records, and compaction drops none that differ.
    fn parts(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let parts = self.filter.chunks(PART_BYTES).enumerate();
        parts
            .filter(|(_, bytes)| bytes.iter().any(|byte| *byte != 0))
            .map(|(part, bytes)| {
                let value =
                    json!({"version": 1, "part": part, "bits": BASE64_STANDARD.encode(bytes)});
                let value = value.to_string().into_bytes();
                (format!("{PART}{:.32x}", Sha256::digest(&value)), value)
            })
    }

    fn merge_part(&mut self, value: &[u8]) -> Option<()> {
        let value: Value = serde_json::from_slice(value).ok()?;
        let bytes = BASE64_STANDARD.decode(value["bits"].as_str()?).ok()?;
        let part = usize::try_from(value["part"].as_u64()?).ok()?;
        let own = self.filter.chunks_mut(PART_BYTES).nth(part)?;
        (bytes.len() == own.len()).then(|| {
            own.iter_mut()
                .zip(bytes)
                .for_each(|(own, stored)| *own |= stored)
        })
    }
}

impl Fold for Marks {
    fn apply(&self, key: &[u8], value: Option<&[u8]>) {
        let (mut state, name) = (self.0.write(), str::from_utf8(key).unwrap_or_default());
        match (name, value) {
            (LOST, _) => state.set_lost(value.is_some()),
            (_, None) => {}
            (START, _) => state.has_start = true,
            (_, Some(value)) if name.starts_with(PART) => {
                if state.merge_part(value).is_none() {
                    state.set_lost(true);
                }
            }
            _ => bits(key).for_each(|(byte, bit)| state.filter[byte] |= bit),
        }
        if value.is_some() {
            state.unwritten.remove(name);
        }
    }

    /// The filter keeps its marks, and is stored for the routers that start later. That does not
    /// undo the loss, since this replica may not have read the topic's last records.
    fn replaced(&self) {
        tracing::error!("{LOSS}");
        let mut state = self.0.write();
        let notes = [LOST, START].map(|key| (key.to_owned(), PRESENT.to_vec()));
        state.unwritten = state.parts().chain(notes).collect();
        state.has_start = false;
        state.set_lost(true);
    }

    /// They come in the order of their keys, so the start is written after the loss.
    fn missing(&self, most: usize) -> Vec<(String, Vec<u8>)> {
        let state = self.0.read();
        let records = state.unwritten.iter().take(most);
        records
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_million_marks_are_all_kept_and_hardly_touch_other_sessions() {
        let marks = Marks::new();
        (0..1_000_000u32).for_each(|n| marks.apply(&n.to_be_bytes(), Some(b"{}")));
        assert!(
            (0..1_000_000u32)
                .step_by(97)
                .all(|n| marks.holds(&n.to_be_bytes()))
        );
        assert!(
            (1_000_000..1_100_000u32)
                .filter(|n| marks.holds(&n.to_be_bytes()))
                .count()
                <= 1
        );
    }

    #[test]
    fn a_stored_part_that_cannot_be_read_counts_as_a_loss() {
        let full = BASE64_STANDARD.encode([1; PART_BYTES]);
        for value in [
            json!("?"),
            json!({"part": 0, "bits": "AA=="}),
            json!({"part": 2048, "bits": full}),
        ] {
            let marks = Marks::new();
            marks.apply(b"filter/a", Some(value.to_string().as_bytes()));
            assert!(marks.is_lost(), "{value}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4, ..thymus_seeded::config(7) })]

        #[test]
        fn what_any_replica_knew_reaches_the_new_topic_and_the_loss_comes_before_the_start(
            known in prop::array::uniform2(prop::collection::vec("[0-9a-f]{64}", 0..40)),
            at_once in 1..100usize,
        ) {
            let later = Marks::new();
            for keys in &known {
                let running = Marks::new();
                keys.iter().for_each(|key| running.apply(key.as_bytes(), Some(PRESENT)));
                running.replaced();
                while let records @ [_, ..] = &running.missing(at_once)[..] {
                    for (key, value) in records {
                        running.apply(key.as_bytes(), Some(value));
                        later.apply(key.as_bytes(), Some(value));
                        prop_assert!(running.is_lost() && (later.is_lost() || !later.has_start()));
                    }
                }
            }
            later.apply(LOST.as_bytes(), None);
            prop_assert!(later.has_start() && !later.is_lost() && !later.holds(b"other"));
            prop_assert!(known.iter().flatten().all(|key| later.holds(key.as_bytes())));
        }
    }
}
