//! Which keys have a parked task that has not begun. There is no I/O and no clock here.
//!
//! A later task with such a key is parked too, or it would overtake.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

/// Past this, all keys count as behind until the backlog has drained.
const MOST_KEYS: usize = 100_000;

#[derive(Debug)]
pub(super) struct Backlog {
    hasher: RandomState,
    next_ticket: u64,
    /// The ticket of each key's latest parked task.
    keys: HashMap<u64, u64>,
    /// Any key may have been parked up to this ticket.
    all_keys: Option<u64>,
    unacknowledged: BTreeSet<u64>,
}

impl Backlog {
    /// Tickets count up from `first_ticket`, which keeps them apart from other replicas'.
    pub fn new(first_ticket: u64) -> Self {
        Self {
            hasher: RandomState::new(),
            next_ticket: first_ticket,
            keys: HashMap::new(),
            all_keys: None,
            unacknowledged: BTreeSet::new(),
        }
    }

    pub fn is_behind(&self, key: &[u8]) -> bool {
        self.all_keys.is_some() || self.keys.contains_key(&self.hasher.hash_one(key))
    }

    pub fn is_empty(&self) -> bool {
        self.all_keys.is_none() && self.keys.is_empty()
    }

    /// A task with `key` is on its way to the topic. Returns its ticket.
    pub fn park(&mut self, key: &[u8]) -> u64 {
        if self.keys.len() >= MOST_KEYS {
            self.lose_track();
        }
        self.next_ticket += 1;
        self.keys
            .insert(self.hasher.hash_one(key), self.next_ticket);
        self.unacknowledged.insert(self.next_ticket);
        self.next_ticket
    }

    pub fn acknowledge(&mut self, ticket: u64) {
        self.unacknowledged.remove(&ticket);
    }

    /// Any key may have parked tasks: another replica wrote them, say.
    pub fn lose_track(&mut self) {
        self.next_ticket += 1;
        self.all_keys = Some(self.next_ticket);
        self.keys.clear();
    }

    /// This replica has taken a parked task up.
    pub fn take_up(&mut self, key: &[u8], ticket: u64) {
        let key = self.hasher.hash_one(key);
        if self.keys.get(&key) == Some(&ticket) {
            self.keys.remove(&key);
        }
    }

    /// The ticket up to which everything is in the topic.
    pub fn written(&self) -> u64 {
        self.unacknowledged
            .first()
            .map_or(self.next_ticket, |ticket| ticket - 1)
    }

    /// Everything up to `ticket` is done, on whichever replica.
    pub fn drained(&mut self, ticket: u64) {
        self.keys.retain(|_, latest| *latest > ticket);
        self.keys.shrink_to_fit();
        self.all_keys = self.all_keys.filter(|latest| *latest > ticket);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_key_is_behind_while_a_task_of_it_waits_and_not_for_ever(steps in prop::collection::vec((0..6u8, 0..3u8), 0..200)) {
            let mut backlog = Backlog::new(100);
            let (mut sent, mut topic) = (VecDeque::new(), VecDeque::<(u8, u64)>::new());
            for (step, key) in steps {
                match step {
                    0 | 1 => sent.push_back((key, backlog.park(&[key]))),
                    2 => topic.extend(sent.pop_front().inspect(|(_, ticket)| backlog.acknowledge(*ticket))),
                    3 => topic.pop_front().into_iter().for_each(|(key, ticket)| backlog.take_up(&[key], ticket)),
                    4 if key == 0 => backlog.lose_track(),
                    _ => {
                        // Other replicas work through all that is in the topic.
                        topic.clear();
                        backlog.drained(backlog.written());
                        prop_assert_eq!(backlog.is_empty(), sent.is_empty());
                    }
                }
                prop_assert!(sent.iter().chain(&topic).all(|(key, _)| backlog.is_behind(&[*key])));
            }
        }
    }
}
