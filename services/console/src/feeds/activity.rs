//! Aggregates the replicas' call statistics. There is no I/O and no clock here.

use std::collections::{BTreeMap, HashMap};

use thymus_core::Millis;
use thymus_runtime::call_stats::{CallStats, Calls, HEARTBEAT, OTHERS, StuckTask, Sum};

use super::findings::FindingCounts;
use super::{SLOT, WINDOW};

/// Past this many rows, a new kind of call is counted under other agents.
const MOST_ROWS: usize = 5000;
const MOST_REPLICAS: usize = 10_000;
/// A replica counts as gone once others have been heard this long after it. While Kafka is away,
/// nobody is heard, which says nothing of any replica.
const SILENCE: Millis = 3 * HEARTBEAT;

struct Replica {
    at: Millis,
    /// The replica's latest report, without its calls.
    call_stats: CallStats,
}

#[derive(Default)]
struct Row {
    /// The sums with their slots' start times, oldest first.
    slots: Vec<(Millis, Sum)>,
    last: Millis,
}

/// One kind of call over some time.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub calls: &'a Calls,
    pub sum: Sum,
    pub slots: &'a [(Millis, Sum)],
    /// When the latest was reported.
    pub last: Millis,
}

#[derive(Default)]
pub(crate) struct Activity {
    replicas: HashMap<String, Replica>,
    rows: HashMap<Calls, Row>,
    pub findings: FindingCounts,
    swept: Millis,
    /// When the latest report was written.
    heard: Millis,
}

impl Activity {
    /// Adds a report that was written `at`. Reports from different replicas come in any order.
    pub fn take(&mut self, mut call_stats: CallStats, at: Millis) {
        self.heard = self.heard.max(at);
        if at >= self.swept + SLOT {
            self.swept = at;
            self.findings.forget_old(at);
            self.replicas.retain(|_, replica| replica.at + WINDOW > at);
            self.rows.retain(|_, row| {
                row.slots.retain(|(slot, _)| slot + WINDOW > at);
                !row.slots.is_empty()
            });
        }
        for (kind, count) in std::mem::take(&mut call_stats.findings) {
            self.findings.add(kind, count, at);
        }
        for (mut calls, sum) in std::mem::take(&mut call_stats.calls) {
            if self.rows.len() >= MOST_ROWS && !self.rows.contains_key(&calls) {
                calls.agent = OTHERS.to_owned();
            }
            if self.rows.len() < 2 * MOST_ROWS || self.rows.contains_key(&calls) {
                let (row, slot) = (self.rows.entry(calls).or_default(), at - at % SLOT);
                row.last = row.last.max(at);
                match row.slots.binary_search_by_key(&slot, |(slot, _)| *slot) {
                    Ok(found) => row.slots[found].1 += sum,
                    Err(place) => row.slots.insert(place, (slot, sum)),
                }
            }
        }
        if self.replicas.len() < MOST_REPLICAS || self.replicas.contains_key(&call_stats.replica) {
            self.replicas
                .insert(call_stats.replica.clone(), Replica { at, call_stats });
        }
    }

    /// Each kind of call that was reported from `from` on, in whole slots.
    pub fn since(&self, from: Millis) -> impl Iterator<Item = Span<'_>> {
        let recent = self.rows.iter().filter(move |(_, row)| row.last >= from);
        recent.map(move |(calls, row)| {
            let first = row.slots.partition_point(|(slot, _)| slot + SLOT <= from);
            let (slots, mut sum) = (&row.slots[first..], Sum::default());
            slots.iter().for_each(|(_, more)| sum += *more);
            Span {
                calls,
                sum,
                slots,
                last: row.last,
            }
        })
    }

    fn alive(&self) -> impl Iterator<Item = &CallStats> {
        self.replicas
            .values()
            .filter(|replica| replica.at + SILENCE > self.heard && !replica.call_stats.leaving)
            .map(|replica| &replica.call_stats)
    }

    /// The number of live replicas of each known service.
    pub fn services(&self) -> BTreeMap<&str, usize> {
        let mut services = BTreeMap::new();
        for replica in self.replicas.values() {
            services.insert(replica.call_stats.service.as_str(), 0);
        }
        for alive in self.alive() {
            *services.entry(alive.service.as_str()).or_default() += 1;
        }
        services
    }

    /// Whether `replica` has reported before, and has since gone silent.
    pub fn has_lost(&self, replica: &str, now: Millis) -> bool {
        self.replicas
            .get(replica)
            .is_some_and(|replica| replica.at + SILENCE <= now)
    }

    /// How many tasks are stuck, and the oldest on each replica, oldest first.
    pub fn stuck(&self) -> (u64, Vec<&StuckTask>) {
        let mut tasks = Vec::from_iter(self.alive().flat_map(|stats| &stats.stuck));
        tasks.sort_by_key(|task| (task.since, &task.id));
        let counts = self.alive().map(|stats| stats.stuck_count);
        (counts.fold(0, u64::saturating_add), tasks)
    }
}

#[cfg(test)]
mod tests {
    use thymus_runtime::call_stats::{CallCounter, Ending};

    use super::*;

    fn call_stats(replica: &str, agents: impl IntoIterator<Item = String>) -> CallStats {
        let tally = CallCounter::default();
        agents
            .into_iter()
            .for_each(|agent| tally.tool_call(Some(&agent), "ledger", Ending::Succeeded, ""));
        CallStats {
            service: "gateway".into(),
            replica: replica.into(),
            ..tally.take()
        }
    }

    #[test]
    fn counts_add_up_in_any_order_and_age_out_and_a_silent_replica_is_gone() {
        let mut activity = Activity::default();
        for (replica, at) in [("a", 1000), ("a", 31_000), ("b", 2000), ("b", 16_000)] {
            activity.take(call_stats(replica, ["billing".to_owned()]), at);
        }
        let count = |activity: &Activity, from| {
            activity.since(from).map(|span| span.sum.count).sum::<u64>()
        };
        assert_eq!(
            [0, 5000, 20_000, 32_000].map(|from| count(&activity, from)),
            [4, 2, 1, 0]
        );
        assert_eq!(activity.services()["gateway"], 1);
        activity.take(call_stats("a", []), WINDOW + 10_000);
        assert_eq!(count(&activity, 0), 2);
    }

    #[test]
    fn a_services_replicas_are_gone_one_by_one_as_another_service_is_heard() {
        let mut activity = Activity::default();
        activity.take(call_stats("a", []), 21_000);
        activity.take(call_stats("b", []), 16_000);
        let gateways = [22_000, 32_000, 50_000].map(|at| {
            let router = CallStats {
                service: "router".into(),
                ..call_stats("c", [])
            };
            activity.take(router, at);
            activity.services()["gateway"]
        });
        assert_eq!(gateways, [2, 1, 0]);
    }

    #[test]
    fn ever_new_names_take_bounded_room_and_lose_no_call() {
        let mut activity = Activity::default();
        for round in 0..100 {
            let agents = (0..100).map(|agent| format!("{round}-{agent}"));
            activity.take(call_stats("a", agents), 1000);
        }
        let calls: u64 = activity.since(0).map(|span| span.sum.count).sum();
        assert_eq!((activity.rows.len(), calls), (MOST_ROWS + 1, 10_000));
    }
}
