//! `thymus lockdown`: asks a sentinel what is locked down, and gives it orders.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use thymus_messages::json::to_text;

use crate::api::Api;
use crate::cli::Options;
use crate::exit::Outcome;
use crate::output;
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
    let rows = match command {
        Command::Status { all, alerts } => {
            let list = if alerts { "alerts" } else { "lockdowns" };
            api.rows(&["lockdowns"], all.then_some("all=true"), list)
                .await?
        }
        Command::Engage { agent, reason } => vec![
            api.post(
                &["lockdowns", "engage"],
                &json!({"agent": agent, "reason": reason}),
            )
            .await?,
        ],
        Command::Lift {
            id,
            quarantine,
            reason,
        } => {
            let order = json!({"id": id, "reason": reason, "quarantine": quarantine});
            vec![api.post(&["lockdowns", "lift"], &order).await?]
        }
        Command::Drill {
            stop_traffic,
            expect,
        } => {
            let drill = json!({
                "stop_traffic_seconds": stop_traffic.map(|time| time.as_secs_f64().ceil() as u64),
                "expect": expect,
            });
            let report: Value = api
                .with_patience(Duration::from_secs(150))
                .post(&["lockdowns", "drill"], &drill)
                .await?;
            output::print(options, &report, describe_drill)?;
            return Ok(Outcome::passed_if(report["passed"] == true));
        }
    };
    rows.iter()
        .try_for_each(|row| output::print(options, row, describe))?;
    Ok(Outcome::Passed)
}

fn describe(lockdown: &Value) -> String {
    let [id, state, scope, at, hits, reason] =
        ["id", "state", "scope", "at", "hits", "reason"].map(|field| to_text(&lockdown[field]));
    let drill = if lockdown["drill"] == true {
        " (drill)"
    } else {
        ""
    };
    let by = lockdown["by"]
        .as_str()
        .map_or_else(String::new, |by| format!(" by {by}"));
    let mut text = format!(
        "{id}  {scope}{drill}, {state} at {at}{by}, {hits} hit(s){}",
        output::indented(&reason)
    );
    for caller in lockdown["callers"].as_array().into_iter().flatten() {
        let known = caller["spatial_map"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        let known: Vec<_> = known
            .map(|(name, value)| format!("{name}={}", to_text(value)))
            .collect();
        text += &output::indented(&format!("{} × {}", caller["hits"], known.join(" ")));
    }
    for agent in lockdown["quarantined"].as_array().into_iter().flatten() {
        text += &output::indented(&format!("The agent {} is in quarantine.", to_text(agent)));
    }
    text.extend(lockdown["notice"].as_str().map(output::indented));
    text
}

fn describe_drill(report: &Value) -> String {
    let mut text = match report["problem"].as_str() {
        Some(problem) => format!("The drill FAILED: {problem}"),
        None => format!(
            "The drill passed. Its event came {} ms after the use.",
            report["event_ms"]
        ),
    };
    for replica in report["replicas"].as_array().into_iter().flatten() {
        let armed = if replica["armed"] == true {
            ""
        } else {
            ", and did not know the value"
        };
        text += &output::indented(&format!(
            "{} heard after {} ms{armed}",
            to_text(&replica["replica"]),
            replica["ms"]
        ));
    }
    text
}
