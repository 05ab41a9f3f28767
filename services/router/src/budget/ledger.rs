//! What each agent has spent, as one replica knows it. There is no I/O and no clock here.
//!
//! Each replica writes only its own running total per agent and period, and adds up the others'.
//! A call is admitted from memory, and its worst-case cost is held until it is settled. A replica
//! stops once `slack` of what it admitted has yet to come back through the log. When a record of its
//! own comes back, it has also read all that the others wrote before, so a budget is passed by at
//! most one slack for each replica but one.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use thymus_messages::Usd;

/// An agent's digest and a period, such as `2030-01/9f86d081884c7d65`.
pub(super) type AccountId = String;

/// The value of a record in the spend topic. Its key is the account, a slash, and the replica.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Total {
    pub version: u32,
    /// How many calls the replica had admitted on the account.
    pub calls: u64,
    /// Trillionths of a dollar, spent or held.
    pub pico_usd: u64,
}

#[derive(Debug, Default)]
struct Account {
    others: HashMap<String, Usd>,
    /// The sum of `others`.
    elsewhere: Usd,
    spent: Usd,
    held: Usd,
    calls: u64,
    /// The latest of our calls that has come back through the log.
    echoed: u64,
    /// What our later calls hold or have cost, each with the last call that it covers.
    unechoed: Vec<(u64, Usd)>,
    unechoed_settled: (u64, Usd),
}

/// How much of a limit is left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Left {
    /// For a call right now.
    pub now: Usd,
    /// If this replica's calls in flight turned out to cost nothing.
    pub at_best: Usd,
}

#[derive(Debug)]
pub(super) struct Ledger {
    replica: String,
    accounts: HashMap<AccountId, Account>,
    unwritten: BTreeSet<AccountId>,
}

impl Ledger {
    pub fn new(replica: &str) -> Self {
        Self {
            replica: replica.to_owned(),
            accounts: HashMap::new(),
            unwritten: BTreeSet::new(),
        }
    }

    pub fn left(&self, id: &str, limit: Usd) -> Left {
        let Some(account) = self.accounts.get(id) else {
            return Left {
                now: limit,
                at_best: limit,
            };
        };
        let at_best = limit - account.elsewhere - account.spent;
        Left {
            now: at_best - account.held,
            at_best,
        }
    }

    /// Whether `amount` more may be admitted before the log has caught up. One call always may.
    pub fn within_slack(&self, id: &str, amount: Usd, slack: Usd) -> bool {
        let Some(account) = self.accounts.get(id) else {
            return true;
        };
        let unechoed = account
            .unechoed
            .iter()
            .map(|(_, amount)| *amount)
            .sum::<Usd>()
            + account.unechoed_settled.1;
        unechoed == Usd::ZERO || unechoed + amount <= slack
    }

    pub fn knows(&self, id: &str) -> bool {
        self.accounts.contains_key(id)
    }

    pub fn len(&self) -> usize {
        self.accounts.len()
    }

    /// Holds `amount` for a call, and returns the call's number.
    pub fn hold(&mut self, id: &str, amount: Usd) -> u64 {
        self.unwritten.insert(id.to_owned());
        let account = self.accounts.entry(id.to_owned()).or_default();
        account.calls += 1;
        account.held = account.held + amount;
        account.unechoed.push((account.calls, amount));
        account.calls
    }

    /// Replaces what a call held with what it cost.
    pub fn settle(&mut self, id: &str, call: u64, held: Usd, cost: Usd) {
        let Some(account) = self.accounts.get_mut(id) else {
            return;
        };
        self.unwritten.insert(id.to_owned());
        (account.held, account.spent) = (account.held - held, account.spent + cost);
        if call > account.echoed {
            account.unechoed.retain(|(open, _)| *open != call);
            let (last, sum) = account.unechoed_settled;
            account.unechoed_settled = (last.max(call), sum + cost);
        }
    }

    /// The log has lost this replica's totals.
    pub fn mark_all_unwritten(&mut self) {
        let own = self
            .accounts
            .iter()
            .filter(|(_, account)| account.calls > 0);
        self.unwritten.extend(own.map(|(id, _)| id.clone()));
    }

    /// The records that bring the log up to date.
    pub fn take_unwritten(&mut self) -> Vec<(String, Total)> {
        let total = |account: &Account| Total {
            version: 1,
            calls: account.calls,
            pico_usd: (account.spent + account.held).pico(),
        };
        let ids = std::mem::take(&mut self.unwritten).into_iter();
        ids.filter_map(|id| {
            Some((
                format!("{id}/{}", self.replica),
                total(self.accounts.get(&id)?),
            ))
        })
        .collect()
    }

    /// Folds in a record from the log.
    pub fn apply(&mut self, key: &str, total: Option<Total>) {
        let Some((id, replica)) = key.rsplit_once('/') else {
            return;
        };
        let account = self.accounts.entry(id.to_owned()).or_default();
        match total {
            Some(total) if replica == self.replica => {
                account.echoed = account.echoed.max(total.calls);
                account.unechoed.retain(|(call, _)| *call > total.calls);
                if account.unechoed_settled.0 <= total.calls {
                    account.unechoed_settled.1 = Usd::ZERO;
                }
            }
            Some(total) => drop(
                account
                    .others
                    .insert(replica.to_owned(), Usd::from_pico(total.pico_usd)),
            ),
            None if replica == self.replica => {
                (account.calls, account.echoed, account.spent) = (0, 0, Usd::ZERO)
            }
            None => drop(account.others.remove(replica)),
        }
        account.elsewhere = account.others.values().copied().sum();
        if account.others.is_empty() && account.calls == 0 {
            self.accounts.remove(id);
        }
    }

    /// The keys of all records whose period ended before `day`, which is written as `2030-01-31`.
    pub fn keys_before(&self, day: &str) -> Vec<String> {
        let over = |id: &str| {
            id.split_once('/')
                .is_some_and(|(period, _)| day.get(..period.len()).is_some_and(|now| period < now))
        };
        let accounts = self.accounts.iter().filter(|(id, _)| over(id));
        accounts
            .flat_map(|(id, account)| {
                let own = (account.calls > 0).then_some(&self.replica);
                account
                    .others
                    .keys()
                    .chain(own)
                    .map(move |replica| format!("{id}/{replica}"))
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "2030-01/agent";

    struct Replica {
        ledger: Ledger,
        read: usize,
        open: Vec<(u64, Usd)>,
    }

    /// Replicas admit, settle, write, read and crash in any order, with the log as late as it likes.
    /// Returns what was really spent, and how many replicas there were in all.
    fn simulate(seed: u64, replicas: usize, limit: Usd, slack: Usd) -> (Usd, u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut log, mut spent, mut born) = (Vec::<(String, Total)>::new(), Usd::ZERO, 0);
        let mut start = |log: &[(String, Total)]| {
            born += 1;
            let mut ledger = Ledger::new(&format!("r{born}"));
            log.iter()
                .for_each(|(key, total)| ledger.apply(key, Some(*total)));
            Replica {
                ledger,
                read: log.len(),
                open: Vec::new(),
            }
        };
        let mut fleet: Vec<_> = (0..replicas).map(|_| start(&log)).collect();
        let lag = random.u32(1..40);
        for _ in 0..20_000 {
            let replica = &mut fleet[random.usize(..replicas)];
            match random.u32(..4) {
                0 => {
                    let amount = Usd::from_pico(random.u64(1..=slack.pico()));
                    if replica.ledger.left(ID, limit).now >= amount
                        && replica.ledger.within_slack(ID, amount, slack)
                    {
                        replica.open.push((replica.ledger.hold(ID, amount), amount));
                    }
                }
                1 if !replica.open.is_empty() => {
                    let (call, held) = replica.open.swap_remove(random.usize(..replica.open.len()));
                    let cost = Usd::from_pico(random.u64(held.pico() / 2..=held.pico()));
                    replica.ledger.settle(ID, call, held, cost);
                    spent = spent + cost;
                }
                2 if random.u32(..lag) == 0 => log.extend(replica.ledger.take_unwritten()),
                3 if random.u32(..lag) == 0 => {
                    let upto = random.usize(replica.read..=log.len());
                    log[replica.read..upto]
                        .iter()
                        .for_each(|(key, total)| replica.ledger.apply(key, Some(*total)));
                    replica.read = upto;
                }
                _ if replicas > 1 && random.u32(..10_000) == 0 => {
                    spent = spent + replica.open.iter().map(|(_, held)| *held).sum();
                    *replica = start(&log);
                }
                _ => {}
            }
        }
        (spent, born)
    }

    #[test]
    fn the_overshoot_is_at_most_one_slack_for_each_replica_but_one() {
        let (limit, slack) = (Usd::from_pico(10_000), Usd::from_pico(500));
        let mut overshot = 0;
        for seed in 0..120 {
            let (spent, replicas) = simulate(seed, 1 + seed as usize % 4, limit, slack);
            assert!(
                spent <= limit + slack.times(replicas - 1),
                "seed {seed}: {spent:?} by {replicas} replicas"
            );
            assert!(
                spent >= Usd::from_pico(8_000),
                "seed {seed} left the budget unused: {spent:?}"
            );
            overshot += u32::from(spent > limit);
        }
        assert!(
            overshot > 0,
            "the simulation never raced, so it shows nothing"
        );
    }

    #[test]
    fn a_stored_total_opens_with_fields_that_later_releases_add() {
        let total: Total =
            serde_json::from_str(r#"{"version":1,"calls":3,"pico_usd":250,"later":true}"#).unwrap();
        let mut ledger = Ledger::new("me");
        ledger.apply("2030-01/agent/other", Some(total));
        assert_eq!(
            ledger.left(ID, Usd::from_pico(1000)).now,
            Usd::from_pico(750)
        );
    }

    #[test]
    fn only_periods_that_are_over_are_forgotten() {
        let mut ledger = Ledger::new("me");
        for period in ["2029-12", "2030-01", "2030-01-14", "2030-01-15"] {
            ledger.hold(&format!("{period}/agent"), Usd::from_pico(1));
        }
        let mut over = ledger.keys_before("2030-01-15");
        over.sort();
        assert_eq!(over, ["2029-12/agent/me", "2030-01-14/agent/me"]);
        over.iter().for_each(|key| ledger.apply(key, None));
        assert_eq!(ledger.len(), 2);
    }
}
