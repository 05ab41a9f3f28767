//! Takes a record from its bytes to an acknowledged result, or to its lane's parked topic.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use thymus_core::{ANONYMOUS, Millis};
use thymus_faults::EXPERIMENT_HEADER;
use thymus_fleet::tripwire::{Lock, Screening};
use thymus_kafka::Record;
use thymus_kafka::consumer::{Handler, RecordPermit, Unfinished};
use thymus_llm::ChatRequest;
use thymus_messages::{
    BadMessage, ErrorCode, Message, Safeguards, Sensor, Status, Task, TaskResult,
};

use super::attempt::{End, TaskAttempt};
use super::context::TaskContext;
use super::parking::{self};
use crate::job::{self, TaskOptions};
use crate::policy::Lane;
use crate::reason::Reason;
use crate::run::{EntryPoint, Run};

/// A task that was in its topic for this long will not notice a few milliseconds more.
const QUEUED_MS: i64 = 250;

const CHAOS_AGENT: &str = "chaos";
/// So that noise does not keep a model busy long after its experiment.
const CHAOS_DEADLINE: Duration = Duration::from_secs(30);

/// Handles the task topics, or one parked topic.
pub(super) struct Tasks {
    pub context: Arc<TaskContext>,
    pub parked_in: Option<Lane>,
}

impl Handler for Tasks {
    async fn handle(&self, record: &Record, turn: &mut RecordPermit) -> Result<(), Unfinished> {
        let (context, tripwire) = (&*self.context, &self.context.router.tripwire);
        // A parked task was searched when it was first read.
        if self.parked_in.is_none()
            && tripwire.is_suspicious(record)
            && !Box::pin(self.screen(record)).await?
        {
            return Ok(());
        }
        if tripwire.lock_on(None) == Some(Lock::Fleet) {
            let lifted = turn
                .recall()
                .run_until_cancelled_owned(tripwire.until_lifted());
            Box::pin(lifted).await.ok_or(Unfinished::Recalled)?;
        }
        let queued = record
            .timestamp
            .is_some_and(|at| at < Timestamp::now().as_millisecond() - QUEUED_MS);
        let (options, request, deadline_extended_until) = match self.read(record).await {
            Ok(read) => read,
            Err(bad) => return Err(Unfinished::Bad(Box::pin(self.reject(record, bad)).await)),
        };
        let mut run = Run::begin(
            context.router.clone(),
            EntryPoint::Kafka,
            record.trace_parent(),
            record.bytes(),
            options,
            request,
        )
        .await;
        run.note_headers(|name, value| {
            record
                .headers
                .iter()
                .any(|(given, bytes)| given.eq_ignore_ascii_case(name) && bytes == value.as_bytes())
        });
        run.deadline_extended_until = deadline_extended_until;
        let has_no_deadline = deadline_extended_until.is_some()
            && run.routing.rules.config.default_deadline.is_none();
        if has_no_deadline && !run.job.options.from_chaos {
            let assigned_at = |lane| context.lanes[lane as usize].assigned_at();
            run.queue_watched_since = Some(self.parked_in.map_or(record.received, assigned_at));
        }
        run.extend_deadline();
        if let Some(reason) = self
            .parked_in
            .and_then(|_| parking::forced_local_reason(record))
        {
            run.force_local(reason);
        }
        if self.parked_in.is_some() {
            run.job.reasons.push(Reason::Parked);
        }
        let mut attempt = TaskAttempt::new(context, record, turn, run, self.parked_in);
        let result = match attempt.serve_unless_overruled(self.parked_in).await {
            Ok(End::Answered(result))
                if attempt.run.job.options.critical && result.status == Status::Completed =>
            {
                match Box::pin(attempt.run.hand_over(&result)).await {
                    Ok(()) => return Ok(()),
                    Err(refusal) => result.with_error(refusal.code, refusal.message),
                }
            }
            Ok(End::Answered(result)) => *result,
            Ok(End::Parked) => return Ok(()),
            Ok(End::Recalled) => return Err(Unfinished::Recalled),
            Err(refusal) => attempt.run.refused(refusal),
        };
        let run = &attempt.run;
        context
            .publish(
                result,
                run.job.options.destination(),
                run.trace.onward(),
                queued,
            )
            .await
            .map_err(Unfinished::Bad)
    }

    fn assigned(&self) {
        match self.parked_in {
            Some(lane) => self.context.lanes[lane as usize].note_assignment(),
            None => self.context.lanes.iter().for_each(|lane| lane.inherit()),
        }
    }
}

impl Tasks {
    /// Whether the record is a task to work on. Our own bait is skipped, and a decoy is rejected.
    async fn screen(&self, record: &Record) -> Result<bool, Unfinished> {
        let TaskContext { router, kafka, .. } = &*self.context;
        let (bad, message) = match router
            .tripwire
            .screen_record(kafka.codec(), record, self.bound_agent(record))
            .await
        {
            Screening::Passed => return Ok(true),
            Screening::Bait => return Ok(false),
            Screening::Refused(bad, message) => (bad, message),
        };
        let id = bad.id.unwrap_or_else(|| record.position());
        let agent = bad.agent.unwrap_or_else(|| ANONYMOUS.to_owned());
        let mut result = TaskResult::new(id, agent).with_error(bad.code, bad.message);
        let task = message.and_then(|message| Task::from_value(message).ok());
        let (reply_to, metadata) = task
            .map(|task| (task.reply_to, task.metadata))
            .unwrap_or_default();
        // Repeating a decoy would be another use of it.
        let (tripwire, text) = (&router.tripwire, json!(metadata).to_string());
        let hits = tripwire.search_message(text.as_bytes(), Sensor::Record, || None);
        if hits.is_empty() {
            result.metadata = metadata;
        }
        let topic = reply_to
            .filter(|topic| self.may_reply_to(record, topic))
            .or_else(|| self.result_topic(record));
        let published =
            self.context
                .publish(result, topic.as_deref(), record.trace_parent(), false);
        published.await.map(|()| false).map_err(Unfinished::Bad)
    }

    /// Parses the task. With a default deadline, it also returns the time from which lockdowns
    /// extend it.
    async fn read(
        &self,
        record: &Record,
    ) -> Result<(TaskOptions, ChatRequest, Option<Millis>), BadMessage> {
        let mut task: Task = self.context.kafka.codec().decode(record).await?;
        let parked_at = self
            .parked_in
            .and(record.timestamp)
            .and_then(|at| Millis::try_from(at).ok());
        let deadline_extended_until = task
            .deadline
            .is_none()
            .then(|| parked_at.unwrap_or_else(thymus_core::now));
        if self.parked_in.is_some() {
            parking::restore(&mut task, record);
        }
        task.agent = self.bound_agent(record).or(task.agent);
        if self.is_from_chaos(record) {
            task.agent = Some(CHAOS_AGENT.to_owned());
            let latest = Timestamp::now() + CHAOS_DEADLINE;
            task.deadline = Some(task.deadline.map_or(latest, |own| own.min(latest)));
        }
        task.deadline.get_or_insert_with(|| {
            let config = &self.context.router.routing.current().rules.config;
            Timestamp::now() + config.default_deadline.unwrap_or(config.stall_timeout)
        });
        let (id, agent) = (task.id.clone(), task.agent.clone());
        let (options, request) =
            self.split(record, task)
                .map_err(|bad| BadMessage { id, agent, ..bad })?;
        Ok((options, request, deadline_extended_until))
    }

    fn split(&self, record: &Record, task: Task) -> Result<(TaskOptions, ChatRequest), BadMessage> {
        let mut asked = Safeguards::default();
        for (name, value) in record.all_headers()? {
            asked.read_header(name, value)?;
        }
        let (mut options, request) = job::split(task, asked, || record.position())?;
        (options.from_chaos, options.result_topic) =
            (self.is_from_chaos(record), self.result_topic(record));
        if options.from_chaos {
            // A copy of a real task must not answer to its topic, mark its session, or call for a reviewer.
            (options.reply_to, options.sessions, options.critical) = (None, Vec::new(), false);
        }
        match &options.reply_to {
            Some(topic) if !self.may_reply_to(record, topic) => Err(BadMessage::new(
                ErrorCode::Forbidden,
                "`reply_to` names a topic that is not allowed; add it to router.reply_topics",
            )),
            _ => Ok((options, request)),
        }
    }

    /// An agent's own result topic is never among the reply topics, so no other sender can name it.
    fn may_reply_to(&self, record: &Record, topic: &str) -> bool {
        let TaskContext { config, kafka, .. } = &*self.context;
        config.reply_topics.iter().any(|listed| listed == topic)
            || topic == kafka.topics().results()
            || self.result_topic(record).is_some_and(|own| own == topic)
    }

    /// The result topic depends on the topic that the task came in, never on the agent that it
    /// names.
    fn result_topic(&self, record: &Record) -> Option<String> {
        match self.parked_in {
            _ if self.is_from_chaos(record) => None,
            Some(_) => parking::result_topic(record),
            None => self.context.config.result_topic_of(&record.topic).cloned(),
        }
    }

    fn bound_agent(&self, record: &Record) -> Option<String> {
        self.context
            .config
            .agent_topics
            .get(&*record.topic)
            .cloned()
    }

    fn is_from_chaos(&self, record: &Record) -> bool {
        *record.topic == self.context.test_topic || record.header(EXPERIMENT_HEADER).is_some()
    }

    /// Publishes a failed result for a bad record, if the record has an id.
    async fn reject(&self, record: &Record, bad: BadMessage) -> BadMessage {
        if let Some(id) = bad.id.clone() {
            let agent = self
                .is_from_chaos(record)
                .then(|| CHAOS_AGENT.to_owned())
                .or_else(|| self.bound_agent(record))
                .or_else(|| bad.agent.clone())
                .unwrap_or_else(|| ANONYMOUS.to_owned());
            let result = TaskResult::new(id, agent).with_error(bad.code, &bad.message);
            // The dead letter has the reason, even if the results topic cannot take it.
            let topic = self.result_topic(record);
            let _ = self
                .context
                .publish(result, topic.as_deref(), record.trace_parent(), false)
                .await;
        }
        bad
    }
}
