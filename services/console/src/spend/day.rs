//! One UTC day's spend, added up from the routers' reports. There is no I/O and no clock here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thymus_api::activity::Spend;
use thymus_core::{Millis, agent_key};
use thymus_runtime::call_stats::{CallStats, Calls, OTHERS, Sum};

/// Past this size, further agents are counted as others, so that a day fits one record.
const MOST_BYTES: usize = 700_000;
/// The most that a row takes beside its names.
const ROW_BYTES: usize = 170;
/// Longer than the topic keeps a report.
const REPORTS_ARE_KEPT: Millis = 3 * 3_600_000;

/// It is stored, so fields are only ever added. Since it says which reports it has taken, any
/// console's copy is one that every console can go on from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DaySpend {
    version: u32,
    /// The time of each replica's last report that has been added.
    through: BTreeMap<String, Millis>,
    /// By agent, and then by backend.
    pub(super) agents: BTreeMap<String, BTreeMap<String, Spend>>,
    /// No less than the size of `agents` as JSON.
    bytes: usize,
}

impl Default for DaySpend {
    fn default() -> Self {
        Self {
            version: 1,
            through: BTreeMap::new(),
            agents: BTreeMap::new(),
            bytes: 0,
        }
    }
}

/// The calls of a report that a model worked on.
pub(super) fn spending(report: &CallStats) -> impl Iterator<Item = (&Calls, Spend)> {
    let spend = |calls: &Calls, sum: &Sum| Spend {
        calls: calls.locality.map_or(0, |_| sum.count),
        unpriced: sum.unpriced,
        tokens: sum.tokens,
        cost_usd: sum.cost_usd,
        saved_usd: sum.saved_usd,
    };
    let rows = report.calls.iter();
    let rows = rows.map(move |(calls, sum)| (calls, spend(calls, sum)));
    rows.filter(|(_, spend)| *spend != Spend::default())
}

impl DaySpend {
    /// Adds a report that was written `at`, unless it has been added. Returns whether it did.
    pub(super) fn add(&mut self, report: &CallStats, at: Millis) -> bool {
        if self.through.get(&report.replica) >= Some(&at) {
            return false;
        }
        self.through.retain(|_, last| *last + REPORTS_ARE_KEPT > at);
        self.through.insert(report.replica.clone(), at);
        for (calls, spend) in spending(report) {
            *self.row(&agent_key(&calls.agent), &calls.target) += spend;
        }
        true
    }

    fn row(&mut self, mut agent: &str, backend: &str) -> &mut Spend {
        if !(self.agents.get(agent)).is_some_and(|rows| rows.contains_key(backend)) {
            // JSON may need two bytes for one of a name.
            let bytes = self.bytes + 2 * (agent.len() + backend.len()) + ROW_BYTES;
            match bytes <= MOST_BYTES {
                true => self.bytes = bytes,
                false => agent = OTHERS,
            }
        }
        let rows = self.agents.entry(agent.to_owned()).or_default();
        rows.entry(backend.to_owned()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;
    use thymus_messages::Usd;

    use super::*;

    fn report(replica: u8, agent: &str) -> CallStats {
        let calls = json!({
            "agent": agent, "target": "cloud", "work": "task", "ending": "succeeded", "reason": "",
            "locality": "cloud",
        });
        let sum = json!({"count": 2, "cost_usd": 0.25});
        let report = json!({"replica": replica.to_string(), "calls": [[calls, sum]]});
        serde_json::from_value(report).unwrap()
    }

    fn cost(day: &DaySpend) -> f64 {
        let rows = day.agents.values().flat_map(BTreeMap::values);
        rows.map(|spend| spend.cost_usd).sum::<Usd>().dollars()
    }

    proptest! {
        #![proptest_config(thymus_seeded::config(28))]

        #[test]
        fn a_console_that_starts_from_any_saved_copy_counts_each_report_once(
            replicas in prop::collection::vec(0..3u8, 1..30), saved_at in 0..30usize,
        ) {
            let reports = Vec::from_iter(replicas.iter().map(|it| report(*it, "billing")).zip(1..));
            let mut saved = DaySpend::default();
            for (report, at) in reports.iter().take(saved_at) {
                saved.add(report, *at);
            }
            let mut day: DaySpend = serde_json::from_value(json!(saved)).unwrap();
            for (report, at) in &reports {
                day.add(report, *at);
            }
            prop_assert_eq!(cost(&day), 0.25 * reports.len() as f64);
        }
    }

    #[test]
    fn any_number_of_names_fits_a_record_and_no_money_is_lost() {
        let mut day = DaySpend::default();
        for number in 1..=4000 {
            day.add(&report(0, &format!("{number:\">256}")), number);
        }
        assert_eq!(cost(&day), 1000.0);
        assert!(json!(day).to_string().len() < 900_000);
    }
}
