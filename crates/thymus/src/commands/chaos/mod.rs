//! `thymus chaos`: hands experiments to an injector, and follows them.

mod faults;
mod files;
mod follow;
mod kafka;
mod shrink;
mod suite;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use thymus_api::All;
use thymus_api::chaos::{AdjustExperiment, ListExperiments, StopExperiment, StopExperiments};
use thymus_chaos::stop_without_injector;

pub use self::follow::Run;
use crate::api::Api;
use crate::cli::Options;
use crate::config::Config;
use crate::exit::{Outcome, is_wrong_call};
use crate::output;
use crate::services::Service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write bad records to a test topic, and see whether a consumer group gets past them
    #[command(
        after_help = "Examples:\n  thymus chaos noise --topic thymus.test.orders --count 1000 --seed 7\n  thymus chaos noise --topic thymus.test.orders --samples orders.jsonl --group billing"
    )]
    Noise(Quick<faults::Noise>),
    /// Slow a consumer, and time how it catches up
    #[command(
        after_help = "Examples:\n  thymus chaos lag --service router --duration 20s\n  thymus chaos lag --client-id billing-1 --bytes-per-second 2048"
    )]
    Lag(Quick<faults::Lag>),
    /// Evict a labelled pod or kill a labelled container, and time its return
    #[command(
        after_help = "Example:\n  thymus chaos kill --namespace shop --selector app=search --dry-run"
    )]
    Kill(Quick<faults::Kill>),
    /// Make calls to a component or a backend fail
    #[command(
        after_help = "Examples:\n  thymus chaos http ledger --status 503 --percent 25\n  thymus chaos http ledger --latency 2s --header 'x-canary: yes' --detach"
    )]
    Http(Quick<faults::Http>),
    /// Break the requests of the Kafka proxy's clients
    #[command(
        after_help = "Examples:\n  thymus chaos kafka --topic orders --fault duplicate --percent 5\n  thymus chaos kafka --group billing --fault rebalance --duration 10s"
    )]
    Kafka(Quick<kafka::Kafka>),
    /// Try a consumer under Kafka's usual failures, and report what it lost, doubled or reordered
    #[command(
        after_help = "Example:\n  thymus chaos suite --input orders --output invoices --field id --junit report.xml"
    )]
    Suite(suite::Args),
    /// Run an experiment
    #[command(
        after_help = "Examples:\n  thymus chaos run stress-test\n  thymus chaos run outage.yaml --junit report.xml"
    )]
    Run {
        /// A YAML file, `-` for standard input, or `stress-test`
        experiment: PathBuf,
        /// If `verify` fails, cut the experiment down to the smallest that still does
        #[arg(long, conflicts_with_all = ["dry_run", "detach"])]
        shrink: bool,
        #[command(flatten)]
        run: Run,
    },
    /// Print the experiments that are running
    #[command(after_help = "Example:\n  thymus chaos list --all")]
    List {
        /// Also those that have ended
        #[arg(long)]
        all: bool,
    },
    /// Print one experiment's report
    #[command(after_help = "Example:\n  thymus chaos show http-4f1c9a02 --junit report.xml")]
    Show {
        /// Its id
        id: String,
        /// Also write the report there, as JUnit's XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
    },
    /// Change which calls a running experiment hits
    #[command(after_help = "Example:\n  thymus chaos adjust http-4f1c9a02 --percent 50")]
    Adjust {
        /// Its id
        id: String,
        #[command(flatten)]
        aim: faults::Aim,
    },
    /// End an experiment, or all of them. With the injector dead, it goes to Kafka itself
    #[command(after_help = "Example:\n  thymus chaos stop --all")]
    Stop {
        /// Its id
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// Every experiment
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
}

/// An experiment of one step.
#[derive(clap::Args)]
pub struct Quick<F: clap::Args> {
    #[command(flatten)]
    fault: F,
    #[command(flatten)]
    run: Run,
}

pub async fn run(options: &Options, command: Command) -> Result<Outcome> {
    let api = Api::of(Service::Chaos, options)?;
    let (experiment, run) = match command {
        Command::Noise(Quick { fault, run }) => (files::quick("noise", &fault)?, run),
        Command::Lag(Quick { fault, run }) => (files::quick("lag", &fault)?, run),
        Command::Kill(Quick { fault, run }) => (files::quick("kill", &fault)?, run),
        Command::Http(Quick { fault, run }) => (files::quick("http", &fault)?, run),
        Command::Kafka(Quick { fault, run }) => (files::quick("kafka", &fault)?, run),
        Command::Suite(suite) => return suite.run(options, api).await,
        Command::Run {
            experiment,
            shrink,
            run,
        } => (files::experiment(&experiment)?, run.shrinking(shrink)),
        Command::List { all } => {
            let query = All { all };
            let reports = api.call(&ListExperiments { query }).await?.experiments;
            if reports.is_empty() {
                let what = if all { "has run" } else { "is running" };
                eprintln!("No experiment {what}.");
            }
            output::each(options, &reports, ToString::to_string)?;
            return Ok(Outcome::Passed);
        }
        Command::Show { id, junit } => {
            return follow::show(options, &follow::fetch(&api, &id).await?, junit.as_deref())
                .map(|()| Outcome::Passed);
        }
        Command::Adjust { id, aim } => {
            let body = aim.into_change();
            let report = api.call(&AdjustExperiment { id, body }).await?;
            output::print(options, &report, |report| {
                format!("Adjusted {}.", report.id)
            })?;
            return Ok(Outcome::Passed);
        }
        Command::Stop { id, .. } => {
            let stopped = stop(options, id.as_deref()).await?;
            if stopped.is_empty() {
                eprintln!("There was nothing to stop.");
            }
            for id in stopped {
                let row = json!({"id": id, "stopped": true});
                output::print(options, &row, |_| format!("Stopped {id}."))?;
            }
            return Ok(Outcome::Passed);
        }
    };
    run.carry_out(options, api, experiment).await
}

/// If the injector does not answer, this writes to its topics directly. A refusal by it is final.
async fn stop(options: &Options, id: Option<&str>) -> Result<Vec<String>> {
    let api = Api::of(Service::Chaos, options)?.with_max_wait(Duration::from_secs(6));
    let answer = match id {
        Some(id) => api.call(&StopExperiment { id: id.to_owned() }).await,
        None => api.call(&StopExperiments {}).await,
    };
    let error = match answer {
        Ok(answer) => return Ok(answer.stopped),
        Err(error) if is_wrong_call(&error) => return Err(error),
        Err(error) => error,
    };
    let config = Config::load_for_client(options)?;
    eprintln!(
        "The injector did not do it, so this goes to Kafka at {}.",
        output::harmless(&config.kafka.bootstrap_servers)
    );
    let by = std::env::var("USER")
        .ok()
        .filter(|name| thymus_core::is_name(name))
        .unwrap_or_else(|| "operator".to_owned());
    stop_without_injector(&config.connect()?, id, &by)
        .await
        .with_context(|| format!("{error}; nor could it be done through Kafka"))
}
