//! `thymus topics`: the topics and ACLs that the services need.

use anyhow::Result;
use serde_json::json;
use thymus_kafka::{TopicReport, Topics};

use crate::cli::Options;
use crate::config::Config;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// What to do
    #[arg(default_value = "list")]
    action: Action,
    /// For `acls`: the Kafka principal of the router
    #[arg(long, default_value = "User:thymus-router")]
    principal: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Print each topic with its settings; needs no broker
    List,
    /// Create the missing topics, and check the others
    Create,
    /// Print the least ACLs, as arguments for kafka-acls.sh; needs no broker
    Acls,
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let config = Config::load_for_client(options)?;
    let specs = config.topics()?;
    match args.action {
        Action::List => {
            for spec in specs {
                let (partitions, settings) =
                    (spec.partitions(&config.kafka), spec.settings(&config.kafka));
                let listed: Vec<_> = settings
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect();
                let row = json!({"topic": spec.name, "holds": spec.holds, "partitions": partitions, "settings": settings});
                output::print(options, &row, |_| {
                    format!(
                        "{:<42} partitions={partitions} {}",
                        spec.name,
                        listed.join(" ")
                    )
                })?;
            }
        }
        Action::Create => {
            let reports = config.connect()?.review_topics(&specs, true).await?;
            reports
                .iter()
                .try_for_each(|report| output::print(options, report, describe))?;
            return Ok(Outcome::passed_if(
                reports.iter().all(|report| report.faults.is_empty()),
            ));
        }
        Action::Acls => {
            let group = thymus_router::group(&Topics::new(&config.kafka.topic_prefix)?);
            let topics = specs
                .iter()
                .map(|spec| ("topic", spec.name.as_str(), "literal", spec.operations()));
            for (resource, name, pattern, operations) in
                topics.chain([("group", group.as_str(), "prefixed", &["Read"][..])])
            {
                let row = json!({"service": "router", "principal": args.principal, "resource": resource, "name": name, "pattern": pattern, "operations": operations});
                let allowed: String = operations
                    .iter()
                    .map(|operation| format!(" --operation {operation}"))
                    .collect();
                let principal = shell_word(&args.principal);
                output::print(options, &row, |_| {
                    format!(
                        "--add --allow-principal {principal}{allowed} --{resource} {name} --resource-pattern-type {pattern}"
                    )
                })?;
            }
        }
    }
    Ok(Outcome::Passed)
}

fn describe(report: &TopicReport) -> String {
    let state = match (report.created, report.faults.is_empty()) {
        (true, _) => "created",
        (false, true) => "exists",
        (false, false) => "unusable",
    };
    format!(
        "{:<42} {state}{}",
        report.topic,
        output::indented(&[&report.faults[..], &report.warnings].concat().join("\n"))
    )
}

/// A certificate's principal has spaces and commas.
fn shell_word(text: &str) -> String {
    if text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b":-_.".contains(&byte))
    {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
