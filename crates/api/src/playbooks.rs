//! The registry of playbooks. Any caller reads it and asks for advice; only an operator changes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thymus_evaluation::gym::PlaybookGate;
use thymus_messages::json::to_text;
use thymus_messages::{BadMessage, ErrorCode, Fields};
use thymus_playbook::{Advice, Finding, Move, Question, Stage};
use thymus_runtime::Problem;
use utoipa::ToSchema;

use crate::FromJson;
use crate::operation::fields::Taken;

operations! {
    tag "playbooks";

    /// The registry, what is in force, and the gate before production.
    GET "/v1/playbooks" on Lab needs View
    ListPlaybooks {} -> Playbooks;

    /// File a version in dev; the same playbook with no new comment is the same version.
    POST "/v1/playbooks" on Lab needs Operate
    FilePlaybook { body: NewVersion } -> FiledVersion;

    /// Its versions and its latest 200 moves, newest first.
    GET "/v1/playbooks/{name}" on Lab needs View
    ShowHistory { name: String } -> PlaybookHistory;

    /// One version, with its `text`.
    GET "/v1/playbooks/{name}/versions/{version}" on Lab needs View
    ShowVersion {
        name: String,
        /// A number, a stage or `latest`.
        version: String,
    } -> PlaybookText;

    /// What differs between two versions.
    GET "/v1/playbooks/{name}/diff/{from}/{to}" on Lab needs View
    DiffVersions {
        name: String,
        /// A number, a stage or `latest`.
        from: String,
        /// A number, a stage or `latest`.
        to: String,
    } -> PlaybookDiff;

    /// Move a version to its next stage, or through each up to `to`.
    ///
    /// If the gate refuses, with 409, it moves nowhere.
    POST "/v1/playbooks/{name}/promote" on Lab needs Operate
    PromotePlaybook { name: String, body: PromoteOrder } -> PlaybookVersion;

    /// Put back what was at a stage before, by default in production.
    POST "/v1/playbooks/{name}/rollback" on Lab needs Operate
    RollBackPlaybook { name: String, body: RollbackOrder } -> Move;

    /// What the playbooks in force say about a failure.
    POST "/v1/advice" on Lab needs View
    GetAdvice { body: Question } -> Advice;
}

request! {
    pub struct NewVersion {
        /// YAML or JSON.
        pub text: String = text,
        pub note: Option<String> = Fields::text,
        pub finding: Option<Finding> = finding,
    }

    pub struct PromoteOrder {
        /// A number, a stage, or by default `latest`.
        #[schema(value_type = Option<Value>)]
        pub version: Option<String> = version,
        pub to: Option<Stage> = stage,
        pub reason: Option<String> = Fields::text,
    }

    pub struct RollbackOrder {
        pub stage: Option<Stage> = stage,
        /// The one to take out, so that a repeat changes nothing more.
        pub version: Option<u32> = Fields::count,
        pub reason: Option<String> = Fields::text,
    }
}

fn text(fields: &mut Fields, name: &str) -> Taken<String> {
    let missing = || BadMessage::new(ErrorCode::InvalidField, "give the playbook's `text`");
    fields.text(name)?.ok_or_else(missing)
}

fn finding(fields: &mut Fields, name: &str) -> Taken<Option<Finding>> {
    fields.take(name, "what a judge has measured", |finding| {
        serde_json::from_value(finding).ok()
    })
}

fn version(fields: &mut Fields, name: &str) -> Taken<Option<String>> {
    fields.take(name, "a number, a stage or `latest`", |which| {
        Some(to_text(&which))
    })
}

fn stage(fields: &mut Fields, name: &str) -> Taken<Option<Stage>> {
    fields.word(name, Stage::WORDS, Stage::parse)
}

impl FromJson for Question {
    fn from_json(value: Value) -> Result<Self, Problem> {
        // This is the playbook crate's own reader, which gateways use too.
        Question::from_json(value).map_err(Problem::invalid)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Registry)]
pub struct Playbooks {
    pub playbooks: Vec<PlaybookSummary>,
    /// What the lab's `playbooks` section applies, in the order in which they are asked, such as
    /// `shop@3` or `general`.
    pub in_force: Vec<String>,
    pub gate: PlaybookGate,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = PlaybookStages)]
pub struct PlaybookSummary {
    pub name: String,
    pub latest: u32,
    pub stages: StageVersions,
}

/// The version at each stage.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct StageVersions {
    pub dev: Option<u32>,
    pub lab: Option<u32>,
    pub staging: Option<u32>,
    pub production: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlaybookHistory {
    #[serde(flatten)]
    pub summary: PlaybookSummary,
    pub versions: Vec<PlaybookVersion>,
    pub moves: Vec<Move>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlaybookVersion {
    pub name: String,
    pub version: u32,
    /// The furthest that it is at now.
    pub stage: Option<Stage>,
    pub digest: String,
    pub by: String,
    pub at: Timestamp,
    pub note: String,
    pub finding: Option<Finding>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FiledVersion {
    #[serde(flatten)]
    pub version: PlaybookVersion,
    /// False if the registry had it already, and has kept its first text and note.
    #[serde(default)]
    pub is_new: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlaybookText {
    #[serde(flatten)]
    pub version: PlaybookVersion,
    pub text: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlaybookDiff {
    pub name: String,
    pub from: u32,
    pub to: u32,
    /// In the unified format.
    pub diff: String,
}
