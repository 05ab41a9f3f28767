//! Keeps what model calls have cost on each day.
//!
//! Every replica adds up all routers' reports, and now and then saves its days. One that starts
//! takes the saved days, and adds the reports that came after them.

mod day;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use thymus_api::activity::{NamedSpend, SPEND_DAYS, Spend, SpendQuery, SpendReport};
use thymus_core::{Millis, agent_key, now, time};
use thymus_fleet::{Latest, Replica};
use thymus_kafka::Topics;
use thymus_runtime::call_stats::CallStats;

pub use self::day::DaySpend;
use crate::Console;

const DAY: Millis = 86_400_000;
/// Well within the hour for which reports are kept.
const SAVE_EVERY: Duration = Duration::from_secs(300);
const FIRST_SAVE: Duration = Duration::from_secs(5);

pub(crate) fn topic(topics: &Topics) -> String {
    topics.named("internal.console.spend")
}

/// The UTC date, which is a day's key.
fn date(at: Millis) -> String {
    time(at).strftime("%Y-%m-%d").to_string()
}

fn oldest_kept() -> String {
    date(now() - (SPEND_DAYS as Millis - 1) * DAY)
}

pub(crate) struct SpendHistory {
    saved: Latest<DaySpend>,
    days: Mutex<Days>,
}

#[derive(Default)]
struct Days {
    all: BTreeMap<String, DaySpend>,
    unsaved: BTreeSet<String>,
    /// Until then, this copy may be behind the saved one.
    is_caught_up: bool,
}

impl SpendHistory {
    pub async fn follow(replica: &Replica) -> Self {
        let saved = replica.follow_latest(topic(replica.kafka.topics())).await;
        let days = Days {
            all: saved.those(|_, _| true).into_iter().collect(),
            ..Days::default()
        };
        Self {
            saved,
            days: Mutex::new(days),
        }
    }

    pub fn take(&self, report: &CallStats, at: Millis) {
        if day::spending(report).next().is_some() {
            let (days, date) = (&mut *self.days.lock(), date(at));
            if days.all.entry(date.clone()).or_default().add(report, at) {
                days.unsaved.insert(date);
            }
        }
    }

    pub fn note_caught_up(&self) {
        self.days.lock().is_caught_up = true;
    }

    /// The days that have changed, and a deletion for each that is too old.
    fn unsaved(&self) -> Vec<(String, Option<Vec<u8>>)> {
        let days = &mut *self.days.lock();
        if !days.is_caught_up || !self.saved.log.is_clock_right() {
            return Vec::new();
        }
        let kept = days.all.split_off(&oldest_kept());
        let too_old = std::mem::replace(&mut days.all, kept).into_keys();
        let record = |date: String| {
            let value = days.all.get(&date).map(serde_json::to_vec);
            (date, value.and_then(Result::ok))
        };
        let changed = std::mem::take(&mut days.unsaved).into_iter();
        changed.chain(too_old).map(record).collect()
    }

    pub fn report(&self, query: &SpendQuery) -> SpendReport {
        let (wanted, now) = (query.agent.as_deref().map(agent_key), now());
        let (mut agents, mut models) = (BTreeMap::new(), BTreeMap::new());
        let (mut total, mut days, stored) = (Spend::default(), Vec::new(), self.days.lock());
        for back in (0..query.days.unwrap_or(14) as Millis).rev() {
            let (name, mut spend) = (date(now - back * DAY), Spend::default());
            let rows = stored.all.get(&name).into_iter().flat_map(|it| &it.agents);
            for (agent, rows) in rows.filter(|(agent, _)| wanted.iter().all(|it| it == *agent)) {
                for (backend, more) in rows {
                    *agents.entry(agent).or_default() += *more;
                    *models.entry(backend).or_default() += *more;
                    spend += *more;
                }
            }
            total += spend;
            days.push(NamedSpend { name, spend });
        }
        SpendReport {
            total,
            days,
            agents: dearest_first(agents),
            models: dearest_first(models),
        }
    }
}

fn dearest_first(rows: BTreeMap<&String, Spend>) -> Vec<NamedSpend> {
    let named = |(name, spend): (&String, _)| NamedSpend {
        name: name.clone(),
        spend,
    };
    let mut rows = Vec::from_iter(rows.into_iter().map(named));
    rows.sort_by_key(|row| Reverse((row.spend.cost_usd, row.spend.calls)));
    rows
}

impl Console {
    pub(crate) async fn keep_saving_spend(self: Arc<Self>) -> Result<()> {
        let mut pause = FIRST_SAVE;
        loop {
            tokio::time::sleep(pause).await;
            let records = self.spend.unsaved();
            if records.is_empty() {
                pause = FIRST_SAVE;
                continue;
            }
            if let Err(error) = self.spend.saved.log.write_all(&records).await {
                tracing::error!("cannot save the spend: {error:#}");
                let dates = records.into_iter().map(|(date, _)| date);
                self.spend.days.lock().unsaved.extend(dates);
            }
            pause = SAVE_EVERY;
        }
    }
}
