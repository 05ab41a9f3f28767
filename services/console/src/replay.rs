//! Publishes a dead letter again to where it came from, if it can now be read.

use std::sync::Arc;

use serde_json::Value;
use thymus_api::logs::{DeadLetter, ReplayDeadLetter, ReplayedLetter};
use thymus_coordination::{Action, Override};
use thymus_kafka::{Outgoing, Record};
use thymus_messages::{
    BadMessage, ErrorCode, Message, MetricSample, Safeguards, Task, VerificationRequest, json,
    limits, name_in,
};
use thymus_runtime::auth::Caller;
use thymus_runtime::{Problem, in_time};

use crate::Console;
use crate::feeds::read_letter;
use crate::letters::replay_id;

/// The key in a renamed task's `metadata` that holds its first id.
const FIRST_ID: &str = "replay_of";

fn conflict(why: &str) -> Problem {
    Problem::new(ErrorCode::Conflict, why)
}

fn still_bad(bad: BadMessage) -> Problem {
    let why = format!("it would be set aside again: {}", bad.message);
    Problem::new(ErrorCode::InvalidField, why)
}

/// Consumers keep an id's first result, so a task whose id has been rejected needs another.
fn rename(task: &mut Value, id: &str) -> String {
    let suffix = format!("-replay-{:06x}", fastrand::u32(..1 << 24));
    let mut stem = id.to_owned();
    while stem.len() + suffix.len() > limits::NAME_BYTES {
        stem.pop();
    }
    let new_id = stem + &suffix;
    task["id"] = new_id.as_str().into();
    if task["metadata"].is_null() || task["metadata"].is_object() {
        task["metadata"][FIRST_ID] = id.into();
    }
    new_id
}

/// The id for which the router has published a `rejected` result, if it could read one.
fn rejected_id(letter: &DeadLetter, read: &Result<Value, BadMessage>) -> Option<String> {
    match read {
        _ if letter.code == ErrorCode::UnknownSchema.as_str() => None,
        Ok(message) => name_in(message, "id"),
        Err(bad) => bad.id.clone(),
    }
}

/// The sender's headers for privacy, verification and a session. A correction changes only the
/// body, so there a header that cannot be read is replaced by `x-thymus-privacy: local`.
fn safeguards(record: &Record, is_corrected: bool) -> Result<Vec<(&str, &[u8])>, BadMessage> {
    let mut kept = Vec::new();
    for (name, value) in (record.headers.iter()).filter(|(name, _)| Safeguards::is_header(name)) {
        match Safeguards::default().read_header(name, value) {
            Ok(()) => kept.push((name.as_str(), value.as_slice())),
            Err(_) if is_corrected => kept.push(("x-thymus-privacy", b"local")),
            Err(bad) => return Err(bad),
        }
    }
    Ok(kept)
}

impl Console {
    /// Fails if the reader of `topic` would set `message` aside.
    fn check_message(&self, topic: &str, message: Value) -> Result<(), BadMessage> {
        let settings = self.settings.load();
        let Some(reply_topics) = settings.dependencies.task_topics.get(topic) else {
            return match topic == self.kafka.topics().metrics() {
                true => MetricSample::from_value(message).map(drop),
                false => VerificationRequest::from_value(message).map(drop),
            };
        };
        let mut task = Task::from_value(message)?;
        Safeguards::default().take_from_task(&mut task)?;
        match task.reply_to.filter(|to| !reply_topics.contains(to)) {
            Some(_) => Err(BadMessage::new(
                ErrorCode::Forbidden,
                "`reply_to` names a topic that is not in router.reply_topics",
            )),
            None => Ok(()),
        }
    }

    /// Publishes its bytes, or a correction. A second time needs `again`, so that a double click
    /// does no harm.
    pub(crate) async fn replay(
        self: &Arc<Self>,
        caller: &Caller,
        ReplayDeadLetter { id, body }: ReplayDeadLetter,
    ) -> Result<ReplayedLetter, Problem> {
        let signed = self.signed(caller, body.by, body.reason)?;
        let corrected = match (body.value, body.text) {
            (Some(_), Some(_)) => return Err(Problem::invalid("give `value` or `text`, not both")),
            (None, Some(text)) => Some(json::parse(text.as_bytes()).map_err(still_bad)?),
            (value, None) => value,
        };
        let record = self.fetch_letter(&id).await?;
        let letter = read_letter(&record);
        let (settings, topic) = (self.settings.load_full(), &letter.topic);
        if !settings.dependencies.inputs.contains(topic) && *topic != self.kafka.topics().metrics()
        {
            return Err(conflict(
                "it did not come from one of the topics that users publish to, so it cannot be replayed",
            ));
        }
        let is_corrected = corrected.is_some();
        if letter.is_cut && !is_corrected {
            return Err(conflict(
                "only its beginning was kept; give the whole as `value`",
            ));
        }
        let original = in_time(async { Ok(self.kafka.codec().decode_any(&record).await) }).await?;
        let is_task = settings.dependencies.task_topics.contains_key(topic);
        let rejected = rejected_id(&letter, &original).filter(|_| is_task);
        let mut message = corrected.map_or(original, Ok).map_err(still_bad)?;
        let rejected = rejected.filter(|id| name_in(&message, "id").as_ref() == Some(id));
        let new_task_id = rejected.map(|id| rename(&mut message, &id));
        let rewritten = (is_corrected || new_task_id.is_some()).then(|| message.to_string());
        self.check_message(topic, message).map_err(still_bad)?;
        let safeguards = safeguards(&record, is_corrected).map_err(still_bad)?;

        let order = Override {
            id: replay_id(&letter),
            action: Action::ReplayDeadLetter {
                letter: letter.id.clone(),
            },
            ..signed
        };
        if !self.enact(order, body.again).await? {
            return Err(conflict(
                "it has been replayed already; to do it once more, set `again`",
            ));
        }
        let key = record.key.as_deref();
        let mut again = match &rewritten {
            Some(text) => Outgoing::new(topic, key, Some(text.as_bytes())),
            None => Outgoing::new(topic, key, record.value.as_deref()).with_schema_of(&record),
        };
        // A replayed chaos record must still cost nothing.
        let headers = (record.headers.iter()).map(|(name, value)| (name.as_str(), &value[..]));
        let of_chaos = headers.filter(|(name, _)| name.starts_with("thymus-chaos-"));
        for (name, value) in of_chaos.chain(safeguards) {
            again = again.header(name, value);
        }
        let published = in_time(async {
            let again = again.traced(record.trace_parent());
            let mut pending = self.kafka.producer().enqueue(again).await;
            Ok(pending.answer().await)
        });
        match published.await? {
            Ok(at) => Ok(ReplayedLetter {
                id: letter.id,
                topic: letter.topic,
                partition: at.partition,
                offset: at.offset,
                new_task_id,
            }),
            Err(error) => {
                let outcome = format!("not published: {error}");
                self.set_outcome(&replay_id(&letter), &outcome).await;
                let why = format!("{error}; once that is mended, replay it again");
                Err(Problem::new(ErrorCode::Unavailable, why))
            }
        }
    }
}
