//! Incidents, what people do about them, and agents' grievances.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_incidents::{Cause, Closing, Duty, Figures, IncidentState, Item, Kind, Note, Scorecard};
use thymus_messages::{Fields, words};
use utoipa::ToSchema;

use crate::operation::fields::{Taken, agent, text_or_empty};
use crate::{All, Raw, missing};

operations! {
    tag "incidents";

    /// Those that are not closed, newest first.
    GET "/v1/incidents" on Console needs Oversee
    ListIncidents { query: All } -> Incidents;

    /// One incident.
    GET "/v1/incidents/{id}" on Console needs Oversee
    ShowIncident { id: String } -> IncidentDetail;

    /// Add to its timeline.
    POST "/v1/incidents/{id}/notes" on Console needs Operate
    AddNote { id: String, body: NewNote } -> IncidentDetail;

    /// Assign a duty, or tick it off.
    POST "/v1/incidents/{id}/checklist" on Console needs Operate
    AssignDuty { id: String, body: DutyChange } -> IncidentDetail;

    /// Close it.
    POST "/v1/incidents/{id}/close" on Console needs Operate
    CloseIncident { id: String, body: PostMortem } -> IncidentDetail;

    /// The closed incidents.
    GET "/v1/museum" on Console needs Oversee
    ListMuseum {} -> Incidents;

    /// The same as Markdown.
    GET "/v1/museum.md" on Console needs Oversee
    ExportMuseum {} -> Raw as "text/markdown; charset=utf-8";

    /// Report that the caller is stuck.
    POST "/v1/grievances" on Console needs Work
    FileGrievance { body: Grievance } -> FiledGrievance;

    /// Say that it no longer is.
    POST "/v1/grievances/withdraw" on Console needs Work
    WithdrawGrievances { body: Withdrawal } -> WithdrawnGrievances;
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Incidents {
    pub incidents: Vec<IncidentSummary>,
    pub scorecard: Scorecard,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IncidentSummary {
    pub id: String,
    pub title: String,
    pub state: IncidentState,
    pub kinds: Vec<Kind>,
    /// Whether chaos or a drill is behind all of it.
    pub rehearsal: bool,
    pub opened_at: Timestamp,
    pub recovered_at: Option<Timestamp>,
    pub figures: Figures,
    pub closing: Option<Closing>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Incident)]
pub struct IncidentDetail {
    #[serde(flatten)]
    pub summary: IncidentSummary,
    pub narrative: String,
    pub narrative_by: NarrativeSource,
    /// Only an operator is shown a grievance's `words`.
    pub causes: Vec<Cause>,
    pub agents: Vec<String>,
    pub checklist: Vec<LabelledDuty>,
    pub timeline: Vec<Note>,
    /// The causes that still stand and that closing does not end, in words.
    #[serde(default)]
    #[schema(required)]
    pub standing: Vec<String>,
}

words! {
    #[derive(ToSchema)]
    NarrativeSource {
        Template = "template",
        Model = "model",
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Duty)]
pub struct LabelledDuty {
    pub label: String,
    #[serde(flatten)]
    pub item: Item,
}

request! {
    pub struct NewNote {
        pub text: String = text_or_empty,
        pub by: Option<String> = Fields::text,
    }

    /// It needs `owner` or `done`.
    pub struct DutyChange {
        pub duty: Duty = take_duty,
        pub owner: Option<String> = Fields::text,
        pub done: Option<bool> = take_done,
        pub by: Option<String> = Fields::text,
    }

    pub struct PostMortem {
        pub root_cause: String = text_or_empty,
        pub prevention: String = text_or_empty,
        pub impact: Option<String> = Fields::text,
        pub fix: Option<String> = Fields::text,
        pub lesson: Option<String> = Fields::text,
        pub by: Option<String> = Fields::text,
    }

    pub struct Grievance {
        pub description: String = text_or_empty,
        /// The one that the agent waits for.
        pub component: Option<String> = Fields::name,
        /// A token overrules it.
        pub agent: Option<String> = agent,
    }

    pub struct Withdrawal {
        /// A token overrules it.
        pub agent: Option<String> = agent,
    }
}

/// Takes a duty's name, in which a hyphen may stand for an underscore.
pub fn take_duty(fields: &mut Fields, name: &str) -> Taken<Duty> {
    let parse = |word: &str| Duty::parse(&word.replace('-', "_"));
    let duty = fields.word(name, Duty::WORDS, parse)?;
    duty.ok_or_else(|| missing(name))
}

fn take_done(fields: &mut Fields, name: &str) -> Taken<Option<bool>> {
    fields.take(name, "true or false", |value| value.as_bool())
}

#[derive(Serialize, ToSchema)]
pub struct FiledGrievance {
    /// The incident that it opened or joined.
    pub incident: String,
    pub agent: String,
    pub narrative: String,
}

#[derive(Serialize, ToSchema)]
pub struct WithdrawnGrievances {
    /// The incidents that they were in.
    pub incidents: Vec<String>,
}
