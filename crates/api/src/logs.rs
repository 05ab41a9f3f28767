//! The trace log, dead letters, and the topics that the console reads out.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thymus_messages::{Fields, TraceEvent};
use utoipa::ToSchema;

use crate::Raw;
use crate::operation::fields::{Taken, limit, number, switch, text_or_empty};

operations! {
    tag "logs";

    /// Search the trace log, newest first.
    GET "/v1/trace" on Console needs Oversee
    SearchTrace { query: TraceQuery } -> TraceMatches;

    /// The latest, with no content: newest first, and those of chaos last.
    GET "/v1/dead-letters" on Console needs Oversee
    ListDeadLetters { query: LetterQuery } -> DeadLetters;

    /// One, with its `value`.
    GET "/v1/dead-letters/{id}" on Console needs Operate
    ShowDeadLetter { id: String } -> DeadLetter;

    /// Publish it again, or a corrected `value`; a second time needs `again`.
    ///
    /// A message that would be set aside again is refused. A task whose id has a `rejected` result
    /// gets a new one.
    POST "/v1/dead-letters/{id}/replay" on Console needs Operate
    ReplayDeadLetter { id: String, body: LetterReplay } -> ReplayedLetter;

    /// A topic, a record to a line.
    ///
    /// Only an operator may read `metrics` and `dead-letters`.
    GET "/v1/topics/{name}" on Console needs Oversee
    ReadTopic {
        /// One of `trace`, `alerts.amber`, `alerts.lockdown`, `metrics` and `dead-letters`.
        name: String,
        query: TopicQuery,
    } -> Raw as "application/x-ndjson";
}

request! {
    pub struct TraceQuery {
        /// Up to 8 words that must all be there, in any letter case.
        pub q: Option<String> = Fields::name,
        /// Such as AMBER_RAISED.
        pub kind: Option<String> = Fields::name,
        /// Only changes of state, and no single calls.
        pub changes: bool = switch,
        /// The earliest.
        pub since: Option<Timestamp> = Fields::time,
        /// The latest.
        pub until: Option<Timestamp> = Fields::time,
        /// From 1 to 1,000; by default 100.
        pub limit: Option<usize> = limit,
        /// Read the topic, and not only the latest events.
        pub all: bool = switch,
    }

    pub struct LetterQuery {
        /// Words that must all be there, in any letter case.
        pub q: Option<String> = Fields::name,
        /// How many to pass over.
        pub skip: Option<usize> = number,
        /// From 1 to 1,000, which is the default.
        pub limit: Option<usize> = limit,
    }

    pub struct TopicQuery {
        /// Only records from now on.
        pub new: bool = switch,
        /// End with a line `null` once all have been sent.
        pub exit_at_end: bool = switch,
        /// With partition, offset, key and headers.
        pub envelope: bool = switch,
    }

    pub struct LetterReplay {
        /// A corrected message, to publish in its place.
        #[schema(value_type = Option<Object>)]
        pub value: Option<Value> = take_object,
        /// The same as JSON text, for a client whose numbers would lose digits.
        pub text: Option<String> = Fields::text,
        #[schema(required = false)]
        pub again: bool = Fields::flag,
        pub reason: String = text_or_empty,
        pub by: Option<String> = Fields::text,
    }
}

fn take_object(fields: &mut Fields, name: &str) -> Taken<Option<Value>> {
    fields.take(name, "an object", |it| it.is_object().then_some(it))
}

#[derive(Serialize, ToSchema)]
pub struct TraceMatches {
    /// Newest first.
    pub events: Vec<TraceEvent>,
    pub searched: u64,
    /// Whether the search reached the end of the topic before its time limit.
    pub complete: bool,
}

#[derive(Serialize, ToSchema)]
pub struct DeadLetters {
    pub dead_letters: Vec<DeadLetter>,
    /// How many match, on all pages.
    pub total: usize,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct DeadLetter {
    /// Its own partition and offset.
    pub id: String,
    pub at: Timestamp,
    /// Where it came from.
    pub topic: String,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    pub code: String,
    /// It may name a field of the sender's, so only operators get it.
    pub reason: Option<String>,
    pub bytes: usize,
    pub is_cut: bool,
    pub experiment: Option<String>,
    pub replayed_by: Option<String>,
    /// Its content, which a list leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub value: Option<Value>,
    /// The same as text, with every digit of its numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub text: Option<String>,
}

/// Where a dead letter has been published.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReplayedLetter {
    pub id: String,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    /// The id that the task was given in place of its own, which its result will have.
    pub new_task_id: Option<String>,
}
