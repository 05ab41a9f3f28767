//! Charges one call, however it ends: to the budget, to the rate limits and in the metrics.

use std::sync::Arc;

use thymus_llm::{Fault, ModelError, RateLimitListener};
use thymus_messages::{ServiceTier, Usage, Usd, words};
use thymus_runtime::call_stats::{Ending, Note, Sum, Work};
use tokio::time::Instant;

use super::{Permits, Run, Slot};
use crate::budget::Reservation;
use crate::operation::Request;
use crate::policy::{self, Demand};
use crate::routing::BackendHandle;
use crate::{Router, metrics};

words! {
    /// Why a call that a backend worked on gave no usable answer.
    Waste {
        /// A lockdown, a drill or a quarantine.
        Lockdown = "lockdown",
        Stop = "stop",
        Deadline = "deadline",
        /// The caller left, an operator overrode the task, or it moved to another replica.
        Cancelled = "cancelled",
        StalledReader = "stalled_reader",
        Timeout = "timeout",
        Broken = "broken",
        /// The model ended with no whole answer.
        Unusable = "unusable",
    }
}

impl Waste {
    /// `None` if the backend cannot have worked on the call.
    pub fn of(error: &ModelError) -> Option<Self> {
        match (error.fault, error.status) {
            (Fault::Timeout, _) => Some(Self::Timeout),
            (Fault::Broken, None | Some(200)) => Some(Self::Broken),
            _ => None,
        }
    }

    pub fn of_dropped(router: &Router) -> Self {
        if router.stop.has_begun() {
            Self::Stop
        } else {
            Self::Cancelled
        }
    }
}

/// The charge for a call in flight. Dropped unsettled, it is an estimate of what the call has used.
pub(super) struct Bill {
    pub waste: Option<Waste>,
    router: Arc<Router>,
    agent: Option<Arc<str>>,
    handle: Arc<BackendHandle>,
    reservation: Option<Reservation>,
    permits: Permits,
    demand: Demand,
    max_tokens: Option<u32>,
    began: Instant,
    is_open: bool,
}

impl<R: Request> Run<R> {
    /// Takes over what was set aside with `slot`, whose call is about to be made.
    pub(super) fn open_bill(&mut self, slot: &mut Slot) -> Bill {
        self.note_admitted();
        Bill {
            waste: None,
            router: self.router.clone(),
            agent: self.agent.clone(),
            handle: slot.handle.clone(),
            reservation: slot.reservation.take(),
            permits: std::mem::take(&mut slot.permits),
            demand: self.job.needs.demand,
            max_tokens: self.max_tokens(&slot.handle, slot.cap),
            began: Instant::now(),
            is_open: true,
        }
    }
}

impl Bill {
    pub fn rate_limit_listener(&self) -> Option<&dyn RateLimitListener> {
        Some(self.permits.provider.as_ref()?)
    }

    /// Charges `usage`, and returns the cost if the price is known.
    pub fn settle(mut self, usage: &Usage) -> Option<Usd> {
        if self.waste.is_none() && usage.prompt_tokens > 0 {
            let (answers, took) = (self.demand.answers, self.began.elapsed());
            self.handle
                .health
                .lock()
                .answers
                .record(usage, answers, took);
        }
        self.charge(usage)
    }

    /// Charges no tokens, since the backend did no work. The call still counts as a request.
    pub fn waive(&mut self) {
        self.charge(&Usage::default());
    }

    fn charge(&mut self, usage: &Usage) -> Option<Usd> {
        self.is_open = false;
        let backend = self.handle.config();
        let name = backend.name.as_str();
        // A stream that was cut may not have said in which tier it was served.
        let mut billed = *usage;
        if usage.estimated && usage.service_tier == ServiceTier::Standard {
            billed.service_tier = self.demand.service_tier;
        }
        let mut cost = policy::price_of(backend).map(|price| price.cost(&billed));
        if let Some(reservation) = self.reservation.take() {
            if usage.estimated {
                cost = cost.min(Some(reservation.held()));
            }
            reservation.settle(cost.unwrap_or_default());
        }
        if let Some(permit) = self.permits.agent.take() {
            permit.settle(usage.prompt_tokens.saturating_add(usage.completion_tokens));
        }
        for (direction, tokens) in [
            ("input", usage.prompt_tokens),
            ("output", usage.completion_tokens),
        ] {
            metrics::TOKENS
                .with_label_values(&[name, direction])
                .inc_by(tokens);
        }
        let dollars = cost.unwrap_or_default().dollars();
        metrics::COST.with_label_values(&[name]).inc_by(dollars);
        if let Some(cause) = self.waste {
            let labels = [name, cause.as_str()];
            metrics::WASTED_CALLS.with_label_values(&labels).inc();
            metrics::WASTED_COST
                .with_label_values(&labels)
                .inc_by(dollars);
        }
        cost
    }
}

impl Drop for Bill {
    fn drop(&mut self) {
        if self.is_open {
            let waste = *self.waste.get_or_insert(Waste::of_dropped(&self.router));
            let answers = self.handle.health.lock().answers;
            let used = answers.used(&self.demand, self.max_tokens, self.began.elapsed());
            // No result has this cost, and the attempt is counted where it fails.
            let sum = Sum {
                cost_usd: self.charge(&used).unwrap_or_default(),
                ..Sum::default()
            };
            let note = Note {
                agent: self.agent.as_deref(),
                target: &self.handle.config().name,
                work: Work::ModelCall,
                ending: Ending::Failed,
                reason: waste.as_str(),
                locality: None,
            };
            if sum.cost_usd > Usd::ZERO {
                self.router.tally.add(note, sum);
            }
        }
    }
}
