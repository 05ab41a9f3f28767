//! `thymus incident`: the response to incidents, through a console.

use anyhow::Result;
use jiff::Timestamp;
use thymus_api::incidents::{
    AddNote, AssignDuty, CloseIncident, DutyChange, ExportMuseum, IncidentDetail, IncidentSummary,
    ListIncidents, ListMuseum, NewNote, PostMortem, ShowIncident, take_duty,
};
use thymus_api::{All, read_field};
use thymus_incidents::{Scorecard, Spread};

use crate::api::Api;
use crate::cli::Options;
use crate::exit::{Outcome, wrong_call};
use crate::output::{self, indented};
use crate::services::Service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the incidents that are not closed, newest first
    #[command(after_help = "Example:\n  thymus incident list --all --json")]
    List {
        /// Also the closed ones
        #[arg(long)]
        all: bool,
    },
    /// Print an incident's narrative, causes, checklist and timeline
    #[command(after_help = "Example:\n  thymus incident show INC-7")]
    Show {
        /// The incident
        id: String,
    },
    /// Add a line to its timeline
    #[command(
        after_help = "Example:\n  thymus incident note INC-7 'the vendor has confirmed an outage'"
    )]
    Note {
        #[command(flatten)]
        target: Target,
        /// The line
        text: String,
    },
    /// Tick a duty of its checklist off, or give it to someone
    #[command(
        after_help = "Examples:\n  thymus incident check INC-7 assess_safety\n  thymus incident check INC-7 patch --owner payments-team"
    )]
    Check {
        #[command(flatten)]
        target: Target,
        /// assess_safety, patch, record_impact, communicate, review_consistency, coordinate or approve_fix
        duty: String,
        /// Give it to this owner, and leave it otherwise unchanged
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        /// Mark it as not done
        #[arg(long)]
        undo: bool,
    },
    /// Close it, and put it in the failure museum
    #[command(
        after_help = "Example:\n  thymus incident close INC-7 --root-cause 'a full disk' --prevention 'an alert at 80%'"
    )]
    Close {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        findings: Findings,
    },
    /// Print the closed incidents as Markdown
    #[command(after_help = "Example:\n  thymus incident museum > failures.md")]
    Museum,
    /// Print how well incidents have been met, against the targets
    #[command(after_help = "Example:\n  thymus incident scorecard")]
    Scorecard,
}

#[derive(clap::Args)]
pub struct Target {
    /// The incident
    id: String,
    /// Your name. By default your user's; a token overrules it
    #[arg(long, value_name = "NAME", env = "USER", hide_env = true)]
    by: Option<String>,
}

#[derive(clap::Args)]
pub struct Findings {
    /// Why it happened
    #[arg(long, value_name = "TEXT")]
    root_cause: String,
    /// What keeps it from coming back
    #[arg(long, value_name = "TEXT")]
    prevention: String,
    /// What it cost, beyond what was measured
    #[arg(long, value_name = "TEXT")]
    impact: Option<String>,
    /// What ended it
    #[arg(long, value_name = "TEXT")]
    fix: Option<String>,
    /// What was learnt
    #[arg(long, value_name = "TEXT")]
    lesson: Option<String>,
}

pub async fn run(options: &Options, command: Command) -> Result<Outcome> {
    let api = Api::of(Service::Console, options)?;
    let list = async |all| api.call(&ListIncidents { query: All { all } }).await;
    let show = |incident| output::print(options, &incident, describe);
    match command {
        Command::List { all } => {
            output::rows(options, "incidents", &list(all).await?.incidents, headline)?
        }
        Command::Show { id } => show(api.call(&ShowIncident { id }).await?)?,
        Command::Note { target, text } => {
            let Target { id, by } = target;
            let body = NewNote { text, by };
            show(api.call(&AddNote { id, body }).await?)?;
        }
        Command::Check {
            target: Target { id, by },
            duty,
            owner,
            undo,
        } => {
            let body = DutyChange {
                duty: read_field("duty", duty, take_duty).map_err(wrong_call)?,
                done: (undo || owner.is_none()).then_some(!undo),
                owner,
                by,
            };
            show(api.call(&AssignDuty { id, body }).await?)?;
        }
        Command::Close { target, findings } => {
            let Target { id, by } = target;
            let body = PostMortem {
                root_cause: findings.root_cause,
                prevention: findings.prevention,
                impact: findings.impact,
                fix: findings.fix,
                lesson: findings.lesson,
                by,
            };
            let closed = api.call(&CloseIncident { id, body }).await?;
            for cause in &closed.standing {
                output::note(format_args!(
                    "It is closed, but a cause still stands: {cause}."
                ));
            }
            show(closed)?;
        }
        Command::Museum if options.json => {
            let closed = api.call(&ListMuseum {}).await?.incidents;
            output::rows(options, "incidents", &closed, headline)?;
        }
        Command::Museum => {
            let page = api.open(&ExportMuseum {}).await?.text().await?;
            output::print(options, &page, |page| page.trim_end().to_owned())?;
        }
        Command::Scorecard => {
            output::print(options, &list(false).await?.scorecard, describe_scorecard)?
        }
    }
    Ok(Outcome::Passed)
}

fn time(seconds: Option<f64>) -> String {
    seconds.map_or("unknown".to_owned(), |seconds| {
        let time = jiff::SignedDuration::from_secs(seconds.ceil() as i64);
        format!("{time:#}")
    })
}

fn percent(share: Option<f64>) -> String {
    share.map_or("unknown".to_owned(), |share| {
        format!("{:.0}%", share * 100.0)
    })
}

fn second(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn headline(incident: &IncidentSummary) -> String {
    let (id, state, opened) = (&incident.id, &incident.state, second(incident.opened_at));
    format!("{id:<9} {state:<10} {opened}  {}", incident.title)
}

fn describe(incident: &IncidentDetail) -> String {
    let figures = &incident.summary.figures;
    let mut page = format!(
        "{}{}\nRecovery: {}. Blast radius: {}. Stuck for: {}.",
        headline(&incident.summary),
        indented(&incident.narrative),
        time(figures.recovery_seconds),
        percent(figures.blast_radius),
        time(figures.stuck_seconds)
    );
    for cause in &incident.causes {
        if let Some(words) = &cause.words {
            page += &format!("\n{} said:{}", cause.subject, indented(words));
        }
    }
    page += "\nChecklist:";
    for duty in &incident.checklist {
        let tick = duty.item.done_at.map_or(' ', |_| 'x');
        page += &format!("\n    [{tick}] {} ({})", duty.label, duty.item.owner);
    }
    page += "\nTimeline, in UTC:";
    for note in &incident.timeline {
        let by = String::from_iter(note.by.iter().map(|by| format!("{by}: ")));
        page += &indented(&format!("{} {by}{}", second(note.at), note.text));
    }
    if let Some(closing) = &incident.summary.closing {
        for (head, finding) in [
            ("Root cause", Some(&closing.root_cause)),
            ("Impact", closing.impact.as_ref()),
            ("Fix", closing.fix.as_ref()),
            ("Lesson", closing.lesson.as_ref()),
            ("Prevention", Some(&closing.prevention)),
        ] {
            page.extend(finding.map(|finding| format!("\n{head}:{}", indented(finding))));
        }
    }
    page
}

fn describe_scorecard(card: &Scorecard) -> String {
    let spread = |of: &Spread, show: fn(Option<f64>) -> String| {
        let mut line = format!("median {}, worst {}", show(of.median), show(of.worst));
        if of.target.is_some() {
            let share = percent(of.within_target);
            line += &format!("; within {}: {share}", show(of.target));
        }
        line
    };
    format!(
        "Incidents: {}\nTime to recovery: {}\nBlast radius: {}\nAgents stuck for: {}\nFailures that alerted: {}\nIncidents with a prevention: {}",
        card.incidents,
        spread(&card.recovery_seconds, time),
        spread(&card.blast_radius, percent),
        spread(&card.stuck_seconds, time),
        percent(card.alerted),
        percent(card.with_prevention),
    )
}
