//! Lists a task that has waited too long as stuck, and applies operators' overrides to it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use thymus_coordination::{Action, Override};
use thymus_kafka::Entry;
use thymus_messages::{ErrorCode, TraceKind};
use thymus_runtime::Problem;
use thymus_runtime::call_stats::StuckTask;
use tokio::time::Instant;

use super::attempt::{End, TaskAttempt};
use crate::Router;
use crate::policy::Lane;
use crate::reason::Reason;

/// A task that finishes within this time is never listed or checked for overrides.
const SETTLE: Duration = Duration::from_millis(500);

struct Watched {
    router: Arc<Router>,
    task: StuckTask,
    since: Timestamp,
    arrived: Instant,
    stuck_after: Duration,
    /// The last override that was applied to it.
    met: Option<String>,
}

impl TaskAttempt<'_> {
    /// Serves the task. An override interrupts that, including any call in flight.
    pub async fn serve_unless_overruled(
        &mut self,
        parked_in: Option<Lane>,
    ) -> Result<End, Problem> {
        let (run, since) = (&self.run, self.since);
        let mut watched = Watched {
            router: run.router.clone(),
            task: StuckTask {
                id: run.job.options.id.clone(),
                agent: run.job.options.agent.clone(),
                since: since.as_millisecond().max(0) as u64,
                backend: run.preferred().to_owned(),
                sensitive: run.job.needs.sensitive,
            },
            since,
            arrived: run.arrived,
            stuck_after: run.routing.rules.config.stuck_after,
            met: None,
        };
        loop {
            let order = match watched.new_order() {
                Some(order) => order,
                None => tokio::select! {
                    biased;
                    end = self.serve(parked_in) => return end,
                    order = watched.next_order() => order,
                },
            };
            if let Some(end) = Box::pin(self.obey(&order)).await {
                return end;
            }
            (watched.met, watched.task.backend) = (Some(order.id), self.run.preferred().to_owned());
        }
    }

    /// Applies an override. Returns how the task ends, or `None` if it goes on.
    async fn obey(&mut self, order: &Override) -> Option<Result<End, Problem>> {
        let (by, run) = (&order.by, &mut self.run);
        // Its secret must keep its session local, whoever answers it.
        if let Err(refusal) = run.mark_session().await {
            return Some(Err(refusal));
        }
        run.history.overruled_by = Some(order.id.clone());
        let (outcome, end) = match &order.action {
            Action::CompleteTask { output, .. } => {
                run.job.reasons.push(Reason::AnsweredByOperator(by.clone()));
                let result = Box::new(run.answered_by_operator(output.clone()));
                ("completed".to_owned(), Some(Ok(End::Answered(result))))
            }
            Action::MoveTask { backend, .. } => match run.move_to(backend) {
                Ok(()) => {
                    run.job.reasons.push(Reason::MovedByOperator {
                        by: by.clone(),
                        backend: backend.clone(),
                    });
                    ("moved".to_owned(), None)
                }
                Err(why) => (format!("not moved: {why}"), None),
            },
            _ => {
                let why = format!("{by} made the task fail: {}", order.reason);
                let problem = Problem::new(ErrorCode::Overridden, why);
                ("failed".to_owned(), Some(Err(problem)))
            }
        };
        if order.outcome.is_none() {
            run.router
                .trace
                .change(Entry::new(TraceKind::OverrideApplied, &order.id, outcome).by(by));
        }
        end
    }
}

impl Watched {
    fn new_order(&self) -> Option<Box<Override>> {
        let all = self.router.overrides.in_force.borrow();
        all.for_task(
            &self.task.agent,
            &self.task.id,
            self.since,
            Timestamp::now(),
        )
        .filter(|order| self.met.as_ref() != Some(&order.id))
        .map(|order| Box::new(order.clone()))
    }

    async fn next_order(&self) -> Box<Override> {
        tokio::time::sleep(SETTLE).await;
        let ordered = async {
            let mut changes = self.router.overrides.in_force.clone();
            loop {
                changes.mark_unchanged();
                if let Some(order) = self.new_order() {
                    return order;
                }
                if changes.changed().await.is_err() {
                    std::future::pending::<()>().await;
                }
            }
        };
        Box::pin(async {
            tokio::select! {
                order = ordered => order,
                never = self.list() => match never {},
            }
        })
        .await
    }

    async fn list(&self) -> Infallible {
        tokio::time::sleep(self.stuck_after.saturating_sub(self.arrived.elapsed())).await;
        let rules = &self.router.routing.current().rules;
        let shown = |name: &str| rules.loggable(name).to_owned();
        let _listed = self.router.tally.stuck(StuckTask {
            id: shown(&self.task.id),
            agent: shown(&self.task.agent),
            ..self.task.clone()
        });
        std::future::pending().await
    }
}
