//! `thymus breaker`: asks a coordinator how the breakers stand, and gives it orders.

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::Api;
use crate::cli::Options;
use crate::exit::Outcome;
use crate::output;
use crate::services::Service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print how each breaker stands
    #[command(after_help = "Example:\n  thymus breaker list --json")]
    List {
        /// Print the amber alerts that stand instead, those of metric rules included
        #[arg(long)]
        alerts: bool,
    },
    /// Refuse every call to a component until it is closed
    #[command(
        after_help = "Example:\n  thymus breaker open ledger --reason 'a migration is running'"
    )]
    Open(Order),
    /// Let calls through again, at once
    #[command(after_help = "Example:\n  thymus breaker close ledger")]
    Close {
        #[command(flatten)]
        order: Order,
        /// Keep it closed whatever fails, until the next order
        #[arg(long)]
        hold: bool,
    },
    /// Send a component's calls to one of its backups, or back
    #[command(
        after_help = "Examples:\n  thymus breaker failover ledger us-east-2\n  thymus breaker failover ledger --back"
    )]
    Failover {
        #[command(flatten)]
        order: Order,
        /// One of the component's backups
        #[arg(required_unless_present = "back")]
        backup: Option<String>,
        /// Go back to the component's own URL
        #[arg(long, conflicts_with = "backup")]
        back: bool,
    },
}

#[derive(clap::Args)]
pub struct Order {
    /// The component or backend
    component: String,
    /// Why, for the alert and the trace log
    #[arg(long, default_value = "")]
    reason: String,
}

pub async fn run(options: &Options, command: Command) -> Result<Outcome> {
    let api = Api::of(Service::Breaker, options)?;
    let (order, verb, backup) = match command {
        Command::List { alerts } => {
            let list = if alerts { "alerts" } else { "breakers" };
            for row in &api.rows(&[list], None, list).await? {
                output::print(options, row, if alerts { describe_alert } else { describe })?;
            }
            return Ok(Outcome::Passed);
        }
        Command::Open(order) => (order, "open", None),
        Command::Close { order, hold } => (order, if hold { "hold" } else { "close" }, None),
        Command::Failover {
            order,
            backup,
            back,
        } => (order, if back { "failback" } else { "failover" }, backup),
    };
    let body = json!({"backup": backup, "reason": order.reason});
    let breaker = api
        .post(&["breakers", &order.component, verb], &body)
        .await?;
    output::print(options, &breaker, describe)?;
    Ok(Outcome::Passed)
}

fn describe(breaker: &Value) -> String {
    let text = |field: &str| breaker[field].as_str();
    let forced = if breaker["forced"] == true {
        " (forced)"
    } else {
        ""
    };
    let state = format!("{}{forced}", text("state").unwrap_or_default());
    let (name, open, all) = (
        text("component").unwrap_or_default(),
        &breaker["open_replicas"],
        &breaker["replicas"],
    );
    let mut line = format!("{name:<24} {state:<16} {open} of {all} replicas tripped");
    for (label, field) in [
        ("cause", "cause"),
        ("only for", "only_agent"),
        ("probe from", "retry_at"),
        ("on backup", "backup"),
    ] {
        line.extend(text(field).map(|value| output::indented(&format!("{label}: {value}"))));
    }
    line
}

fn describe_alert(alert: &Value) -> String {
    let [component, at, narrative] =
        ["component", "at", "narrative"].map(|field| alert[field].as_str().unwrap_or_default());
    format!("{component}, since {at}{}", output::indented(narrative))
}
