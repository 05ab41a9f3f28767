//! One request's way through the router: admit it, get a slot on a backend, call, and try again.
//!
//! Every attempt is planned anew from what the request needs by then, so no retry, fallback or
//! reload can get round a restriction.

mod attempt;
mod bill;
mod chaos;
mod clearance;
mod deadline;
mod ending;
mod lockdown;
mod permits;
mod session;
mod slot;
mod task;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use thymus_core::{ANONYMOUS, Millis, is_same_agent};
use thymus_messages::ErrorCode;
use thymus_runtime::{Problem, Trace, TraceParent};
use tokio::time::Instant;

use self::attempt::History;
pub(crate) use self::attempt::{Attempt, refusal};
pub(crate) use self::bill::Waste;
pub(crate) use self::clearance::Clearance;
pub(crate) use self::ending::{can_be_told, why_no_answer};
pub(crate) use self::permits::Permits;
pub(crate) use self::slot::{Slot, WaitPolicy};
use crate::capacity::MemoryPermit;
use crate::job::{Job, TaskOptions};
use crate::operation::{Output, Request};
use crate::policy::{self, Lane, Plan};
use crate::reason::Reason;
use crate::routing::{BackendHandle, RoutingTable};
use crate::{Router, Rules, config};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EntryPoint {
    Kafka,
    Grpc,
    Http,
}

impl EntryPoint {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kafka => "kafka",
            Self::Grpc => "grpc",
            Self::Http => "http",
        }
    }
}

pub(crate) struct Run<R> {
    pub router: Arc<Router>,
    pub routing: Arc<RoutingTable>,
    pub job: Job<R>,
    pub plan: Result<Plan, Problem>,
    pub via: EntryPoint,
    /// The agent as breakers know it: with no name if it gave none, and never a secret.
    pub agent: Option<Arc<str>>,
    pub trace: Trace,
    /// Time spent on the scan and the decision.
    pub overhead: Duration,
    pub bytes: usize,
    /// The call's part of its agent's share of the calls in flight.
    permit: Option<MemoryPermit>,
    /// When the request was sent.
    pub arrived: Instant,
    pub deadline: Instant,
    /// Since when this replica would have seen the task's queue move. None if time in a queue counts.
    pub queue_watched_since: Option<Instant>,
    /// The time up to which lockdowns have extended the deadline, or `None` if they do not extend
    /// it.
    pub deadline_extended_until: Option<Millis>,
    /// A backend's name for each time that it failed this request by its own fault.
    failed_backends: Vec<String>,
    /// What to tell the caller if no backend is left.
    last_failure: Option<Problem>,
    /// Since when nothing could take the request.
    stalled_since: Option<Instant>,
    marked: bool,
    pub clearance: Clearance,
    /// Why the cloud was ruled out, if not for the content.
    pub forced_local_reason: Option<Reason>,
    /// The caller's headers that a fault looks for.
    canary: Vec<(String, String)>,
    pub history: History,
}

fn time_until(deadline: Timestamp) -> Duration {
    Duration::try_from(deadline.duration_since(Timestamp::now()))
        .unwrap_or_default()
        .min(config::LONGEST_WAIT)
}

impl<R> Run<R> {
    /// The backends that may take the task, best first.
    pub fn handles(&self) -> impl Iterator<Item = &BackendHandle> {
        let choices = self.plan.iter().flat_map(|plan| &plan.choices);
        choices.map(|choice| &*self.routing.handles[choice.backend])
    }
}

impl<R: Request> Run<R> {
    /// Scans the request, and decides where it may run.
    pub async fn begin(
        router: Arc<Router>,
        via: EntryPoint,
        parent: Option<TraceParent>,
        bytes: usize,
        options: TaskOptions,
        request: R,
    ) -> Self {
        let kind = if via == EntryPoint::Kafka {
            "consumer"
        } else {
            "server"
        };
        let trace = Trace::new(
            tracing::info_span!("router.task", otel.kind = kind, thymus.door = via.name()),
            parent,
        );
        let (routing, began) = (router.routing.current(), Instant::now());
        let reads_names = routing.rules.privacy.reads_names(&options.agent);
        let mut job = Rules::scanning(reads_names, bytes, || {
            routing.rules.assess(options, request)
        })
        .await;
        if !job.needs.sensitive
            && let Some(reason) = session::why_local(&router.sessions, &job.options.sessions)
        {
            job.keep_local(reason);
        }
        if let Some(turn) = &mut job.needs.turn {
            router.tool_loops.recall(turn);
        }
        let plan = policy::plan(&job.needs, &routing.rules.config);
        let wait = match job.options.deadline {
            Some(at) => time_until(at),
            None => routing.rules.config.call_deadline,
        };
        let agent = match job.options.agent.as_str() {
            name if is_same_agent(name, ANONYMOUS) => None,
            name if job.tainted => Some(routing.rules.loggable(name).into()),
            name => Some(name.into()),
        };
        if via == EntryPoint::Kafka {
            router.tally.sender(agent.as_deref().unwrap_or(ANONYMOUS));
        }
        let (overhead, deadline) = (began.elapsed(), began + wait);
        Self {
            router,
            routing,
            job,
            plan,
            via,
            agent,
            trace,
            overhead,
            bytes,
            permit: None,
            arrived: began,
            deadline,
            queue_watched_since: None,
            deadline_extended_until: None,
            failed_backends: Vec::new(),
            last_failure: None,
            stalled_since: None,
            marked: false,
            clearance: Clearance::default(),
            forced_local_reason: None,
            canary: Vec::new(),
            history: History::default(),
        }
    }

    /// Marks the session if need be, and refuses what can never be answered.
    pub async fn admit(&mut self) -> Result<Lane, Problem> {
        self.mark_session().await?;
        self.lane()
    }

    /// The preferred backend, or an empty string if none may take the request.
    pub fn preferred(&self) -> &str {
        self.handles().next().map_or("", |best| &best.config().name)
    }

    /// Sends the request to `backend`, if the policy would have let its sender ask for that.
    pub fn move_to(&mut self, backend: &str) -> Result<(), String> {
        let needs = policy::Constraints {
            model: Some(backend.to_owned()),
            given_up: Vec::new(),
            ..self.job.needs.clone()
        };
        let plan =
            policy::plan(&needs, &self.routing.rules.config).map_err(|refusal| refusal.message)?;
        let all = &self.routing.rules.config.backends;
        if all.iter().all(|known| known.name != backend) {
            return Err("no backend has that name; see router.backends".to_owned());
        }
        if all[plan.choices[0].backend].name != backend {
            return Err(format!(
                "the task must stay local, and {backend} is in the cloud"
            ));
        }
        (self.job.needs, self.plan) = (needs, Ok(plan));
        (self.failed_backends, self.last_failure, self.stalled_since) = (Vec::new(), None, None);
        Ok(())
    }

    /// Makes it a request that generates nothing, so that no budget is set aside for it.
    pub fn make_free(&mut self) {
        let needs = &mut self.job.needs;
        (needs.demand.size, needs.demand.longest) = Default::default();
        (needs.demand.max_tokens, needs.max_cost) = (Some(0), None);
        self.replan();
    }

    pub fn has_failed_backends(&self) -> bool {
        !self.failed_backends.is_empty()
    }

    pub fn lane(&self) -> Result<Lane, Problem> {
        self.plan
            .as_ref()
            .map(|plan| plan.lane)
            .map_err(Clone::clone)
    }

    /// When to stop waiting for something that has been down `since`. A caller on a connection
    /// would rather be told and retry, unless it set a deadline itself.
    fn give_up_at(&self, since: Instant) -> Instant {
        if self.via == EntryPoint::Kafka || self.job.options.deadline.is_some() {
            return self.deadline;
        }
        self.deadline
            .min(since + self.routing.rules.config.call_wait)
    }

    fn replan(&mut self) {
        self.plan =
            policy::plan(&self.job.needs, &self.routing.rules.config).map_err(
                |refusal| match &self.last_failure {
                    Some(last) if refusal.code == ErrorCode::BackendFailed => last.clone(),
                    _ => refusal,
                },
            );
    }

    pub fn past_deadline(&self) -> Problem {
        let cause = self
            .why_stalled()
            .map_or_else(String::new, |why| format!(" ({why})"));
        let stays = if self.job.needs.sensitive {
            ". The task must stay local, so no cloud backend was tried"
        } else {
            ""
        };
        Problem::new(
            ErrorCode::DeadlineExceeded,
            format!("no model answered before the deadline{cause}{stays}"),
        )
    }

    fn why_stalled(&self) -> Option<String> {
        let trouble = |handle: &BackendHandle| {
            let why = handle.trouble(self.agent.as_deref())?;
            Some(format!("{}: {why}", handle.config().name))
        };
        let down: Vec<_> = self.handles().filter_map(trouble).collect();
        if down.is_empty() {
            self.last_failure.as_ref().map(|last| last.message.clone())
        } else {
            Some(down.join("; "))
        }
    }

    fn take_room(&mut self) -> Result<(), Problem> {
        self.permit = None;
        let permit = self
            .router
            .calls
            .try_take(&self.job.options.agent, self.bytes);
        self.permit = Some(permit.ok_or_else(|| {
            Problem::new(
                ErrorCode::Overloaded,
                "the agent has as many calls in hand as its share of router.max_calls and router.max_bytes allows; try again shortly",
            )
        })?);
        Ok(())
    }

    /// Everything from admission to an answer, for a caller that waits on a connection.
    pub async fn answer<O: Output<Request = R>>(&mut self) -> Result<(O, Attempt), Problem> {
        self.mark_and_check_locks().await?;
        self.lane()?;
        self.check_rate_limit()?;
        self.take_room()?;
        loop {
            if let Some(slot) = self.slot(WaitPolicy::Deadline).await?
                && let Some(answer) = self.attempt(slot).await?
            {
                return Ok(answer);
            }
        }
    }
}
