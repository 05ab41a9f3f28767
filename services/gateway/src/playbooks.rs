//! Makes a call under the playbooks, and reports what they did: to the caller, in metrics, in the
//! trace log, and as escalations.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use jiff::Timestamp;
use parking_lot::Mutex;
use thymus_core::SeededRng;
use thymus_fleet::playbooks::{Escalation, escalations_topic};
use thymus_kafka::{Access, Entry, Kafka, Outgoing};
use thymus_messages::TraceKind;
use thymus_pipeline::recover::{Applied, End, RecoveryOptions, is_covered, recover};
use thymus_pipeline::{Answer, Body, Call, Observer, Refusal, Target, escaped, stack};
use thymus_playbook::{Rules, Stop};
use thymus_runtime::metrics::{IntCounterVec, counter};
use tower::Service;

use crate::Gateway;
use crate::caller::Agent;

/// The shortest time between one replica's escalations for the same component and rule.
const ESCALATE_EVERY: Duration = Duration::from_secs(10);

static RECOVERIES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "thymus_gateway_recoveries_total",
        "Failed calls that met a rule, by how they came out.",
        &["component", "playbook", "rule", "end"],
    )
});

impl Gateway {
    pub(crate) fn call(
        &self,
        request: Request<Body>,
        target: Target,
        agent: Option<Arc<str>>,
        observer: Arc<dyn Observer>,
    ) -> Call {
        let is_covered = self.faults.covers(&target.component.config.name)
            || target
                .tool
                .as_ref()
                .is_some_and(|tool| self.faults.covers(&tool.key));
        let faults = is_covered.then(|| self.faults.clone());
        Call {
            request,
            target,
            agent,
            faults,
            observer: Some(observer),
        }
    }

    pub(crate) async fn make(&self, caller: &Agent, call: Call) -> Result<Response<Body>, Refusal> {
        let playbooks = Some(self.playbooks.current())
            .filter(|playbooks| is_covered(playbooks, &call))
            .map(|playbooks| Arc::clone(&playbooks));
        match playbooks {
            Some(playbooks) => Box::pin(self.make_under(&playbooks, caller, call)).await,
            None => stack().call(call).await,
        }
    }

    async fn make_under(
        &self,
        playbooks: &[Arc<Rules>],
        caller: &Agent,
        call: Call,
    ) -> Result<Response<Body>, Refusal> {
        let (policy, target) = (self.policy.load_full(), call.target.clone());
        let options = RecoveryOptions {
            playbooks,
            read_only: &policy.read_only,
            can_hand_off: self.queue.get().is_some(),
            rng: SeededRng::new(fastrand::u64(..)),
        };
        // The agent may have been halted during a pause.
        let send = |call| match self.breakers.halted(caller.known_as()) {
            Some(reason) => Box::pin(std::future::ready(Err(Refusal::Halted(reason)))) as Answer,
            None => stack().call(call),
        };
        let (mut answer, applied) = recover(options, call, send).await;
        let Some(mut applied) = applied else {
            return answer;
        };
        match (&applied.end, self.queue.get()) {
            (End::Escalated, _) => self.escalations.raise(caller, &applied),
            (End::HandOff(call), Some(queue)) => {
                match queue.submit(caller, &applied.failed, &target, call).await {
                    Ok(ticket) => answer = Ok(ticket),
                    Err(problem) => {
                        tracing::warn!("cannot hand a call off: {}", problem.message);
                        applied.end = End::Stopped(Stop::NoQueue);
                    }
                }
            }
            _ => {}
        }
        self.record(caller, &applied);
        match answer {
            Ok(mut response) => {
                response.headers_mut().extend(notes(&applied));
                Ok(response)
            }
            Err(refusal) => Err(Refusal::Noted(Box::new(notes(&applied)), Box::new(refusal))),
        }
    }

    /// The error's text and the path may be sensitive, so neither is recorded.
    fn record(&self, caller: &Agent, applied: &Applied) {
        let Applied {
            playbook,
            failed,
            end,
            ..
        } = applied;
        let rule = &playbook.rule(applied.matched).id;
        RECOVERIES
            .with_label_values(&[
                &failed.component,
                &playbook.playbook.name,
                rule,
                end.as_str(),
            ])
            .inc();
        if let Some(trace) = self.trace.get() {
            let entry = Entry::new(
                TraceKind::PlaybookApplied,
                &failed.component,
                format!("the rule {rule} of {}: {}", playbook.label, end.as_str()),
            )
            .by(caller.known_as())
            .with("status", failed.status)
            .with("attempts", Some(applied.attempts))
            .with("backup", applied.backup.as_ref())
            .with("experiment", applied.experiment.as_ref());
            trace.routine(entry);
        }
    }
}

fn notes(applied: &Applied) -> HeaderMap {
    // The OpenAI and Anthropic SDKs obey it, and would otherwise multiply the retries.
    let is_final = matches!(
        applied.end,
        End::Escalated | End::Stopped(Stop::FailFast | Stop::RetriesSpent | Stop::BudgetSpent)
    );
    let notes = [
        ("x-thymus-playbook", Some(applied.playbook.label.clone())),
        (
            "x-thymus-rule",
            Some(applied.playbook.rule(applied.matched).id.clone()),
        ),
        ("x-thymus-recovery", Some(applied.end.as_str().to_owned())),
        ("x-thymus-attempts", Some(applied.attempts.to_string())),
        ("x-thymus-backup", applied.backup.clone()),
        ("x-should-retry", is_final.then(|| "false".to_owned())),
    ];
    let header = |(name, value): (_, Option<String>)| {
        Some((
            HeaderName::from_static(name),
            HeaderValue::try_from(escaped(&value?)).ok()?,
        ))
    };
    notes.into_iter().filter_map(header).collect()
}

/// Publishes escalations, which the console turns into incidents.
pub(crate) struct Escalations {
    kafka: Kafka,
    /// The keys that are being written, or just have been.
    raised: Arc<Mutex<HashSet<String>>>,
}

impl Escalations {
    pub fn new(kafka: &Kafka) -> Self {
        Self {
            kafka: kafka.clone(),
            raised: Arc::default(),
        }
    }

    /// The caller does not wait for Kafka. The write waits out an outage.
    fn raise(&self, caller: &Agent, applied: &Applied) {
        let rule = &applied.playbook.rule(applied.matched).id;
        let component = &applied.failed.component;
        let key = format!("{component}/{rule}");
        if !self.raised.lock().insert(key.clone()) {
            return;
        }
        let escalation = Escalation {
            version: 1,
            at: Timestamp::now(),
            component: component.clone(),
            playbook: applied.playbook.label.clone(),
            rule: rule.clone(),
            status: applied.failed.status,
            agent: caller.name.as_deref().map(str::to_owned),
            experiment: applied.experiment.clone(),
        };
        let topic = escalations_topic(self.kafka.topics(), Access::Write).name;
        let value = serde_json::to_vec(&escalation).unwrap_or_default();
        let (kafka, raised) = (self.kafka.clone(), self.raised.clone());
        tokio::spawn(async move {
            let record = Outgoing::new(&topic, Some(key.as_bytes()), Some(&value));
            if let Err(error) = kafka.producer().publish_at(record).await {
                tracing::error!("cannot escalate a call: {error}");
            }
            tokio::time::sleep(ESCALATE_EVERY).await;
            raised.lock().remove(&key);
        });
    }
}
