//! Checks of answers, and the reviews of those that were paused.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thymus_messages::{
    Fields, Finding, Message, Ruling, Score, Verdict, VerificationRequest, words,
};
use thymus_runtime::Problem;
use thymus_scoring::MOST_ANSWER_BYTES;
use utoipa::ToSchema;

use crate::{All, FromJson, Segment};

operations! {
    tag "reviews";

    /// The reviews that wait, with no content.
    GET "/v1/reviews" on Verifier needs View
    ListReviews { query: All } -> Reviews;

    /// One review, with its answer, evidence and doubts.
    GET "/v1/reviews/{id}" on Verifier needs Operate
    ShowReview { id: String } -> ReviewDetail;

    /// Decide it; an edit needs `answer`.
    POST "/v1/reviews/{id}/{decision}" on Verifier needs Operate
    DecideReview { id: String, decision: ReviewVerb, body: ReviewDecision } -> Review;

    /// Score an answer.
    POST "/v1/verify" on Verifier needs Work
    Verify { body: VerificationRequest } -> Verdict;
}

impl FromJson for VerificationRequest {
    fn from_json(value: Value) -> Result<Self, Problem> {
        Ok(Self::from_value(value)?)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reviews {
    pub reviews: Vec<Review>,
}

/// A review, with no content.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Review {
    pub id: String,
    /// The id of the task or the request.
    pub subject: String,
    pub agent: String,
    pub verdict: Ruling,
    #[schema(value_type = f64)]
    pub score: Score,
    pub reasons: Vec<String>,
    /// Whether it was paused, whatever its score, because its agent is at level 1.
    #[serde(default)]
    pub needs_approval: bool,
    pub digest: String,
    pub opened_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub decided_at: Option<Timestamp>,
    pub reviewer: Option<String>,
    pub reason: Option<String>,
    pub expired: bool,
    /// Whether a lockdown keeps its answer back.
    #[serde(default)]
    pub held: bool,
}

/// A review with its content, for as long as that is kept.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReviewDetail {
    #[serde(flatten)]
    pub review: Review,
    pub request: Option<VerificationRequest>,
    #[schema(required = true)]
    pub tool_calls: Option<Value>,
    pub findings: Vec<Finding>,
    pub edited_answer: Option<String>,
}

words! {
    #[derive(ToSchema)]
    ReviewVerb {
        Approve = "approve",
        Edit = "edit",
        Reject = "reject",
    }
}

impl ReviewVerb {
    /// The refusal of any other verb, or of an answer that does not go with the verb.
    pub fn misuse() -> Problem {
        Problem::invalid(format!(
            "the decision must be approve, reject, or edit with an `answer` of 1 to \
             {MOST_ANSWER_BYTES} bytes"
        ))
    }
}

impl Segment for ReviewVerb {
    fn read(text: &str) -> Result<Self, Problem> {
        Self::parse(text).ok_or_else(Self::misuse)
    }
}

request! {
    pub struct ReviewDecision {
        /// For an edit, the answer to release. Its lines `name(arguments)` stay tool calls.
        pub answer: Option<String> = Fields::text,
        pub reason: Option<String> = Fields::text,
        /// A token overrules it.
        pub reviewer: Option<String> = Fields::name,
        /// Decide only if the answer has this digest.
        pub digest: Option<String> = Fields::name,
    }
}
