//! `thymus agent`: what each agent may do, through a lab.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use thymus_messages::json::to_text;
use thymus_sandbox::Capture;

use crate::api::Api;
use crate::cli::Options;
use crate::exit::Outcome;
use crate::output::{self, indented};
use crate::services::Service;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Why, for the trace log
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the agents that are registered or enrolled
    #[command(after_help = "Example:\n  thymus agent list --json")]
    List,
    /// Name an agent's version. Its tokens that name no other are sandboxed until that is promoted
    #[command(after_help = "Example:\n  thymus agent register billing 2")]
    Register {
        /// The agent, as its token has it
        name: String,
        /// Its version
        #[arg(id = "agent_version", value_name = "VERSION")]
        version: String,
    },
    /// Let it go live, if a backtest is evidence enough
    #[command(after_help = "Example:\n  thymus agent promote billing bt-3f9c01d2b7aa")]
    Promote {
        /// The agent
        name: String,
        /// The backtest
        backtest: String,
    },
    /// Send all of its versions back to the sandbox
    #[command(after_help = "Example:\n  thymus agent sandbox billing --reason 'wrong refunds'")]
    Sandbox {
        /// The agent
        name: String,
    },
    /// Enrol it in graduated autonomy, or move it to another level
    #[command(after_help = "Example:\n  thymus agent enroll billing")]
    Enroll {
        /// The agent
        name: String,
        /// 1 waits for approval, 2 notifies, 3 is reviewed, 4 is monitored. 0 takes it out again
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=4))]
        level: u8,
    },
    /// Delete its record. It is then like any agent that was never registered
    #[command(after_help = "Example:\n  thymus agent forget biling --reason 'a typo'")]
    Forget {
        /// The agent
        name: String,
    },
    /// Print its latest calls that gateways have captured, with their headers
    #[command(after_help = "Example:\n  thymus agent audit billing")]
    Audit {
        /// The agent
        name: String,
    },
    /// Print the actions that wait for approval or review
    #[command(after_help = "Example:\n  thymus agent actions --all")]
    Actions {
        /// Also the others that are kept
        #[arg(long)]
        all: bool,
    },
    /// Print one action, with what it sent
    #[command(after_help = "Example:\n  thymus agent show act-91c07be2a4d35f68")]
    Show {
        /// The action
        id: String,
    },
    /// Let an action be made, or sign one off
    #[command(after_help = "Example:\n  thymus agent approve act-91c07be2a4d35f68")]
    Approve {
        /// The action
        id: String,
    },
    /// Refuse an action, or object to one. It costs the agent a level
    #[command(
        after_help = "Example:\n  thymus agent reject act-91c07be2a4d35f68 --reason 'the wrong account'"
    )]
    Reject {
        /// The action
        id: String,
    },
}

pub async fn run(options: &Options, Args { command, reason }: Args) -> Result<Outcome> {
    let api = Api::of(Service::Lab, options)?.with_patience(Duration::from_secs(600));
    let order = async |path: [&str; 3], mut body: Value| {
        body["reason"] = json!(reason);
        anyhow::Ok(vec![api.post::<Value>(&path, &body).await?])
    };
    let (rows, describe): (_, fn(&Value) -> String) = match command {
        Command::List => (api.rows(&["agents"], None, "agents").await?, agent),
        Command::Register { name, version } => (
            order(["agents", &name, "register"], json!({"version": version})).await?,
            agent,
        ),
        Command::Promote { name, backtest } => (
            order(["agents", &name, "promote"], json!({"backtest": backtest})).await?,
            agent,
        ),
        Command::Sandbox { name } => (order(["agents", &name, "sandbox"], json!({})).await?, agent),
        Command::Enroll { name, level } => (
            order(["agents", &name, "level"], json!({"level": level})).await?,
            agent,
        ),
        Command::Forget { name } => (order(["agents", &name, "forget"], json!({})).await?, agent),
        Command::Audit { name } => (
            api.rows(&["agents", &name, "calls"], None, "calls").await?,
            capture,
        ),
        Command::Actions { all } => (
            api.rows(&["actions"], all.then_some("all=true"), "actions")
                .await?,
            action,
        ),
        Command::Show { id } => (vec![api.get(&["actions", &id]).await?], action),
        Command::Approve { id } => (order(["actions", &id, "approve"], json!({})).await?, action),
        Command::Reject { id } => (order(["actions", &id, "reject"], json!({})).await?, action),
    };
    rows.iter()
        .try_for_each(|row| output::print(options, row, describe))?;
    Ok(Outcome::Passed)
}

fn agent(agent: &Value) -> String {
    let mut line = format!(
        "{:<20} {:<12} {}",
        to_text(&agent["name"]),
        to_text(&agent["mode"]),
        agent["version"]
            .as_str()
            .map_or(String::new(), |version| format!("version {version}"))
    );
    line.extend(
        agent["level"]
            .as_u64()
            .map(|level| format!("  level {level} ({})", to_text(&agent["level_reason"]))),
    );
    line.extend(agent["next_level"].as_object().map(|next| {
        format!(
            "; {} of {} actions towards the next",
            next["actions"], next["of"]
        )
    }));
    line.extend(agent["notice"].as_str().map(indented));
    line
}

fn action(action: &Value) -> String {
    let [id, state, agent, what] =
        ["id", "state", "agent", "what"].map(|field| to_text(&action[field]));
    format!(
        "{id}  {state:<10} {agent}: {what}{}",
        indented(&capture(&action["capture"]))
    )
}

fn capture(call: &Value) -> String {
    let Ok(call) = serde_json::from_value::<Capture>(call.clone()) else {
        return String::new();
    };
    let mut text = format!(
        "{} {} {}",
        call.at.strftime("%Y-%m-%d %H:%M:%S"),
        call.call,
        call.result.unwrap_or_default()
    );
    for (mark, header) in call
        .query
        .iter()
        .map(|parameter| ("?", parameter))
        .chain(call.headers.iter().map(|header| ("", header)))
    {
        text += &indented(&format!(
            "{mark}{}: {} {}",
            header.name,
            header.value,
            header.fingerprint.as_deref().unwrap_or_default()
        ));
        text.extend(
            header
                .flag
                .as_ref()
                .map(|flag| format!("  FLAGGED: {flag}")),
        );
    }
    text.extend(call.body.map(|body| format!("\n{body}")));
    text
}
