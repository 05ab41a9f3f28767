//! The last checks before a call: the session's marks, and the agent's budget.

use std::time::Duration;

use thymus_messages::{ErrorCode, Locality, Usd};
use thymus_models::Price;
use thymus_service::Problem;
use tokio::time::{Instant, timeout};

use super::{Run, Slot, session};
use crate::budget::Short;
use crate::operation::Request;
use crate::{WhenSpent, policy};

/// Begins the reason of a task that went local since its agent's money is gone.
pub(crate) const SPENT: &str = "budget: the agent has";
const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// How long an agent that may fall back to a local model waits for Kafka to confirm its spending.
const CONFIRMATION: Duration = Duration::from_secs(1);

impl<R: Request> Run<R> {
    /// Returns the slot if the call may go. Otherwise the plan has changed, or some time has passed.
    pub(super) async fn clear(&mut self, slot: Slot) -> Result<Option<Slot>, Problem> {
        let backend = slot.station.config();
        let price = backend.price.filter(|price| *price != Price::default());
        if backend.locality == Locality::Cloud
            && !self.job.terms.sessions.is_empty()
            && !Box::pin(self.session_may_leave()).await?
        {
            return Ok(None);
        }
        match price {
            Some(price)
                if self
                    .fleet
                    .rules
                    .config
                    .budget_of(&self.job.terms.agent)
                    .is_some() =>
            {
                Box::pin(self.fund(slot, price)).await
            }
            _ => Ok(Some(slot)),
        }
    }

    async fn session_may_leave(&mut self) -> Result<bool, Problem> {
        const UNSURE: &str = "privacy: Kafka is away, so the session may have held a secret";
        let known = &self.router.sessions;
        let synced = known.sync().await;
        match synced.map(|()| session::why_local(known, &self.job.terms.sessions)) {
            Ok(None) => return Ok(true),
            Ok(Some(reason)) => {
                self.job.keep_local(reason);
                self.replan();
            }
            Err(_) if self.ground(UNSURE.to_owned()) => self.job.request.keep_local(),
            Err(_) => {
                self.wait_for_kafka("the session's marks cannot be read")?;
                tokio::time::sleep(LOOK_AGAIN).await;
            }
        }
        Ok(false)
    }

    async fn fund(&mut self, mut slot: Slot, price: Price) -> Result<Option<Slot>, Problem> {
        let (fleet, budgets) = (self.fleet.clone(), self.router.budgets.clone());
        let (config, agent, demand) = (
            &fleet.rules.config,
            &self.job.terms.agent,
            self.job.needs.demand,
        );
        let Some(budget) = config.budget_of(agent) else {
            return Ok(Some(slot));
        };
        let budget = &self.router.relieved(agent, budget);
        let ceiling = slot.cap.or(slot.station.config().max_output_tokens);
        let fit = |money: Usd| demand.within(money, demand.size.most_tokens, &price, ceiling);
        let changed = budgets.changed.notified();
        let short = match budgets.reserve(agent, budget, config.budget_slack, fit) {
            Ok((cap, reservation)) => {
                (slot.cap, slot.reservation) = (cap.or(slot.cap), Some(reservation));
                return Ok(Some(slot));
            }
            Err(short) => short,
        };
        drop(slot);
        let may_move = budget.when_spent == WhenSpent::Local;
        match short {
            Short::Spent(why)
                if may_move && self.ground(format!("budget: {why}, so a local model answers")) =>
            {
                return Ok(None);
            }
            Short::Spent(why) => {
                return Err(Problem::new(
                    ErrorCode::BudgetExceeded,
                    format!(
                        "{why}; lower max_tokens, raise router.budgets, or wait for the next \
                         period"
                    ),
                ));
            }
            Short::Held => {}
            Short::Unconfirmed => {
                let waited = self
                    .stalled_since
                    .is_some_and(|since| since.elapsed() >= CONFIRMATION);
                if may_move
                    && waited
                    && self.ground(
                        "budget: Kafka has not confirmed the agent's spending, so a local model \
                         answers"
                            .to_owned(),
                    )
                {
                    return Ok(None);
                }
                self.wait_for_kafka("the agent's spending cannot be confirmed")?;
            }
        }
        let _ = timeout(LOOK_AGAIN, changed).await;
        Ok(None)
    }

    /// Rules the cloud out, if a local backend can take the request in its place.
    pub fn ground(&mut self, reason: String) -> bool {
        let needs = policy::Needs {
            grounded: true,
            ..self.job.needs.clone()
        };
        let possible =
            !self.job.needs.grounded && policy::plan(&needs, &self.fleet.rules.config).is_ok();
        if possible {
            self.job.needs = needs;
            self.job.reasons.push(reason.clone());
            self.grounded_for = Some(reason);
            self.stalled_since = None;
            self.replan();
        }
        possible
    }

    fn wait_for_kafka(&mut self, what: &str) -> Result<(), Problem> {
        self.last_failure = Some(Problem::new(
            ErrorCode::Unavailable,
            format!("{what} while Kafka is away"),
        ));
        self.stalled(Instant::now()).map(drop)
    }
}
