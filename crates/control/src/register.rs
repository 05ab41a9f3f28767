//! Compare-and-set on a compacted log.
//!
//! Each proposal has a key of its own, so compaction never puts a loser in a winner's place. Of the
//! proposals for one revision, the first in the log stands. The others, and older revisions, are
//! deleted afterwards, so the log stays as short as the state.

use std::collections::{BTreeMap, BTreeSet};

use thymus_breaker::Halts;

use crate::{Entry, Name};

/// The entries that stand.
#[derive(Debug, Default)]
pub struct Register {
    entries: BTreeMap<Name, (String, Entry)>,
    obsolete: BTreeSet<String>,
}

impl Register {
    /// Folds in a record, and returns the entry if it now stands. `None` is a tombstone.
    pub fn apply(&mut self, key: &str, entry: Option<Entry>) -> Option<&Entry> {
        let Some(entry) = entry else {
            self.obsolete.remove(key);
            return None;
        };
        let name = entry.name.clone();
        match self.entries.get(&name) {
            Some((own, _)) if own == key => return None,
            Some((_, current)) if current.revision >= entry.revision => {
                self.obsolete.insert(key.to_owned());
                return None;
            }
            _ => {}
        }
        let replaced = self.entries.insert(name.clone(), (key.to_owned(), entry));
        self.obsolete.extend(replaced.map(|(key, _)| key));
        self.get(&name)
    }

    /// The entry that stands for `name`.
    pub fn get(&self, name: &Name) -> Option<&Entry> {
        self.entries.get(name).map(|(_, entry)| entry)
    }

    /// A copy of it to change, or the state before anything has happened.
    pub fn draft(&self, name: &Name) -> Entry {
        self.get(name)
            .cloned()
            .unwrap_or_else(|| Entry::new(name.clone()))
    }

    /// Every entry that stands, by name.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.values().map(|(_, entry)| entry)
    }

    /// What the tripped rules stop.
    pub fn halts(&self) -> Halts {
        let mut halts = Halts::default();
        for entry in self.entries() {
            let Some(alert) = &entry.alert else { continue };
            let reason = format!(
                "halted by the rule {}, since {}",
                alert.component, alert.cause
            );
            let with_reason = |name: &String| (name.clone(), reason.clone());
            halts
                .components
                .extend(entry.halt.components.iter().map(with_reason));
            halts
                .agents
                .extend(entry.halt.agents.iter().map(with_reason));
        }
        halts
    }

    /// The keys of records that no longer matter, and have not been deleted.
    pub fn obsolete(&self) -> impl Iterator<Item = &String> {
        self.obsolete.iter()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    type Log = Vec<(String, Option<Entry>)>;

    fn fold(log: &[(String, Option<Entry>)]) -> Register {
        let mut register = Register::default();
        for (key, entry) in log {
            register.apply(key, entry.clone());
        }
        register
    }

    fn compacted(log: &Log) -> Log {
        let is_last = |at: usize| log[at + 1..].iter().all(|(key, _)| *key != log[at].0);
        (0..log.len())
            .filter(|at| is_last(*at) && log[*at].1.is_some())
            .map(|at| log[at].clone())
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        /// Writers propose and tidy from views of any age.
        #[test]
        fn a_reader_of_the_compacted_log_agrees_with_one_who_saw_it_all(steps in prop::collection::vec((any::<bool>(), 0..6usize), 1..40)) {
            let (mut log, name) = (Log::new(), Name::Component("ledger".into()));
            for (number, (proposes, behind)) in steps.into_iter().enumerate() {
                let view = fold(&log[..log.len().saturating_sub(behind)]);
                if proposes {
                    let draft = view.draft(&name);
                    let entry = Entry { revision: draft.revision + 1, writer: number.to_string(), ..draft };
                    log.push((number.to_string(), Some(entry)));
                } else {
                    log.extend(view.obsolete().map(|key| (key.clone(), None)));
                }
                prop_assert_eq!(fold(&compacted(&log)).draft(&name), fold(&log).draft(&name));
            }
            log.extend(fold(&log).obsolete().map(|key| (key.clone(), None)).collect::<Vec<_>>());
            prop_assert!(compacted(&log).len() <= 1);
        }
    }

    #[test]
    fn a_stored_entry_opens_with_fields_that_later_releases_add() {
        let stored = r#"{"version":1,"name":{"component":"ledger"},"revision":2,"writer":"w","later":1,
            "verdict":{"round":1,"mode":{"forced_open":"why"},"trip":{"cause":"down","only":null,"retry_at":5},"later":1}}"#;
        let entry: Entry = serde_json::from_str(stored).unwrap();
        assert_eq!(entry.verdict.trip.unwrap().retry_at, 5);
    }
}
