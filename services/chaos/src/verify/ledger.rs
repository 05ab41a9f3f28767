//! Matches an application's outputs with its inputs. There is no I/O and no clock here.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use thymus_api::chaos::report::{Delivery, DeliveryFinding, DeliveryReport};
use thymus_core::{Millis, SeededRng};
use thymus_kafka::Record;

const MOST_IDS: usize = 500_000;
const MOST_FINDINGS: usize = 1000;

/// A bit for each step.
pub(crate) type Steps = u64;

/// Where a record is, and the steps that were the last to be in effect when it was seen.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    partition: i32,
    offset: i64,
    steps: Steps,
}

/// What the ledger needs of a record.
pub(super) struct Entry {
    partition: i32,
    offset: i64,
    key: Option<SeededRng>,
    written: Option<i64>,
}

impl From<&mut Record> for Entry {
    fn from(record: &mut Record) -> Self {
        Self {
            partition: record.partition,
            offset: record.offset,
            key: record.key.as_ref().map(|key| SeededRng::new(0).with(key)),
            written: record.timestamp,
        }
    }
}

/// The records with one id. An output may be read before its input.
#[derive(Default)]
struct Account {
    /// The first input that the verdict covers, with a hash of its key.
    input: Option<(Seen, Option<SeededRng>)>,
    covered: u64,
    /// Also those that came after the steps had ended, whose outputs are no doubles.
    inputs: u64,
    outputs: u64,
    first_output: Option<Seen>,
    last_steps: Steps,
}

#[derive(Default)]
pub(super) struct Ledger {
    accounts: HashMap<String, Account>,
    /// How many covered inputs have no output.
    missing: u64,
    unlinked: u64,
    steps: Steps,
    closed: Option<Millis>,
}

impl Ledger {
    fn account(
        &mut self,
        id: String,
        entry: &Entry,
        running: Steps,
    ) -> Result<(&mut Account, Seen)> {
        ensure!(
            self.accounts.len() < MOST_IDS,
            "more than {MOST_IDS} records came; shorten the steps"
        );
        if running != 0 {
            self.steps = running;
        }
        let seen = Seen {
            partition: entry.partition,
            offset: entry.offset,
            steps: self.steps,
        };
        Ok((self.accounts.entry(id).or_default(), seen))
    }

    /// Enters an input, and returns whether the verdict covers it.
    pub fn input(
        &mut self,
        id: Option<String>,
        entry: impl Into<Entry>,
        running: Steps,
    ) -> Result<bool> {
        let entry = entry.into();
        let is_covered = self
            .closed
            .is_none_or(|at| entry.written.is_some_and(|it| it <= at as i64));
        let Some(id) = id else {
            self.unlinked += u64::from(is_covered);
            return Ok(false);
        };
        let (account, seen) = self.account(id, &entry, running)?;
        account.inputs += 1;
        if is_covered {
            account.input.get_or_insert((seen, entry.key));
            account.covered += 1;
            self.missing += u64::from(account.outputs < account.covered);
        }
        Ok(is_covered)
    }

    /// Enters an output, and returns whether it is progress: the first for a covered input, or the
    /// first one too many.
    pub fn output(
        &mut self,
        id: Option<String>,
        entry: impl Into<Entry>,
        running: Steps,
    ) -> Result<bool> {
        let Some(id) = id else {
            return Ok(false);
        };
        let (account, seen) = self.account(id, &entry.into(), running)?;
        account.first_output.get_or_insert(seen);
        (account.outputs, account.last_steps) = (account.outputs + 1, seen.steps);
        let is_awaited = account.outputs <= account.covered;
        let is_double = account.covered > 0 && account.outputs == account.inputs + 1;
        self.missing -= u64::from(is_awaited);
        Ok(is_awaited || is_double)
    }

    /// Covers no input that is written after `at`.
    pub fn close(&mut self, at: Millis) {
        self.closed = Some(at);
    }

    pub fn is_waiting(&self) -> bool {
        self.missing > 0
    }

    pub fn report(&self) -> DeliveryReport {
        let covered = self
            .accounts
            .iter()
            .filter_map(|(id, it)| Some((id, it, it.input?)));
        let mut covered = Vec::from_iter(covered);
        covered.sort_by_key(|(_, _, (input, _))| (input.partition, input.offset));
        let mut report = DeliveryReport {
            unlinked: self.unlinked,
            ..DeliveryReport::default()
        };
        // Kafka keeps an order only for one key in one partition, at both ends.
        let mut latest = HashMap::new();
        for (id, account, (input, key)) in covered {
            report.records += account.covered;
            let mut find = |what, steps: Steps| {
                *match what {
                    Delivery::Lost => &mut report.lost,
                    Delivery::Doubled => &mut report.doubled,
                    Delivery::Reordered => &mut report.reordered,
                } += 1;
                if report.findings.len() < MOST_FINDINGS {
                    report.findings.push(DeliveryFinding {
                        what,
                        id: Some(id.clone()),
                        partition: input.partition,
                        offset: input.offset,
                        steps: (1..=Steps::BITS)
                            .filter(|number| steps >> (number - 1) & 1 == 1)
                            .collect(),
                    });
                }
            };
            if account.outputs < account.covered {
                find(Delivery::Lost, input.steps);
            } else if account.outputs > account.inputs {
                find(Delivery::Doubled, account.last_steps);
            }
            if let (Some(output), Some(key)) = (account.first_output, key) {
                let before = latest
                    .entry((input.partition, key, output.partition))
                    .or_insert(output);
                match output.offset < before.offset {
                    true => find(Delivery::Reordered, output.steps),
                    false => *before = output,
                }
            }
        }
        report
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn entry(offset: usize, key: Option<u64>, written: i64) -> Entry {
        Entry {
            partition: 0,
            offset: offset as i64,
            key: key.map(SeededRng::new),
            written: Some(written),
        }
    }

    proptest! {
        #![proptest_config(thymus_seeded::config(26))]

        #[test]
        fn the_verdict_is_the_same_whichever_topic_is_read_first(copies in vec(0..4_usize, 1..30), turns: u64) {
            let outputs = copies.iter().enumerate().flat_map(|(id, &count)| vec![id; count]);
            let (mut inputs, mut outputs) = ((0..copies.len()).peekable(), outputs.enumerate().peekable());
            let (mut ledger, mut turns) = (Ledger::default(), turns);
            while inputs.peek().is_some() || outputs.peek().is_some() {
                turns = turns.rotate_left(1);
                if let Some(id) = inputs.next_if(|_| turns & 1 == 0 || outputs.peek().is_none()) {
                    ledger.input(Some(id.to_string()), entry(id, Some(1), 0), 1).unwrap();
                } else if let Some((offset, id)) = outputs.next() {
                    ledger.output(Some(id.to_string()), entry(offset, None, 0), 1).unwrap();
                }
            }
            let (report, count) = (ledger.report(), |test: fn(&&usize) -> bool| copies.iter().filter(test).count() as u64);
            prop_assert_eq!(
                (report.records, report.lost, report.doubled, report.reordered),
                (copies.len() as u64, count(|it| **it == 0), count(|it| **it > 1), 0)
            );
            prop_assert_eq!(ledger.is_waiting(), report.lost > 0);
        }
    }

    #[test]
    fn order_counts_within_a_key_and_later_input_is_not_judged() {
        let mut ledger = Ledger::default();
        for (offset, (id, key)) in [("a", 1), ("b", 1), ("c", 2), ("d", 2)]
            .into_iter()
            .enumerate()
        {
            ledger
                .input(Some(id.into()), entry(offset, Some(key), 5), 0b01)
                .unwrap();
        }
        ledger.close(5);
        for id in ["d", "e"] {
            assert!(
                !ledger
                    .input(Some(id.into()), entry(9, Some(2), 6), 0)
                    .unwrap()
            );
        }
        for (offset, id) in ["c", "b", "a", "d", "d", "earlier"].into_iter().enumerate() {
            ledger
                .output(Some(id.into()), entry(offset, None, 7), 0b10)
                .unwrap();
        }
        let findings = ledger.report().findings;
        let findings = Vec::from_iter(
            findings
                .iter()
                .map(|it| (it.what, it.offset, &it.steps[..])),
        );
        assert_eq!(findings, [(Delivery::Reordered, 1, &[2][..])]);
    }
}
