//! Applies playbooks to a call. A call that succeeds is only counted, and no rule is looked up.
//!
//! `keep` copies the body as it streams out. `examine` checks each response, and a failure is
//! matched to its rule. `call_traits` says whether the call is safe to repeat. What is left to do, such
//! as a hand-off, is in [`Applied`].

mod call_traits;
mod examine;
mod grpc;
mod keep;
mod recoveries;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use thymus_core::SeededRng;
use thymus_playbook::{AttemptFailure, Failed, Matched, Recovery, Rules, Step, Stop, Then};
use tokio::time::{Instant, sleep, timeout};

use self::call_traits::CallTraits;
pub use self::call_traits::{OPERATION_HEADER, only_reads};
pub use self::examine::never_left;
use self::examine::{FailedAttempt, examine};
use self::keep::Kept;
pub(crate) use self::recoveries::Recoveries;
use crate::inject::ATTEMPT_HEADER;
use crate::{Body, Call, Refusal, Target, whole};

/// How long a unary gRPC call's message may take to arrive once the call has failed.
const UNARY_WAIT: Duration = Duration::from_millis(250);

/// The settings for recovering one call. They stay fixed, whatever is promoted meanwhile.
pub struct RecoveryOptions<'a> {
    /// The first that has a rule for a failure applies.
    pub playbooks: &'a [Arc<Rules>],
    /// Patterns of the calls that change nothing, whatever their methods.
    pub read_only: &'a [String],
    /// Whether the caller can carry out an [`End::HandOff`].
    pub can_hand_off: bool,
    /// The source of the jitter.
    pub rng: SeededRng,
}

/// What playbooks have done for a call.
pub struct Applied {
    /// The playbook whose rule was applied last.
    pub playbook: Arc<Rules>,
    /// The rule that was applied last.
    pub matched: Matched,
    /// The failure that it was applied to.
    pub failed: Failed,
    /// The chaos experiment behind that.
    pub experiment: Option<String>,
    /// The number of attempts, including those that a breaker refused.
    pub attempts: u32,
    /// Where the last attempt went, if a rule failed it over.
    pub backup: Option<String>,
    /// How the recovery ended.
    pub end: End,
}

/// How a recovery ended.
pub enum End {
    /// The last attempt succeeded.
    Recovered,
    /// It failed in a way that no rule takes.
    Unmatched,
    /// Its rule can do no more.
    Stopped(Stop),
    /// A person is to be told.
    Escalated,
    /// The request is to be queued with these options, whose `idempotent` says whether it may be
    /// repeated.
    HandOff(Box<(Then, Request<Bytes>)>),
}

impl End {
    /// The name used in headers and metrics.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Recovered => "recovered",
            Self::Unmatched => "unmatched",
            Self::Stopped(stop) => stop.as_str(),
            Self::Escalated => "escalated",
            Self::HandOff(_) => "handed_off",
        }
    }
}

/// Whether any of `playbooks` could have a rule for `call`.
pub fn is_covered(playbooks: &[Arc<Rules>], call: &Call) -> bool {
    playbooks
        .iter()
        .any(|rules| rules.covers(&call.target.component.config.name))
}

/// Makes `call` by `send`, and again for as long as a rule says. It returns the last attempt's answer.
pub async fn recover<F: Future<Output = Result<Response<Body>, Refusal>>>(
    options: RecoveryOptions<'_>,
    call: Call,
    mut send: impl FnMut(Call) -> F,
) -> (Result<Response<Body>, Refusal>, Option<Applied>) {
    let Call {
        request,
        target,
        agent,
        faults,
        observer,
    } = call;
    let (head, body) = request.into_parts();
    let (kept, body) = Kept::new(body);
    let mut attempt = |request, target| {
        send(Call {
            request,
            target,
            agent: agent.clone(),
            faults: faults.clone(),
            observer: observer.clone(),
        })
    };
    target.component.recoveries.count_call();
    let answer = attempt(Request::from_parts(head.clone(), body), target.clone()).await;
    match examine(answer, &head, &target, &kept).await {
        (answer, None) => (answer, None),
        (answer, Some(failure)) => {
            let call = (head, target, kept);
            Box::pin(go_on(options, call, answer, failure, attempt)).await
        }
    }
}

async fn go_on<F: Future<Output = Result<Response<Body>, Refusal>>>(
    options: RecoveryOptions<'_>,
    (mut head, mut target, mut kept): (Parts, Target, Kept),
    mut answer: Result<Response<Body>, Refusal>,
    mut failure: FailedAttempt,
    mut attempt: impl FnMut(Request<Body>, Target) -> F,
) -> (Result<Response<Body>, Refusal>, Option<Applied>) {
    let (home, began) = (target.component.clone(), Instant::now());
    // A gRPC call that is still sending is a stream, whose sender may be waiting for a reply.
    let is_grpc = crate::is_grpc(&head.headers);
    let max_wait = if is_grpc {
        UNARY_WAIT
    } else {
        home.config.timeout()
    };
    let body = kept.take_back(max_wait).await;
    let traits = CallTraits::of(&head, &target, body.as_deref(), options.read_only);
    let in_use = home.backup();
    let backups = Vec::from_iter(
        home.config
            .backups
            .keys()
            .map(String::as_str)
            .filter(|backup| Some(*backup) != in_use.as_deref()),
    );
    let (mut recovery, mut applied, mut turn) = (Recovery::new(options.rng), None::<Applied>, None);
    let (mut attempts, mut backup) = (1, None);
    loop {
        let failed = traits.failed(&failure);
        let Some((playbook, matched)) = find(options.playbooks, &failed).await else {
            let unmatched = applied.map(|earlier| Applied {
                attempts,
                backup,
                end: End::Unmatched,
                ..earlier
            });
            return (answer, unmatched);
        };
        let setback = AttemptFailure {
            elapsed: began.elapsed(),
            retry_after: failure.retry_after,
            never_left: failure.never_left,
            is_idempotent: traits.is_idempotent,
            is_lost: body.is_none(),
            // A halt is about the component's work, wherever that is done.
            backups: if home.breaker.is_halted() {
                &[]
            } else {
                &backups
            },
            // A ticket can be put neither in a protobuf message nor in a handshake.
            can_hand_off: options.can_hand_off && !is_grpc && !crate::is_websocket(&head.headers),
        };
        let afford = || {
            home.recoveries
                .afford(playbook.playbook.budget.unwrap_or_default())
        };
        let step = recovery.next(&playbook.rule(matched).then, &setback, afford);
        let ended = |attempts, backup, end| {
            Some(Applied {
                playbook: playbook.clone(),
                matched,
                failed: failed.clone(),
                experiment: failure.experiment.clone(),
                attempts,
                backup,
                end,
            })
        };
        let body = body.clone().unwrap_or_default();
        match step {
            Step::Fail(stop) => return (answer, ended(attempts, backup, End::Stopped(stop))),
            Step::Escalate => return (answer, ended(attempts, backup, End::Escalated)),
            Step::HandOff(then) => {
                let then = Then {
                    idempotent: then.idempotent.or(Some(traits.is_idempotent)),
                    ..then.clone()
                };
                let end = End::HandOff(Box::new((then, Request::from_parts(head, body))));
                return (answer, ended(attempts, backup, end));
            }
            Step::Retry(pause) => {
                drop(answer);
                turn = None;
                sleep(pause).await;
            }
            Step::WaitForLock(pause, left) => {
                // The pause runs while it queues, so a call whose turn comes late goes at once.
                let paused = sleep(pause);
                if turn.is_none() {
                    turn = timeout(left, home.recoveries.turn_at(&traits.label))
                        .await
                        .ok();
                }
                if turn.is_none() {
                    let end = End::Stopped(Stop::WaitTooLong);
                    return (answer, ended(attempts, backup, end));
                }
                drop(answer);
                paused.await;
            }
            Step::Failover(index) => {
                drop(answer);
                target.component = home
                    .at_backup(backups[index])
                    .map_or(target.component, Arc::new);
                // The backup has a breaker of its own, and has no part in the tool's failures.
                target.tool.iter_mut().for_each(|tool| tool.breaker = None);
                backup = Some(backups[index].to_owned());
            }
        }
        attempts += 1;
        count_attempt(&mut head);
        applied = ended(attempts, backup.clone(), End::Recovered);
        let request = Request::from_parts(head.clone(), whole(body));
        let next = attempt(request, target.clone()).await;
        match examine(next, &head, &target, &kept).await {
            (next, Some(next_failure)) => (answer, failure) = (next, next_failure),
            (Ok(response), None) => return (Ok(response), applied),
            (refused, None) => {
                let end = End::Unmatched;
                return (refused, applied.map(|last| Applied { end, ..last }));
            }
        }
    }
}

async fn find(playbooks: &[Arc<Rules>], failed: &Failed) -> Option<(Arc<Rules>, Matched)> {
    for rules in playbooks {
        let matched = match rules.find_at_once(failed) {
            Some(known) => known,
            None => recoveries::ask_model(rules.clone(), failed.clone()).await,
        };
        if let Some(matched) = matched {
            return Some((rules.clone(), matched));
        }
    }
    None
}

/// A caller that numbers its attempts for chaos would otherwise meet the same fault at each of ours.
fn count_attempt(head: &mut Parts) {
    if let Some(header) = head.headers.get_mut(ATTEMPT_HEADER)
        && let Some(number) = header
            .to_str()
            .ok()
            .and_then(|number| number.parse::<u32>().ok())
    {
        *header = number.saturating_add(1).into();
    }
}
