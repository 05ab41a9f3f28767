//! One trial's breakers, faults and retry budget, and the one way in which it makes a call.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, Response, header};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_breaker::{Outcome, Settings};
use thymus_core::{Millis, SeededRng};
use thymus_faults::{CallFault, EXPERIMENT_HEADER, Effect, Faults, Lease, OptIn};
use thymus_pipeline::recover::{RecoveryOptions, recover};
use thymus_pipeline::{
    Answer, Body, Call, Component, Guard, Inject, Network, Refusal, Target, whole,
};
use thymus_playbook::Rules;
use tower::ServiceExt;

use crate::agent::sandbox::Audit;
use crate::agent::tools::{Remote, Tools};
use crate::agent::{FailedCall, Failure, Kind, RecoveryOutcome, Sandbox};

/// An agent that loops is cut off here.
const MOST_CALLS: usize = 1000;
const SERVICE: &str = "lab";

/// Which calls meet the faults, and are retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exposed {
    /// Those to tools.
    Tools,
    /// Those to the agent itself.
    Agent,
    /// Both.
    All,
}

/// How a failed call is tried again.
#[derive(Clone, Copy, Debug, SmartDefault, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// The most tries at one call.
    #[default(1)]
    pub attempts: u32,
    /// The most retries in one trial.
    #[default(20)]
    pub budget: u32,
    /// The pause before a call's first retry. It doubles with each further one.
    #[serde(with = "humantime_serde")]
    pub backoff: Duration,
}

impl Retry {
    /// Validates the settings. An error gives the cause and the fix.
    pub fn check(&self) -> Result<()> {
        ensure!(
            (1..=20).contains(&self.attempts)
                && self.budget <= 1000
                && self.backoff <= Duration::from_secs(60),
            "`retry` takes 1 to 20 `attempts`, a `budget` of up to 1,000 and a `backoff` of up to 1m"
        );
        Ok(())
    }
}

/// What one trial faces.
#[derive(Clone)]
pub struct Conditions {
    /// Picks the calls that are hit. The agent is given a seed that is derived from it.
    pub rng: SeededRng,
    /// The faults. The first that picks a call hits it. Each has a `percent`, and needs no
    /// `component`.
    pub faults: Vec<CallFault>,
    /// Which calls they may hit.
    pub exposed: Exposed,
    /// How failed calls are retried.
    pub retry: Retry,
    /// A playbook that is applied before those retries, as a gateway would. A hand-off has no queue
    /// here.
    pub playbook: Option<Arc<Rules>>,
    /// The settings of its breakers.
    pub breaker: Settings,
    /// The longest that it may take.
    pub timeout: Duration,
}

/// One try at a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallNote {
    /// `METHOD TOOL/PATH` with no query, or the name of a step.
    pub call: String,
    /// Which try it was, from 1.
    pub attempt: u32,
    /// The response's status, or the code of the pipeline's refusal.
    pub result: String,
    /// How it failed, if it did.
    pub failure: Option<Kind>,
}

/// A request that can be sent again.
pub(crate) struct Outbound<'a> {
    pub remote: &'a Remote,
    pub request: Request<Bytes>,
    pub rest: &'a str,
    /// What the notes call it.
    pub label: String,
    /// Picks the faults, with the number of earlier calls that had this key. So arms that word a
    /// request differently meet the same faults.
    pub key: SeededRng,
    pub is_exposed: bool,
}

/// What a call reaches if the pipeline lets it through.
#[derive(Clone)]
pub(crate) enum Destination {
    Network,
    /// Something with no URL.
    Local(Arc<dyn Fn() -> Answer + Send + Sync>),
}

impl Destination {
    fn through_pipeline(self, call: Call) -> Answer {
        match self {
            Self::Network => Box::pin(Guard::new(Inject(Network)).oneshot(call)),
            Self::Local(answer) => {
                Box::pin(Guard::new(Inject(tower::service_fn(move |_| answer()))).oneshot(call))
            }
        }
    }
}

pub(crate) struct Session {
    pub conditions: Conditions,
    pub tools: Arc<Tools>,
    pub sandbox: Option<Arc<Sandbox>>,
    pub audit: Mutex<Audit>,
    faults: Option<Arc<Faults>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// This trial's copies of the components, keyed by each original's memory address.
    components: HashMap<usize, Arc<Component>>,
    retries: u32,
    notes: Vec<CallNote>,
    failed_calls: Vec<FailedCall>,
    delay: Duration,
}

impl Session {
    /// `names` are those of all that it may call.
    pub fn new(
        conditions: Conditions,
        tools: Arc<Tools>,
        sandbox: Option<Arc<Sandbox>>,
        names: &[String],
    ) -> Self {
        let faults = (!conditions.faults.is_empty()).then(|| {
            let lease = |(index, fault): (usize, &CallFault)| {
                let effect = Effect::Calls {
                    at: [(SERVICE.to_owned(), names.to_vec())].into(),
                    seed: conditions.rng.and(index as u64).roll(),
                    fault: Box::new(fault.clone()),
                };
                (
                    format!("{index:03}"),
                    Lease {
                        version: 1,
                        run: SERVICE.to_owned(),
                        until: Millis::MAX,
                        effect,
                    },
                )
            };
            let faults = Faults::new(
                SERVICE,
                &OptIn {
                    components: vec!["*".to_owned()],
                    ..OptIn::default()
                },
            );
            faults.obey(&conditions.faults.iter().enumerate().map(lease).collect());
            faults
        });
        Self {
            conditions,
            tools,
            sandbox,
            audit: Mutex::default(),
            faults,
            state: Mutex::default(),
        }
    }

    /// Ends its faults. Returns its calls, and how many of them each fault hit.
    pub fn end(&self) -> (Vec<CallNote>, Vec<u64>) {
        let counts = self
            .faults
            .iter()
            .flat_map(|faults| faults.obey(&BTreeMap::new()));
        (
            std::mem::take(&mut self.state.lock().notes),
            counts.map(|(_, counts)| counts.hit).collect(),
        )
    }

    /// The calls that a rule took, and the time that all further tries and their pauses have added.
    pub fn recoveries(&self) -> (Vec<FailedCall>, Duration) {
        let mut state = self.state.lock();
        (std::mem::take(&mut state.failed_calls), state.delay)
    }

    /// Calls `rest` within the tool called `name`.
    pub async fn call_tool(
        &self,
        name: &str,
        rest: &str,
        request: Request<Bytes>,
    ) -> Result<Response<Body>, Refusal> {
        if let Some(sandbox) = &self.sandbox {
            return self.call_mock(sandbox, name, rest, request).await;
        }
        let remote = self.tools.get(name).ok_or(Refusal::NoSuchComponent)?;
        let path = rest.split('?').next().unwrap_or_default();
        let label = format!(
            "{} {name}{}",
            request.method(),
            &path[..path.floor_char_boundary(256)]
        );
        self.send(
            Outbound {
                remote,
                request,
                rest,
                key: SeededRng::new(0).with(&label),
                label,
                is_exposed: self.conditions.exposed != Exposed::Agent,
            },
            Destination::Network,
        )
        .await
    }

    /// Passes a call through the guard and the faults to `last`. Each retry asks the breaker again.
    pub async fn send(
        &self,
        outbound: Outbound<'_>,
        last: Destination,
    ) -> Result<Response<Body>, Refusal> {
        let Outbound {
            remote,
            mut request,
            rest,
            label,
            key,
            is_exposed,
        } = outbound;
        let component = self
            .state
            .lock()
            .components
            .entry(std::ptr::from_ref(remote).addr())
            .or_insert_with(|| Arc::new(remote.component.with_fresh_state(self.conditions.breaker)))
            .clone();
        let (target, retry) = (Target::within(component, rest)?, self.conditions.retry);
        request.extensions_mut().insert(key);
        request.headers_mut().remove("x-thymus-attempt");
        request.headers_mut().extend(
            remote
                .bearer
                .clone()
                .map(|bearer| (header::AUTHORIZATION, bearer)),
        );
        let (tries, mut attempt) = (AtomicU32::new(0), 0);
        let (first_ended, mut failed_call) = (OnceLock::new(), None::<FailedCall>);
        let send = |call| {
            let (number, first_ended) = (tries.fetch_add(1, Ordering::Relaxed) + 1, &first_ended);
            let trying = self.try_once(call, &last, &label, number);
            async move {
                let answer = trying.await;
                first_ended.get_or_init(Instant::now);
                answer
            }
        };
        loop {
            attempt += 1;
            let call = Call {
                request: request.clone().map(whole),
                target: target.clone(),
                agent: None,
                observer: None,
                faults: self.faults.clone().filter(|_| is_exposed),
            };
            let answer = match self.conditions.playbook.as_ref().filter(|_| is_exposed) {
                Some(playbook) => {
                    let rng = self.conditions.rng.with(&label).and(attempt.into());
                    let terms = RecoveryOptions {
                        playbooks: std::slice::from_ref(playbook),
                        read_only: &[],
                        can_hand_off: false,
                        rng,
                    };
                    let (answer, applied) = recover(terms, call, send).await;
                    let recovered = failed_call.take().map(|earlier| FailedCall {
                        ending: RecoveryOutcome::Recovered,
                        ..earlier
                    });
                    failed_call = applied.map(FailedCall::from).or(recovered);
                    answer
                }
                None => send(call).await,
            };
            let may_pass = match &answer {
                Ok(response) => {
                    response.status().is_server_error()
                        || matches!(response.status().as_u16(), 408 | 429)
                }
                Err(refusal) => refusal.outcome() != Outcome::Ignored,
            };
            {
                let mut state = self.state.lock();
                if !(may_pass
                    && is_exposed
                    && attempt < retry.attempts
                    && state.retries < retry.budget)
                {
                    if state.failed_calls.len() < MOST_CALLS {
                        state.failed_calls.extend(failed_call);
                    }
                    if tries.load(Ordering::Relaxed) > 1 {
                        state.delay += first_ended.get().map(Instant::elapsed).unwrap_or_default();
                    }
                    return answer;
                }
                state.retries += 1;
            }
            drop(answer);
            if !retry.backoff.is_zero() {
                tokio::time::sleep(retry.backoff * (1 << (attempt - 1))).await;
            }
        }
    }

    /// Makes the `attempt`th try at a call, and notes it.
    async fn try_once(
        &self,
        call: Call,
        last: &Destination,
        label: &str,
        attempt: u32,
    ) -> Result<Response<Body>, Refusal> {
        if self.state.lock().notes.len() >= MOST_CALLS {
            return Err(Refusal::Halted(format!(
                "past the limit of {MOST_CALLS} calls in one trial"
            )));
        }
        let answer = last.clone().through_pipeline(call).await;
        let (result, failure) = match &answer {
            Ok(response) => {
                let (status, is_injected) = (
                    response.status(),
                    response.headers().contains_key(EXPERIMENT_HEADER),
                );
                (
                    status.as_str().to_owned(),
                    (status.as_u16() >= 400)
                        .then(|| Failure::of_response(status, is_injected, "").kind),
                )
            }
            Err(refusal) => (
                refusal.code().to_owned(),
                Some(Failure::of_refusal(refusal).kind),
            ),
        };
        self.state.lock().notes.push(CallNote {
            call: label.to_owned(),
            attempt,
            result,
            failure,
        });
        answer
    }
}
