//! The Kafka entry points: users' requests, routers' submissions, and routers' questions.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use thymus_fleet::Replica;
use thymus_fleet::verification::{self, Destination, Submission};
use thymus_kafka::consumer::{Consumer, Handler, RecordPermit, Subscription, Unfinished};
use thymus_kafka::{Record, Start, Tail, Tailed};
use thymus_messages::{BadMessage, ErrorCode, TaskResult};
use thymus_runtime::{Problem, TraceParent};
use tokio::sync::Semaphore;

use crate::check::Check;
use crate::record::VerificationRecord;
use crate::samples::Samples;
use crate::{VerifierState, deferred, examine, release};

/// Past this, a question goes unanswered, and its caller is told to try again.
const QUESTIONS_AT_ONCE: usize = 256;
const TRY_AGAIN: Duration = Duration::from_secs(1);

struct Answers(Arc<VerifierState>);

impl Handler for Answers {
    /// Records with one key are handled in order, so no later answer to a task overtakes its first.
    async fn handle(&self, record: &Record, turn: &mut RecordPermit) -> Result<(), Unfinished> {
        let (verifier, parent) = (&self.0, record.trace_parent());
        let submission = self.read(record).await.map_err(Unfinished::Bad)?;
        let recall = turn.recall();
        // A check that has begun is finished, since the shadow model has already worked on it.
        let examined = async {
            loop {
                // During the fleet's lockdown, the records wait in Kafka.
                recall
                    .run_until_cancelled(verifier.tripwire.until_lifted())
                    .await?;
                match self.examine(&submission, parent).await {
                    Err(problem) if problem.code == ErrorCode::Overloaded => {
                        match verifier.defer(&submission, record, problem).await {
                            Ok(false) => {}
                            deferred => return Some(deferred.map(|_| None)),
                        }
                    }
                    Err(problem)
                        if !matches!(problem.code, ErrorCode::TooLarge | ErrorCode::Lockdown) => {}
                    done => return Some(done),
                }
                recall
                    .run_until_cancelled(tokio::time::sleep(TRY_AGAIN))
                    .await?;
            }
        };
        let to = submission.held.as_ref().map(|(_, to)| to);
        match examined.await.ok_or(Unfinished::Recalled)? {
            Ok(Some((check, verification_record))) => {
                verifier
                    .tell(&check, verification_record.as_ref(), to, parent)
                    .await
            }
            Ok(None) => {}
            Err(problem) => self.refuse(submission, problem).await?,
        }
        Ok(())
    }
}

impl Answers {
    /// The check to publish, or `None` if a lockdown holds its answer.
    async fn examine(
        &self,
        submission: &Submission,
        parent: Option<TraceParent>,
    ) -> Result<Option<(Check, Option<VerificationRecord>)>, Problem> {
        // Routers take no task of an agent in quarantine, so only its requests can pile up.
        if submission.held.is_none() {
            self.0
                .check_room_to_hold(submission.request.agent.as_deref())?;
        }
        let (check, record) = self.0.examine(submission, parent).await?;
        let lock = self.0.hold_if_locked(&check).await?;
        Ok(lock.is_none().then_some((check, record)))
    }

    async fn read(&self, record: &Record) -> Result<Submission, BadMessage> {
        let (kafka, value) = (&self.0.kafka, record.value.as_deref());
        if *record.topic == kafka.topics().verification_requests() {
            return Ok(examine::submission(
                kafka.codec().decode(record).await?,
                || record.position(),
            ));
        }
        let foreign = |_| {
            BadMessage::new(
                ErrorCode::Malformed,
                "no router wrote this record; publish requests to the verifier.requests topic",
            )
        };
        serde_json::from_slice(value.unwrap_or_default()).map_err(foreign)
    }

    /// A task whose answer cannot be stored still gets a result. Only a request becomes a dead
    /// letter, since a letter would show the withheld answer.
    async fn refuse(
        &self,
        submission: Submission,
        Problem { code, message }: Problem,
    ) -> Result<(), Unfinished> {
        let Some((held, to)) = submission.held else {
            return Err(Unfinished::Bad(BadMessage::new(code, message)));
        };
        let result = held.with_error(code, &message);
        match &to {
            Destination::Topic(reply_to) => _ = self.0.publish_result(result, reply_to, None).await,
            Destination::Caller(ticket) => self.0.reply(ticket.as_bytes(), Some(result)).await,
        }
        Ok(())
    }
}

impl VerifierState {
    pub(crate) async fn take_in(self: &Arc<Self>, replica: &Replica) -> Result<()> {
        let (topics, group) = (self.kafka.topics(), &replica.group);
        // Each has a consumer of its own, so that a backlog of requests does not hold critical tasks up.
        let deferred = (format!("{group}.deferred"), deferred::topic(topics));
        for (group, topic) in crate::queues(topics).into_iter().chain([deferred]) {
            let subscription = Subscription {
                group,
                topics: vec![topic],
                window: 4 * self.config.concurrency,
            };
            Consumer::new(&self.kafka, &replica.health, subscription)?
                .run(Answers(self.clone()), self.trace.clone())?;
        }
        // One sample at a time leaves the other turns to the answers that are waited for.
        let samples = Subscription {
            group: format!("{group}.samples"),
            topics: vec![verification::samples_topic(topics)],
            window: 1,
        };
        Consumer::new(&self.kafka, &replica.health, samples)?
            .run(Samples::new(self.clone()), self.trace.clone())?;
        let asked = vec![verification::questions_topic(topics)];
        let open = || Tail::open(&self.kafka, &self.cluster, group, asked.clone(), Start::End);
        let questions = replica.retry(open).await;
        self.kafka.lifecycle().background(
            "routers' questions",
            self.clone().answer_questions(questions),
        );
        Ok(())
    }

    /// Every replica answers each, and the router takes the first. So no question waits for a rebalance.
    async fn answer_questions(self: Arc<Self>, mut questions: Tail) -> Result<()> {
        let room = Arc::new(Semaphore::new(QUESTIONS_AT_ONCE));
        loop {
            let Tailed::Record(Record {
                key: Some(ticket),
                value: Some(id),
                ..
            }) = questions.next().await?
            else {
                continue;
            };
            let (Ok(place), this) = (room.clone().try_acquire_owned(), self.clone()) else {
                continue;
            };
            tokio::spawn(async move {
                if let Ok(outcome) = this.outcome_of(&String::from_utf8_lossy(&id)).await {
                    this.reply(&ticket, outcome).await;
                }
                drop(place);
            });
        }
    }

    async fn outcome_of(&self, id: &str) -> Result<Option<TaskResult>, Problem> {
        let Some(check) = self.check(id).await? else {
            return Ok(None);
        };
        let record = self.fetch(&check).await?;
        let is_task = record
            .as_ref()
            .is_none_or(|record| record.submission.held.is_some());
        let outcome = release::outcome(&check, record.as_ref());
        Ok(is_task.then_some(match self.lock_against(&check).await? {
            Some(_) => release::withheld(outcome),
            None => outcome,
        }))
    }
}
