//! The messages between routers and verifiers. They are stored, so fields are only ever added.
//!
//! A router hands an answer over as a [`Submission`]. For a caller that waits on a connection, it
//! also asks for a check's outcome, and gets a [`Reply`] to either.

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use sha2::{Digest, Sha256};
use thymus_kafka::{Access, TopicKind, TopicSpec, Topics};
use thymus_messages::{Message, TaskResult, VerificationRequest};

/// Holds submissions, keyed by their check, so that a task's first answer is verified first.
pub fn submissions_topic(topics: &Topics) -> String {
    topics.named("internal.verifier.submissions")
}

/// Holds questions. The key is the asker's ticket, and the value a check's id.
pub fn questions_topic(topics: &Topics) -> String {
    topics.named("internal.verifier.questions")
}

/// Holds replies, keyed by the ticket.
pub fn replies_topic(topics: &Topics) -> String {
    topics.named("internal.verifier.replies")
}

/// Holds submissions that are only scored, and that nobody waits for.
pub fn samples_topic(topics: &Topics) -> String {
    topics.named("internal.verifier.samples")
}

/// The four topics, with a router's access or a verifier's.
pub fn topics(topics: &Topics, is_router: bool) -> [TopicSpec; 4] {
    let (there, back) = if is_router {
        (Access::Write, Access::Read)
    } else {
        (Access::Read, Access::Write)
    };
    [
        TopicSpec::new(submissions_topic(topics), TopicKind::Work, there),
        TopicSpec::new(questions_topic(topics), TopicKind::Trace, there),
        TopicSpec::new(samples_topic(topics), TopicKind::Content, there),
        TopicSpec::new(replies_topic(topics), TopicKind::Content, back),
    ]
}

/// A stable digest of `parts`, which reveals none of them.
pub fn digest(parts: &impl Serialize) -> String {
    format!(
        "{:.32x}",
        Sha256::digest(serde_json::to_vec(parts).unwrap_or_default())
    )
}

/// An answer to check.
#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    /// The id of its check, and of any review. All answers to one task have the same.
    pub check: String,
    /// What the lenses read.
    #[serde(deserialize_with = "checked")]
    pub request: VerificationRequest,
    /// For a task's answer, what is withheld and who waits for it.
    pub held: Option<(TaskResult, Destination)>,
    /// Set if the answer has tool calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit_schemas: Option<EditSchemas>,
}

/// The JSON schemas that a reviewer's edit of an answer with tool calls must fit.
#[derive(Clone, Serialize, Deserialize)]
pub struct EditSchemas {
    /// That of each called tool's arguments, by its name.
    pub arguments: serde_json::Map<String, Value>,
    /// That of a text in place of the calls.
    pub answer: Option<Value>,
}

fn checked<'de, D: Deserializer<'de>>(deserializer: D) -> Result<VerificationRequest, D::Error> {
    VerificationRequest::from_value(Value::deserialize(deserializer)?).map_err(de::Error::custom)
}

/// Where a task's outcome goes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// The results topic, or this one in its place.
    Topic(Option<String>),
    /// A waiting caller with this ticket. It must poll for any later decision by a reviewer.
    Caller(String),
}

/// A verifier's answer.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    /// None if there is no such check.
    pub outcome: Option<TaskResult>,
}
