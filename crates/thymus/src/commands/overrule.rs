//! `thymus override`: manual overrides, through a console.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use thymus_api::logs::{LetterReplay, ReplayDeadLetter};
use thymus_api::overrides::{
    EndOverride, ListOverrides, OverrideEnding, OverrideOrder, OverrideState, OverrideStatus,
    OverrideVerb, Overrule,
};
use thymus_api::overview::{ShowOverview, StuckTask};
use thymus_api::{Seconds, read_field};
use thymus_messages::{BadMessage, Fields};

use crate::api::Api;
use crate::cli::Options;
use crate::exit::{Outcome, wrong_call};
use crate::output;
use crate::services::Service;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Why, for the trace log. Every order needs it
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
    /// Your name. By default your user's; a token overrules it
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "USER",
        hide_env = true
    )]
    by: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the overrides, newest first
    #[command(after_help = "Example:\n  thymus override list --json")]
    List,
    /// Print the tasks that have had no answer for router.stuck_after
    #[command(after_help = "Example:\n  thymus override stuck")]
    Stuck,
    #[command(flatten)]
    Order(OverrideCommand),
    /// Publish a dead letter again, to the topic that it came from
    #[command(
        after_help = "Example:\n  thymus override replay 0-17 --reason 'the schema is registered now'"
    )]
    Replay {
        /// Its PARTITION-OFFSET, as `thymus watch dead-letters` shows them
        letter: String,
        /// A file with a corrected message, as JSON, to publish in its place
        #[arg(long, value_name = "FILE")]
        value_file: Option<PathBuf>,
        /// Also if it has been replayed before
        #[arg(long)]
        again: bool,
    },
    /// End an override early
    #[command(
        after_help = "Example:\n  thymus override end 3f9c01d2b7aa --reason 'the migration is done'"
    )]
    End {
        /// The override
        id: String,
    },
}

#[derive(clap::Subcommand)]
enum OverrideCommand {
    /// Give a stuck task your own answer
    #[command(
        name = "complete",
        after_help = "Example:\n  thymus override complete order-17 --output 'Refund approved.' --reason 'done by hand'"
    )]
    CompleteTask {
        #[command(flatten)]
        task: Task,
        /// The answer
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        output: String,
    },
    /// Make a stuck task fail
    #[command(
        name = "fail",
        after_help = "Example:\n  thymus override fail order-17 --reason 'the order was withdrawn'"
    )]
    FailTask(Task),
    /// Send a stuck task to another backend. One that must stay local does
    #[command(
        name = "move",
        after_help = "Example:\n  thymus override move order-17 spare --reason 'the GPU is down'"
    )]
    MoveTask {
        #[command(flatten)]
        task: Task,
        /// One of router.backends
        backend: String,
    },
    /// Keep a metric rule from tripping or halting anything, for a time
    #[command(
        after_help = "Example:\n  thymus override suspend-rule backlog --for 2h --reason 'a planned import'"
    )]
    SuspendRule {
        /// The rule
        rule: String,
        /// For how long, such as 30m
        #[arg(long = "for", value_name = "TIME")]
        duration: String,
    },
    /// Lift an agent's budget, for a time
    #[command(
        after_help = "Example:\n  thymus override suspend-budget billing --for 1h --reason 'the quarter closes'"
    )]
    SuspendBudget {
        /// The agent
        agent: String,
        /// For how long, such as 30m
        #[arg(long = "for", value_name = "TIME")]
        duration: String,
    },
    /// Add to an agent's budgets for today and this month
    #[command(
        name = "top-up",
        after_help = "Example:\n  thymus override top-up billing 50 --reason 'the quarter closes'"
    )]
    TopUpBudget {
        /// The agent
        agent: String,
        /// US dollars
        usd: f64,
    },
    /// Close the breakers that are open for an agent alone, and end its grievances
    #[command(
        after_help = "Example:\n  thymus override reset-agent billing --reason 'its bug is fixed'"
    )]
    ResetAgent {
        /// The agent
        agent: String,
    },
    /// Close a breaker, and forget its failures
    #[command(
        after_help = "Example:\n  thymus override reset-breaker ledger --reason 'it is back'"
    )]
    ResetBreaker {
        /// The component or backend
        component: String,
    },
}

#[derive(clap::Args)]
struct Task {
    /// The task's id
    task: String,
    /// Its agent. By default that of the one stuck task with this id, or else anonymous
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl OverrideCommand {
    fn into_body(self, reason: String, by: Option<String>) -> Result<OverrideOrder, BadMessage> {
        let new = |action| OverrideOrder {
            action,
            reason,
            by,
            task: None,
            agent: None,
            output: None,
            backend: None,
            rule: None,
            duration: None,
            usd: None,
            component: None,
        };
        let time = |text: String| read_field("duration", text, Seconds::take);
        Ok(match self {
            Self::CompleteTask { task, output } => OverrideOrder {
                task: Some(task.task),
                agent: task.agent,
                output: Some(output),
                ..new(OverrideVerb::CompleteTask)
            },
            Self::FailTask(task) => OverrideOrder {
                task: Some(task.task),
                agent: task.agent,
                ..new(OverrideVerb::FailTask)
            },
            Self::MoveTask { task, backend } => OverrideOrder {
                task: Some(task.task),
                agent: task.agent,
                backend: Some(backend),
                ..new(OverrideVerb::MoveTask)
            },
            Self::SuspendRule { rule, duration } => OverrideOrder {
                rule: Some(rule),
                duration: time(duration)?,
                ..new(OverrideVerb::SuspendRule)
            },
            Self::SuspendBudget { agent, duration } => OverrideOrder {
                agent: Some(agent),
                duration: time(duration)?,
                ..new(OverrideVerb::SuspendBudget)
            },
            Self::TopUpBudget { agent, usd } => OverrideOrder {
                agent: Some(agent),
                usd: read_field("usd", usd, Fields::money)?,
                ..new(OverrideVerb::TopUpBudget)
            },
            Self::ResetAgent { agent } => OverrideOrder {
                agent: Some(agent),
                ..new(OverrideVerb::ResetAgent)
            },
            Self::ResetBreaker { component } => OverrideOrder {
                component: Some(component),
                ..new(OverrideVerb::ResetBreaker)
            },
        })
    }
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let (api, by) = (Api::of(Service::Console, options)?, args.by);
    let reason = || {
        args.reason
            .ok_or_else(|| wrong_call(anyhow!("say why, with --reason")))
    };
    match args.command {
        Command::List => {
            let overrides = api.call(&ListOverrides {}).await?.overrides;
            output::rows(options, "overrides", &overrides, describe)?;
        }
        Command::Stuck => {
            let tasks = api.call(&ShowOverview {}).await?.calls.stuck_tasks;
            output::rows(options, "stuck tasks", &tasks, describe_task)?;
        }
        Command::End { id } => {
            let reason = reason()?;
            let body = OverrideEnding { reason, by };
            let ended = api.call(&EndOverride { id, body }).await?;
            output::print(options, &ended, describe)?;
        }
        Command::Replay {
            letter,
            value_file,
            again,
        } => {
            let read = |file: PathBuf| {
                let text = thymus_config::read_text(&file)?;
                thymus_messages::json::parse(thymus_config::unfenced(&text).as_bytes())
                    .map_err(|bad| anyhow!("{}: {}", file.display(), bad.message))
            };
            let body = LetterReplay {
                value: value_file.map(read).transpose().map_err(wrong_call)?,
                text: None,
                again,
                reason: reason()?,
                by,
            };
            let replayed = api.call(&ReplayDeadLetter { id: letter, body }).await?;
            output::print(options, &replayed, |it| match &it.new_task_id {
                Some(id) => format!(
                    "Published to {} as the task {id}, since its own id has a rejected result.",
                    it.topic
                ),
                None => format!("Published to {}.", it.topic),
            })?;
        }
        Command::Order(order) => {
            let body = order.into_body(reason()?, by).map_err(wrong_call)?;
            let stored = api.call(&Overrule { body }).await?;
            output::print(options, &stored, describe)?;
            let was_refused = stored.state == OverrideState::NotApplied;
            return Ok(Outcome::passed_if(!was_refused));
        }
    }
    Ok(Outcome::Passed)
}

fn describe(order: &OverrideStatus) -> String {
    let until = order.until;
    let state = match order.state {
        OverrideState::Waiting => {
            format!("no router holds that task now; this applies if one meets it before {until}")
        }
        OverrideState::InForce => format!("in force until {until}"),
        state => order.outcome.clone().unwrap_or_else(|| state.to_string()),
    };
    let (id, by, what, reason) = (&order.id, &order.by, &order.what, &order.reason);
    let mut text = format!("{id}  {by} {what}: {reason}{}", output::indented(&state));
    text.extend(order.notice.as_deref().map(output::indented));
    text
}

fn describe_task(task: &StuckTask) -> String {
    let local = if task.sensitive {
        ", and must stay local"
    } else {
        ""
    };
    format!(
        "{} of {} waits for {} since {}{local}",
        task.id, task.agent, task.backend, task.since
    )
}
