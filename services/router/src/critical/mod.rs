//! Critical tasks. Their answers go only to the verifier, which decides whether to release them.

mod brief;
mod channel;
mod sample;

use thymus_fleet::verification::{Destination, Submission};
use thymus_llm::{ChatRequest, Completion};
use thymus_messages::{ErrorCode, Status, TaskResult};
use thymus_runtime::Problem;
use thymus_runtime::auth::{Caller, Role};
use tokio::time::timeout_at;

pub(crate) use self::brief::Answer;
pub(crate) use self::channel::VerifierChannel;
use crate::Router;
use crate::run::Run;

impl Run<ChatRequest> {
    /// Returns once Kafka has the answer of a Kafka task. The verifier publishes its results.
    pub async fn hand_over(&self, result: &TaskResult) -> Result<(), Problem> {
        let topic = self.job.options.destination().map(str::to_owned);
        let submission = self.submission(result.clone(), Destination::Topic(topic));
        self.router
            .verifier
            .submit(&submission, self.trace.onward())
            .await
    }

    /// Everything from admission to the verifier's ruling, for a caller that waits on a connection.
    pub async fn verified(&mut self) -> TaskResult {
        let (answer, attempt) = match self.earlier_outcome().await {
            Ok(Some(outcome)) => return outcome,
            Ok(None) => match self.answer::<Completion>().await {
                Ok(answered) => answered,
                Err(refusal) => return self.refused(refusal),
            },
            Err(refusal) => return self.refused(refusal),
        };
        let result = self.finished(attempt, answer);
        if result.status != Status::Completed {
            return result;
        }
        self.ruling(result.clone()).await.unwrap_or_else(|refusal| {
            let review_id = Some(self.check_id()).filter(|_| refusal.code != ErrorCode::TooLarge);
            let result = TaskResult {
                review_id,
                ..result
            };
            result.with_error(refusal.code, refusal.message)
        })
    }

    /// Looks for an earlier outcome before any model is called, so that no money is spent on a
    /// repeat or while no verifier runs.
    async fn earlier_outcome(&mut self) -> Result<Option<TaskResult>, Problem> {
        self.mark_and_check_locks().await?;
        brief::check(self.job.request.content())?;
        self.router
            .verifier
            .ask(&self.check_id(), self.routing.rules.config.call_wait)
            .await
    }

    async fn ruling(&self, held: TaskResult) -> Result<TaskResult, Problem> {
        let late = || {
            Problem::new(
                ErrorCode::DeadlineExceeded,
                "the answer was not verified before the deadline; its outcome can be fetched later by the review's id",
            )
        };
        let ruled = async {
            let ticket = self.router.verifier.ticket().await?;
            let submission = self.submission(held, Destination::Caller(ticket.id.clone()));
            self.router
                .verifier
                .submit(&submission, self.trace.onward())
                .await?;
            ticket.reply().await.ok_or_else(late)
        };
        tokio::select! {
            biased;
            lock = self.router.tripwire.until_locked(self.agent.as_deref()) => Err(lock.into()),
            ruled = timeout_at(self.deadline, ruled) => ruled.map_err(|_| late())?,
        }
    }

    /// The check's id. A redelivery or a retry gets the same one, but another task with this id
    /// does not.
    fn check_id(&self) -> String {
        let (options, chat) = (&self.job.options, self.job.request.content());
        // A retry may be streamed where the first call was not.
        let mut params = chat.params().clone();
        params.shift_remove("stream_options");
        // Otherwise a sender who claims the agent's name on the shared topic would share its check.
        let source = options.result_topic.as_ref().map_or_else(
            || self.via.name().to_owned(),
            |topic| format!("{}:{topic}", self.via.name()),
        );
        let (agent, id, evidence) = (&options.agent, &options.id, &options.evidence);
        thymus_fleet::verification::digest(&(source, agent, id, chat.history(), params, evidence))
    }

    fn submission(&self, outcome: TaskResult, to: Destination) -> Submission {
        let request = brief::request(
            &self.job.options,
            self.job.request.content(),
            (&outcome).into(),
        );
        Submission {
            check: self.check_id(),
            request,
            edit_schemas: brief::edit_schemas(self.job.request.content(), &outcome),
            held: Some((outcome, to)),
        }
    }
}

impl Router {
    /// What has become of a task whose answer was paused. Only its agent and operators are told.
    pub(crate) async fn outcome(
        &self,
        caller: &Caller,
        review_id: &str,
    ) -> Result<TaskResult, Problem> {
        let outcome = match review_id.len() {
            1..=64 => {
                self.verifier
                    .ask(review_id, self.routing.current().rules.config.call_wait)
                    .await?
            }
            _ => None,
        };
        let outcome = outcome
            .filter(|outcome| caller.role == Role::Operator || outcome.agent == *caller.name);
        outcome.ok_or_else(|| {
            Problem::new(
                ErrorCode::NotFound,
                "you have no review with that id, or it is no longer kept",
            )
        })
    }
}
