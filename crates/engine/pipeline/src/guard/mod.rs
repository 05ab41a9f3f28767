//! The layer that every call gets: a breaker, a concurrency limit and a time-out.

mod download;
mod upload;

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Response, StatusCode};
use http_body_util::BodyExt;
use thymus_breaker::{Outcome, Permit};
use thymus_core::{ANONYMOUS, QuotaPermit};
use thymus_runtime::call_stats::Ending;
use tokio::time::{Instant, timeout};
use tower::{Service, ServiceExt};

use self::download::Download;
use self::upload::Upload;
use crate::judge::Judge;
use crate::{Answer, Body, Call, Component, Observer, Refusal, Tool};

/// Guards the calls to `S`, and judges each by its whole response.
#[derive(Clone, Debug)]
pub struct Guard<S>(S);

impl<S> Guard<S> {
    /// Puts the guard around `inner`.
    pub fn new(inner: S) -> Self {
        Self(inner)
    }
}

impl<S> Service<Call> for Guard<S>
where
    S: Service<Call, Response = Response<Body>, Error = Refusal, Future: Send>
        + Clone
        + Send
        + 'static,
{
    type Response = Response<Body>;
    type Error = Refusal;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Refusal>> {
        Poll::Ready(Ok(()))
    }

    /// If the caller leaves, the future or the body is dropped, and the call counts as neither outcome.
    fn call(&mut self, mut call: Call) -> Answer {
        let inner = self.0.clone();
        Box::pin(async move {
            let component = call.target.component.clone();
            let limit = call.target.timeout();
            let upload =
                Upload::watch(call.request.body_mut(), component.config.max_request_bytes)?;
            let tool = call.target.tool.as_deref();
            let mut pass = CallPermit::take(component, tool, call.agent.as_ref()).await?;
            // A fault that is aimed at one tool must not open its server's breaker.
            let faults = call.faults.as_ref();
            let is_aimed_at_tool = tool
                .zip(faults)
                .is_some_and(|(it, all)| all.covers(&it.key));
            let counts_errors = tool.is_some_and(|tool| tool.errors_are_failures);
            let (method, began) = (call.request.method().clone(), Instant::now());
            let observer = call.observer.clone().inspect(|it| it.attempted());
            let observer = observer.map(|observer| (observer, call.agent.clone()));
            let answered = timeout(limit, inner.oneshot(call)).await;
            pass.took = began.elapsed();
            match answered.unwrap_or(Err(Refusal::Timeout(limit))) {
                Ok(response) => {
                    pass.entry = observer.map(|(it, agent)| (it, agent, response.status()));
                    let (status, headers) = (response.status(), response.headers());
                    pass.is_outage =
                        matches!(status.as_u16(), 429 | 502..=504) && !is_aimed_at_tool;
                    let judge = Judge::new(&method, status, headers, counts_errors);
                    Ok(
                        response
                            .map(|body| Download::new(body, judge, pass, upload).boxed_unsync()),
                    )
                }
                Err(refusal) => {
                    let refusal = upload.blame(refusal);
                    pass.is_outage = refusal.outcome() == Outcome::Unreachable && !is_aimed_at_tool;
                    pass.settle(refusal.outcome());
                    Err(refusal)
                }
            }
        })
    }
}

type Observed = (Arc<dyn Observer>, Option<Arc<str>>, StatusCode);

/// A call that the breaker and the limit have admitted. It holds its slot until it is dropped.
pub(crate) struct CallPermit {
    pub component: Arc<Component>,
    permit: Option<Permit>,
    /// That of the MCP tool's own breaker.
    tool_permit: Option<Permit>,
    /// The MCP tool's time-out.
    tool_timeout: Option<Duration>,
    /// Whether a tool call has failed in a way that concerns its whole server.
    is_outage: bool,
    /// The time until the response began.
    pub took: Duration,
    /// The call's observer, its agent, and its response's status.
    entry: Option<Observed>,
    _slot: QuotaPermit,
}

impl CallPermit {
    pub async fn take(
        component: Arc<Component>,
        tool: Option<&Tool>,
        agent: Option<&Arc<str>>,
    ) -> Result<Self, Refusal> {
        let admit = async {
            let permit = component
                .breaker
                .admit(agent)
                .await
                .map_err(Refusal::Open)?;
            let tool_permit = match tool.and_then(|tool| tool.breaker.as_ref()) {
                Some(breaker) => Some(breaker.admit(agent).await.map_err(Refusal::Open)?),
                None => None,
            };
            let slot = component
                .slots
                .try_take(agent.map_or(ANONYMOUS, |name| name), 1);
            Ok::<_, Refusal>((permit, tool_permit, slot.ok_or(Refusal::Full)?))
        };
        let admitted = admit.await.inspect_err(|_| component.meters.refused.inc());
        let (permit, tool_permit, slot) = admitted?;
        Ok(Self {
            component,
            permit: Some(permit),
            tool_permit,
            tool_timeout: tool.map(|tool| tool.timeout),
            is_outage: false,
            took: Duration::ZERO,
            entry: None,
            _slot: slot,
        })
    }

    fn is_probe(&self) -> bool {
        self.permit
            .iter()
            .chain(&self.tool_permit)
            .any(Permit::is_probe)
    }

    /// Records the call's outcome. Only the first one counts.
    pub fn settle(&mut self, mut outcome: Outcome) {
        // An agent chooses a wildcard's host, and a wrong one must not shut out the other agents.
        if outcome == Outcome::Unreachable && self.component.config.has_wildcard() {
            outcome = Outcome::FAILURE;
        }
        if let Some(permit) = self.permit.take() {
            match self.tool_permit.take().filter(|_| !self.is_outage) {
                Some(tool_permit) => {
                    tool_permit.finish(outcome, self.took);
                    if outcome == Outcome::Success {
                        permit.finish(outcome, Duration::ZERO);
                    }
                }
                None => permit.finish(outcome, self.took),
            }
            self.component.meters.count(outcome, self.took);
            self.tell(outcome);
        }
    }

    fn tell(&self, outcome: Outcome) {
        let Some((observer, agent, status)) = &self.entry else {
            return;
        };
        let count = |ending, reason: &str| {
            observer.judged(
                agent.as_deref(),
                &self.component.config.name,
                ending,
                reason,
            )
        };
        match outcome {
            Outcome::Success => count(Ending::Succeeded, ""),
            Outcome::Ignored => {}
            _ if status.is_success() => count(Ending::Failed, "error_in_response"),
            _ => count(Ending::Failed, &format!("http_{}", status.as_str())),
        }
    }
}

impl Drop for CallPermit {
    fn drop(&mut self) {
        self.settle(Outcome::Ignored);
    }
}
