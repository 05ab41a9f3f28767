//! Budgets that hold across replicas and restarts: reserve, then settle.

mod ledger;
#[cfg(test)]
mod stored;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::Offset;
use parking_lot::Mutex;
use serde::Serialize;
use thymus_kafka::{Cluster, Fold, Kafka, StateLog, Topics};
use thymus_messages::Usd;
use tokio::sync::Notify;

use self::ledger::{AccountId, Ledger};
use crate::sessions::{PRESENT, WITNESS};
use crate::{BudgetConfig, Router};

/// With a `*` budget, callers choose the names, and each name takes memory.
const MOST_ACCOUNTS: usize = 200_000;
/// Bounds the records that one busy agent causes.
const WRITE_EVERY: Duration = Duration::from_millis(10);

pub(crate) fn topic(topics: &Topics) -> String {
    topics.named("internal.router.spend")
}

pub(crate) struct Budgets {
    ledger: Mutex<Ledger>,
    unwritten: Notify,
    /// Wakes the calls that were told to wait.
    pub changed: Notify,
    /// Whether the topic holds the record by which a loss of the sessions topic is noticed.
    has_witness: AtomicBool,
}

/// Why a call cannot be covered.
#[derive(Debug)]
pub(crate) enum Short {
    /// The money is gone. It says which budget, for the caller.
    Spent(String),
    /// Calls in flight hold what is left.
    Held,
    /// This replica has spent its slack, and Kafka has not confirmed it yet.
    Unconfirmed,
}

/// Money held for one call. Dropped unsettled, it counts as spent, since the provider may bill it.
pub(crate) struct Reservation {
    budgets: Arc<Budgets>,
    holds: [(AccountId, u64); 2],
    held: Usd,
    cost: Usd,
}

/// How one of an agent's budgets stands.
#[derive(Serialize)]
pub(crate) struct Standing {
    period: String,
    limit_usd: Usd,
    left_usd: Usd,
}

/// Both periods are always counted, so a limit that is added later knows what went before it.
fn accounts(agent: &str, budget: &BudgetConfig, now: Timestamp) -> [(AccountId, Option<Usd>); 2] {
    // All spellings of a name spend from the budget that has that name.
    let agent = Some(&*budget.agent)
        .filter(|name| *name != "*")
        .unwrap_or(agent);
    let (day, agent) = (
        Offset::UTC.to_datetime(now).date().to_string(),
        crate::sessions::key(agent),
    );
    let month = day.rsplit_once('-').map_or("", |(month, _)| month);
    [
        (format!("{day}/{}", &agent[..32]), budget.daily_usd),
        (format!("{month}/{}", &agent[..32]), budget.monthly_usd),
    ]
}

fn period(id: &str) -> &str {
    id.split_once('/').map_or(id, |(period, _)| period)
}

impl Router {
    /// `budget`, as operators have topped it up or suspended it for `agent`.
    pub(crate) fn relieved(&self, agent: &str, budget: &BudgetConfig) -> BudgetConfig {
        let relief = self
            .overrides
            .in_force
            .borrow()
            .relief(agent, Timestamp::now());
        let raised = |limit: Option<Usd>, more| {
            limit.map(|limit| {
                if relief.suspended {
                    Usd::MOST
                } else {
                    limit + more
                }
            })
        };
        BudgetConfig {
            daily_usd: raised(budget.daily_usd, relief.today),
            monthly_usd: raised(budget.monthly_usd, relief.this_month),
            ..budget.clone()
        }
    }
}

impl Budgets {
    pub async fn follow(kafka: &Kafka, cluster: &Cluster, replica: &str) -> Result<Arc<Self>> {
        let this = Arc::new(Self {
            ledger: Mutex::new(Ledger::new(replica)),
            unwritten: Notify::new(),
            changed: Notify::new(),
            has_witness: AtomicBool::new(false),
        });
        let log = Arc::new(
            StateLog::follow(
                kafka,
                cluster,
                &crate::group(kafka.topics()),
                topic(kafka.topics()),
                this.clone(),
            )
            .await?,
        );
        // One writer at a time, or an older total could land after a newer one.
        let writer = Arc::new(tokio::sync::Mutex::new(log.clone()));
        let (budgets, last) = (this.clone(), writer.clone());
        kafka
            .lifecycle()
            .closer(async move { drop(budgets.write(&*last.lock().await).await) });
        let budgets = this.clone();
        kafka.lifecycle().background("spend writer", async move {
            loop {
                budgets.unwritten.notified().await;
                budgets.write(&*writer.lock().await).await?;
                tokio::time::sleep(WRITE_EVERY).await;
            }
        });
        kafka
            .lifecycle()
            .background("spend sweeper", this.clone().sweep(log));
        Ok(this)
    }

    pub fn has_sessions_witness(&self) -> bool {
        self.has_witness.load(SeqCst)
    }

    async fn write(&self, log: &StateLog) -> Result<()> {
        let totals = self.ledger.lock().take_unwritten();
        let writes = totals.iter().map(|(key, total)| async move {
            anyhow::Ok(
                log.write(key.as_bytes(), Some(&serde_json::to_vec(total)?))
                    .await?,
            )
        });
        futures_util::future::try_join_all(writes).await.map(drop)
    }

    /// Deletes the totals of periods that are long over, so start-up time does not grow with history.
    async fn sweep(self: Arc<Self>, log: Arc<StateLog>) -> Result<()> {
        loop {
            let cutoff = Offset::UTC
                .to_datetime(Timestamp::now() - Duration::from_secs(2 * 86_400))
                .date();
            let keys = self.ledger.lock().keys_before(&cutoff.to_string());
            for key in keys {
                log.write(key.as_bytes(), None).await?;
            }
            tokio::time::sleep(Duration::from_secs(3600)).await;
        }
    }

    /// Holds the money for a call. `fit` is told what is left, and answers with how it would shape
    /// the call and the most that it would then cost, or `None` if that is not enough.
    pub fn reserve<T>(
        self: &Arc<Self>,
        agent: &str,
        budget: &BudgetConfig,
        slack: f64,
        fit: impl Fn(Usd) -> Option<(T, Usd)>,
    ) -> Result<(T, Reservation), Short> {
        let accounts = accounts(agent, budget, Timestamp::now());
        let limited = || {
            accounts
                .iter()
                .filter_map(|(id, limit)| Some((id, (*limit)?)))
        };
        let mut ledger = self.ledger.lock();
        if ledger.len() >= MOST_ACCOUNTS && !ledger.knows(&accounts[1].0) {
            return Err(Short::Spent(format!(
                "budgets are kept for at most {MOST_ACCOUNTS} agents and periods at once"
            )));
        }
        if let Some((id, limit)) =
            limited().find(|(id, limit)| fit(ledger.left(id, *limit).at_best).is_none())
        {
            let left = ledger.left(id, limit).at_best;
            return Err(Short::Spent(format!(
                "the agent has ${left} left of its ${limit} for {}, and the call could cost more",
                period(id)
            )));
        }
        let least = |part: fn(ledger::Left) -> Usd| {
            limited()
                .map(|(id, limit)| part(ledger.left(id, limit)))
                .min()
                .unwrap_or(Usd::ZERO)
        };
        // The call is shaped as if it were alone, so that a neighbour in flight never shortens its answer.
        let (shape, held) = fit(least(|left| left.at_best))
            .filter(|(_, held)| *held <= least(|left| left.now))
            .ok_or(Short::Held)?;
        if !limited().all(|(id, limit)| {
            ledger.within_slack(
                id,
                held,
                Usd::from_pico((limit.pico() as f64 * slack) as u64),
            )
        }) {
            return Err(Short::Unconfirmed);
        }
        let holds = accounts.map(|(id, _)| {
            let call = ledger.hold(&id, held);
            (id, call)
        });
        self.unwritten.notify_one();
        Ok((
            shape,
            Reservation {
                budgets: self.clone(),
                holds,
                held,
                cost: held,
            },
        ))
    }

    pub fn standing(&self, agent: &str, budget: &BudgetConfig) -> Vec<Standing> {
        let ledger = self.ledger.lock();
        let standing = |(id, limit): (AccountId, Option<Usd>)| {
            Some(Standing {
                period: period(&id).to_owned(),
                limit_usd: limit?,
                left_usd: ledger.left(&id, limit?).now,
            })
        };
        accounts(agent, budget, Timestamp::now())
            .into_iter()
            .filter_map(standing)
            .collect()
    }
}

impl Fold for Budgets {
    fn apply(&self, key: &[u8], value: Option<&[u8]>) {
        if key == WITNESS.as_bytes() {
            return self.has_witness.store(value.is_some(), SeqCst);
        }
        match (
            std::str::from_utf8(key),
            value.map(serde_json::from_slice).transpose(),
        ) {
            (Ok(key), Ok(total)) => self.ledger.lock().apply(key, total),
            _ => tracing::error!("passed over a record in the spend topic that no router wrote"),
        }
        self.changed.notify_waiters();
    }

    /// The ledger keeps all totals, and each running replica writes its own again.
    fn replaced(&self) {
        self.has_witness.store(false, SeqCst);
        self.ledger.lock().mark_all_unwritten();
        self.unwritten.notify_one();
    }

    fn missing(&self, _most: usize) -> Vec<(String, Vec<u8>)> {
        let witness =
            (!self.has_sessions_witness()).then(|| (WITNESS.to_owned(), PRESENT.to_vec()));
        witness.into_iter().collect()
    }
}

impl Reservation {
    pub fn settle(mut self, cost: Usd) {
        self.cost = cost;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ledger = self.budgets.ledger.lock();
        self.holds
            .iter()
            .for_each(|(id, call)| ledger.settle(id, *call, self.held, self.cost));
        self.budgets.unwritten.notify_one();
        self.budgets.changed.notify_waiters();
    }
}
