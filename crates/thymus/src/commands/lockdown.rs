//! `thymus lockdown`: shows, engages and lifts lockdowns, through a sentinel.

use std::time::Duration;

use anyhow::Result;
use thymus_api::All;
use thymus_api::lockdowns::{
    DrillOrder, DrillReport, EngageLockdown, EngageOrder, LiftLockdown, LiftOrder, ListLockdowns,
    LockdownView, RunDrill,
};
use thymus_messages::SpatialMap;
use thymus_messages::json::to_text;

use crate::api::Api;
use crate::cli::Options;
use crate::exit::Outcome;
use crate::output::{self, indented};
use crate::services::Service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print each lockdown that is engaged, with who caused it
    #[command(after_help = "Example:\n  thymus lockdown status --json")]
    Status {
        /// Also the last one that was lifted, for each decoy and scope
        #[arg(long)]
        all: bool,
        /// Print the incidents that only alert instead
        #[arg(long)]
        alerts: bool,
    },
    /// Lock the fleet down, or one agent
    #[command(
        after_help = "Example:\n  thymus lockdown engage --agent billing --reason 'its token was leaked'"
    )]
    Engage {
        /// Only this agent
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Why, for the event and the trace log
        #[arg(long)]
        reason: String,
    },
    /// Prove the chain from the use of a decoy to the event
    #[command(
        after_help = "Examples:\n  thymus lockdown drill --expect 6\n  thymus lockdown drill --stop-traffic 10s"
    )]
    Drill {
        /// Refuse work as a real lockdown does, for up to 60s
        #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "5s", value_parser = humantime::parse_duration)]
        stop_traffic: Option<Duration>,
        /// How many routers and gateways must confirm it
        #[arg(long, value_name = "N", default_value_t = 1)]
        expect: u32,
    },
    /// End one lockdown, or one alert
    #[command(
        after_help = "Examples:\n  thymus lockdown lift --reason 'the pod was replaced'\n  thymus lockdown lift --quarantine --reason 'only that agent was taken over'"
    )]
    Lift {
        /// Which. It is needed only when several are engaged
        id: Option<String>,
        /// Put its callers in quarantine, with no moment in which they could work
        #[arg(long)]
        quarantine: bool,
        /// Why, for the event and the trace log
        #[arg(long)]
        reason: String,
    },
}

pub async fn run(options: &Options, command: Command) -> Result<Outcome> {
    let api = Api::of(Service::Sentinel, options)?;
    match command {
        Command::Status { all, alerts } => {
            let status = api.call(&ListLockdowns { query: All { all } }).await?;
            if alerts {
                output::rows(options, "alerts", &status.alerts, describe)?;
            } else {
                output::rows(options, "lockdowns", &status.lockdowns, describe)?;
            }
        }
        Command::Engage { agent, reason } => {
            let body = EngageOrder { agent, reason };
            let engaged = api.call(&EngageLockdown { body }).await?;
            output::print(options, &engaged, describe)?;
        }
        Command::Lift {
            id,
            quarantine,
            reason,
        } => {
            let body = LiftOrder {
                id,
                reason,
                quarantine,
            };
            output::print(options, &api.call(&LiftLockdown { body }).await?, describe)?;
        }
        Command::Drill {
            stop_traffic,
            expect,
        } => {
            let body = DrillOrder {
                stop_traffic_seconds: stop_traffic.map(|time| time.as_secs_f64().ceil() as u32),
                expect: Some(expect),
            };
            let api = api.with_max_wait(Duration::from_secs(150));
            let report = api.call(&RunDrill { body }).await?;
            output::print(options, &report, describe_drill)?;
            return Ok(Outcome::passed_if(report.passed));
        }
    }
    Ok(Outcome::Passed)
}

fn describe(view: &LockdownView) -> String {
    let event = &view.lockdown;
    let drill = if event.drill { " (drill)" } else { "" };
    let mut text = format!("{}  {}{drill}, ", event.id, event.scope);
    text += &format!("{} at {}", event.state, event.at);
    text.extend(event.by.as_ref().map(|by| format!(" by {by}")));
    text += &format!(", {} hit(s){}", event.hits, indented(&event.reason));
    if let Some(began) = &view.began {
        let by = began
            .by
            .as_ref()
            .map_or(String::new(), |by| format!(" by {by}"));
        text += &indented(&format!(
            "It was engaged at {}{by}: {}",
            began.at, began.reason
        ));
    }
    for caller in &view.callers {
        text += &indented(&format!("{} × {}", caller.hits, known(&caller.spatial_map)));
    }
    for agent in &view.quarantined {
        text += &indented(&format!("The agent {agent} is in quarantine."));
    }
    text.extend(view.notice.as_deref().map(indented));
    text
}

/// Each field that has a value, as `name=value`.
fn known(map: &SpatialMap) -> String {
    let map = serde_json::to_value(map).unwrap_or_default();
    let fields = map.as_object().into_iter().flatten();
    let known = fields
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| format!("{name}={}", to_text(value)));
    Vec::from_iter(known).join(" ")
}

fn describe_drill(report: &DrillReport) -> String {
    let mut text = match &report.problem {
        Some(problem) => format!("The drill FAILED: {problem}"),
        None => format!(
            "The drill passed. Its event came {} ms after the use.",
            report.event_ms.unwrap_or_default()
        ),
    };
    for heard in &report.replicas {
        text += &indented(&format!("{} heard after {} ms", heard.replica, heard.ms));
        if !heard.armed {
            text += ", and did not know the value";
        }
    }
    text
}
