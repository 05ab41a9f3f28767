//! One call to one backend, and what its failure means for the next.

use std::sync::Arc;
use std::time::Duration;

use thymus_breaker::Permit;
use thymus_kafka::Entry;
use thymus_llm::{Call, Completion, Fault, ModelError};
use thymus_messages::{ErrorCode, TraceKind, Usage, Usd};
use thymus_runtime::call_stats::{Ending, Note, Sum, Work};
use thymus_runtime::metrics::Raised;
use thymus_runtime::{Problem, Trace};
use tokio::time::{Instant, timeout_at};

use super::bill::Bill;
use super::{Run, Slot, Waste};
use crate::metrics;
use crate::operation::{Output, Request};
use crate::reason::Reason;
use crate::routing::BackendHandle;

const RETRY_PAUSE: Duration = Duration::from_millis(50);
const MOST_REASONS: usize = 24;

/// What a request has met on its way, for the trace log.
#[derive(Default)]
pub(crate) struct History {
    pub attempts: u32,
    /// Each backend that failed it, once.
    pub failed_on: Vec<String>,
    /// The latest experiment that hit it.
    pub experiment: Option<Arc<str>>,
    /// The id of the latest override that was applied to it.
    pub overruled_by: Option<String>,
}

/// A call that a backend has taken on. It holds the slot and the money until it is settled.
/// Dropped before that, it is charged an estimate of its use.
pub(crate) struct Attempt {
    bill: Bill,
    slot: Slot,
    trace: Trace,
    began: Instant,
    _in_flight: Raised,
}

impl Attempt {
    pub fn handle(&self) -> &Arc<BackendHandle> {
        &self.slot.handle
    }

    /// Notes why the call gives no usable answer. The first cause wins.
    pub fn waste(&mut self, cause: Waste) {
        self.bill.waste.get_or_insert(cause);
    }

    /// Ends the call, and returns what it cost if the price is known.
    pub fn settle(self, usage: &Usage, finish_reason: Option<&str>) -> Option<Usd> {
        let cost = self.bill.settle(usage);
        let name = self.slot.handle.config().name.as_str();
        metrics::CALL_TIME
            .with_label_values(&[name])
            .observe(self.began.elapsed().as_secs_f64());
        self.trace
            .set("gen_ai.usage.input_tokens", || usage.prompt_tokens as i64);
        self.trace.set("gen_ai.usage.output_tokens", || {
            usage.completion_tokens as i64
        });
        self.trace.set("gen_ai.usage.cache_read.input_tokens", || {
            usage.cached_tokens as i64
        });
        if let Some(reason) = finish_reason {
            self.trace
                .set_list("gen_ai.response.finish_reasons", reason);
        }
        cost
    }
}

impl<R: Request> Run<R> {
    pub fn mark_failed(&self, attempt: &Attempt, error: &ModelError) {
        let target = attempt.handle().config().name.as_str();
        let reason = error.fault.as_str();
        attempt.trace.fail(reason);
        metrics::CALL_FAILURES
            .with_label_values(&[target, reason])
            .inc();
        let note = Note {
            agent: self.agent.as_deref(),
            target,
            work: Work::ModelCall,
            ending: Ending::Failed,
            reason,
            locality: None,
        };
        let sum = Sum {
            count: 1,
            ..Sum::default()
        };
        self.router.tally.add(note, sum);
    }

    /// Makes one call. `None` means that it failed or was cut off, and that another slot should be
    /// asked for.
    pub async fn attempt<O: Output<Request = R>>(
        &mut self,
        mut slot: Slot,
    ) -> Result<Option<(O, Attempt)>, Problem> {
        // A lockdown may have begun, or come and gone, during the wait for the slot.
        let lock = self.router.tripwire.lock_on(self.agent.as_deref());
        if lock.is_some() {
            return Ok(None);
        }
        self.extend_deadline();
        self.queue_watched_since = None;
        let (handle, pass) = (slot.handle.clone(), slot.pass.take());
        let in_flight =
            Raised::new(&metrics::CALLS_IN_FLIGHT.with_label_values(&[&handle.config().name]));
        let mut attempt = Attempt {
            bill: self.open_bill(&mut slot),
            trace: self.span(&handle, O::OPERATION),
            slot,
            began: Instant::now(),
            _in_flight: in_flight,
        };
        let traceparent = attempt.trace.onward().map(|parent| parent.to_string());
        let hit = self.pick_fault(&handle.config().name);
        self.history.attempts += 1;
        if let Some(hit) = &hit {
            self.history.experiment = Some(hit.run().clone());
        }
        let call = Call {
            hit: hit.as_ref(),
            max_tokens: attempt.slot.cap,
            traceparent: traceparent.as_deref(),
            rate_limits: attempt.bill.rate_limit_listener(),
            ..Call::default()
        };
        // Boxed, so that the many tasks which only wait do not each carry its size.
        let fetch = Box::pin(async {
            tokio::select! {
                biased;
                outcome = O::fetch(&handle.backend, &self.job.request, call) => Some(outcome),
                _ = self.router.tripwire.until_locked(self.agent.as_deref()) => None,
            }
        });
        let outcome = match timeout_at(self.deadline, fetch).await {
            Ok(Some(outcome)) => outcome,
            Ok(None) => {
                attempt.waste(Waste::Lockdown);
                attempt.trace.fail(ErrorCode::Lockdown.as_str());
                return Ok(None);
            }
            Err(_) => {
                attempt.waste(Waste::Deadline);
                self.note_latency(&attempt.slot, attempt.began, true);
                attempt.trace.fail(ErrorCode::DeadlineExceeded.as_str());
                return Err(self.past_deadline());
            }
        };
        if outcome
            .as_ref()
            .err()
            .is_none_or(|error| error.fault == Fault::Timeout)
        {
            self.note_latency(&attempt.slot, attempt.began, outcome.is_err());
        }
        if let Err(error) = &outcome {
            self.note_failure(&handle.config().name, hit.as_ref(), error);
        }
        let took = attempt.began.elapsed();
        self.record(&handle, pass, outcome.as_ref().map(drop), took);
        if let (Ok(_), Some(turn)) = (&outcome, &self.job.needs.turn)
            && O::OPERATION == Completion::OPERATION
        {
            self.router.tool_loops.remember(turn, handle.config());
        }
        let error = match outcome {
            Ok(output) => return Ok(Some((output, attempt))),
            Err(error) => error,
        };
        self.mark_failed(&attempt, &error);
        match Waste::of(&error) {
            Some(cause) => attempt.waste(cause),
            None => attempt.bill.waive(),
        }
        // The slot and the money must not be held through the pause below.
        drop(attempt);
        let failed_backends = self.learn(&handle, &error)?;
        if failed_backends > 0 {
            tokio::time::sleep(
                RETRY_PAUSE.mul_f64(f64::from(failed_backends.min(20)) * (0.5 + fastrand::f64())),
            )
            .await;
        }
        Ok(None)
    }

    /// A span after OpenTelemetry's GenAI conventions, with no content.
    fn span(&self, handle: &BackendHandle, operation: &'static str) -> Trace {
        let backend = handle.config();
        let span = tracing::info_span!(
            "model",
            otel.name = format_args!("{operation} {}", backend.model),
            otel.kind = "client",
            gen_ai.operation.name = operation,
            gen_ai.provider.name = backend.api.as_str(),
            gen_ai.request.model = backend.model,
            gen_ai.request.max_tokens = self.job.needs.demand.max_tokens.map(i64::from),
            server.address = backend.url.host_str(),
            server.port = backend.url.port_or_known_default().map(i64::from),
            thymus.backend = backend.name,
            thymus.locality = backend.locality.as_str(),
        );
        Trace::new(span, self.trace.onward())
    }

    /// Records a call's outcome in the backend's breaker and health, and announces any change.
    pub fn record(
        &self,
        handle: &BackendHandle,
        pass: Option<Permit>,
        outcome: Result<(), &ModelError>,
        took: Duration,
    ) {
        let (mut health, now) = (handle.health.lock(), Instant::now());
        if let Some(pass) = pass {
            let grace = if pass.is_probe() {
                Duration::ZERO
            } else {
                handle.restart_grace
            };
            pass.finish(health.judge(outcome, grace, now), took);
        }
        if !health.record(outcome, now) {
            return;
        }
        let backend = handle.config().name.as_str();
        metrics::BACKEND_UP
            .with_label_values(&[backend])
            .set(health.down().is_none().into());
        self.router.trace.change(match health.down() {
            Some((_, why)) => {
                tracing::warn!(backend, "a backend is down: {why}");
                Entry::new(TraceKind::BackendDown, backend, why)
            }
            None => {
                tracing::info!(backend, "a backend is up again");
                Entry::new(TraceKind::BackendUp, backend, "it answered")
            }
        });
        self.router.routing.changed.notify_waiters();
    }

    /// Narrows the plan after a failure. Returns how often the backend has failed, if it is to be
    /// tried again.
    fn learn(&mut self, handle: &BackendHandle, error: &ModelError) -> Result<u32, Problem> {
        let name = &handle.config().name;
        if !self.history.failed_on.contains(name) {
            self.history.failed_on.push(name.clone());
        }
        let reason = Reason::Failed {
            backend: name.clone(),
            error: error.to_string(),
        };
        if !self.job.reasons.contains(&reason) && self.job.reasons.len() < MOST_REASONS {
            self.job.reasons.push(reason);
        }
        let refusal = refusal(name, error);
        // An outage is not the request's doing, so it is waited out and never counted.
        let outage =
            matches!(error.fault, Fault::Unreachable | Fault::Busy) || error.status == Some(502);
        match error.fault {
            // Sending a bad request on to another model would only hide the mistake.
            Fault::Refused if error.status.is_some() => return Err(refusal),
            _ => self.last_failure = Some(refusal),
        }
        if outage {
            self.stalled(Instant::now())?;
            return Ok(0);
        }
        self.failed_backends.push(name.clone());
        let failed_backends = self
            .failed_backends
            .iter()
            .filter(|struck| *struck == name)
            .count() as u32;
        let others = self.plan.as_ref().is_ok_and(|plan| plan.choices.len() > 1);
        let hopeless = match error.fault {
            Fault::TooLong | Fault::Refused | Fault::Forbidden => true,
            Fault::Timeout => others,
            _ => false,
        };
        if !hopeless && failed_backends < self.routing.rules.config.attempts {
            return Ok(failed_backends);
        }
        self.job.needs.given_up.push(name.clone());
        self.replan();
        self.lane().map(|_| 0)
    }
}

pub(crate) fn refusal(backend: &str, error: &ModelError) -> Problem {
    let code = match error.fault {
        Fault::TooLong => ErrorCode::ContextExceeded,
        Fault::Refused => ErrorCode::BackendRefused,
        _ => ErrorCode::BackendFailed,
    };
    let detail = error
        .detail
        .as_ref()
        .map_or_else(String::new, |detail| format!(": {detail}"));
    Problem::new(code, format!("{backend}: {error}{detail}"))
}
