//! `thymus chaos suite`: tries one consumer under each of Kafka's usual failures, and prints a
//! scorecard.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use thymus_api::chaos::{ExperimentVerdict, Report};

use super::faults::{number, time};
use super::follow::Runner;
use super::{files, shrink};
use crate::api::Api;
use crate::cli::Options;
use crate::exit::Outcome;
use crate::files::write_if_given;
use crate::output;

const CASES: [&str; 8] = [
    "duplicate",
    "rebalance",
    "lost-commit",
    "leader-election",
    "broker-error",
    "lost-ack",
    "disconnect",
    "latency",
];

/// The keys of an experiment's `verify`.
#[derive(clap::Args, Serialize)]
struct Verify {
    /// The topic that the application reads
    #[arg(long, value_name = "TOPIC")]
    input: String,
    /// The topic that it writes one record to for each
    #[arg(long, value_name = "TOPIC")]
    output: String,
    /// What links the two, such as order.id or @key
    #[arg(long, value_name = "PATH")]
    field: String,
    /// Where the output has it, if that is elsewhere
    #[arg(long, value_name = "PATH")]
    output_field: Option<String>,
    /// Write copies of this record as input, each with an id of its own
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    send: Option<Value>,
    /// This many a second [default: 20]
    #[arg(long, value_name = "N", value_parser = number, requires = "send")]
    rate: Option<f64>,
    /// How long to wait for doubles once all output has come [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    quiet: Option<String>,
    /// A record is lost once no output has come for this long [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = time)]
    within: Option<String>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    verify: Verify,
    /// The application's consumer group [default: the one that reads the input through the proxy]
    #[arg(long)]
    group: Option<String>,
    /// How long each fault lasts; it must span a heartbeat and a commit
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "12s")]
    duration: String,
    /// Only these cases
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = CASES)]
    only: Vec<String>,
    /// What the faults follow from [default: a new one, which the scorecard gives]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Cut each case that fails down to the smallest that still does
    #[arg(long)]
    shrink: bool,
    /// Also write the scorecard there, as JUnit's XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Args {
    /// The faults of a case, which run together.
    fn steps(&self, case: &str) -> Vec<Value> {
        let Verify { input, output, .. } = &self.verify;
        let step = |fault: &str, topic: &str, percent: u8| {
            let group = self.group.as_ref().filter(|_| fault == "rebalance");
            let fault = json!({"fault": fault, "topic": topic, "group": group, "percent": percent, "duration": self.duration});
            json!({"kafka": fault, "parallel": true})
        };
        match case {
            "duplicate" => vec![step(case, input, 25)],
            "rebalance" => vec![step(case, input, 100)],
            // A lost commit shows only once the partition is assigned again.
            "lost-commit" => vec![step(case, input, 100), step("rebalance", input, 100)],
            "leader-election" | "disconnect" => vec![step(case, input, 50), step(case, output, 50)],
            "broker-error" => vec![step(case, output, 100)],
            "lost-ack" => vec![step(case, output, 50)],
            _ => vec![step(case, output, 100)],
        }
    }

    pub async fn run(self, options: &Options, api: Api) -> Result<Outcome> {
        write_if_given(self.junit.as_deref(), String::new)?;
        let (mut runner, mut reports) = (Runner::new(options, api)?, Vec::<Report>::new());
        let is_chosen = |case: &&str| self.only.is_empty() || self.only.iter().any(|it| it == case);
        for case in CASES.into_iter().filter(is_chosen) {
            let seed = self.seed.or(reports.first().map(|report| report.seed));
            let plan = json!({"name": case, "seed": seed, "verify": self.verify, "steps": self.steps(case)});
            let experiment = files::of_flags(&plan)?;
            let report = runner.run(&experiment).await?;
            output::print(options, &report, score)?;
            if self.shrink {
                shrink::run(&mut runner, experiment, &report).await?;
            }
            let is_stopped = report.verdict == ExperimentVerdict::Stopped || runner.is_interrupted;
            reports.push(report);
            write_if_given(self.junit.as_deref(), || Report::junit_of(&reports))?;
            if is_stopped {
                return Ok(Outcome::passed_if(false));
            }
        }
        let passed = reports
            .iter()
            .filter(|it| it.verdict == ExperimentVerdict::Passed)
            .count();
        let seed = reports.first().map_or(0, |report| report.seed);
        eprintln!(
            "{passed} of {} cases passed, with the seed {seed}.",
            reports.len()
        );
        Ok(Outcome::passed_if(passed == reports.len()))
    }
}

/// A line of the scorecard.
fn score(report: &Report) -> String {
    let delivery = report.delivery.as_ref().map(ToString::to_string);
    let said = report.reason.clone().or(delivery).unwrap_or_default();
    let verdict = report.verdict.as_str().to_uppercase();
    format!("{:<16} {verdict:<8} {said} ({})", report.name, report.id)
}
