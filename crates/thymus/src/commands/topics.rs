//! `thymus topics`: the topics and ACLs that the services need.

use anyhow::Result;
use serde_json::json;
use thymus_kafka::{Holds, TopicReport, Topics};

use crate::cli::Options;
use crate::config::Config;
use crate::exit::Outcome;
use crate::output;
use crate::services::Service;

#[derive(clap::Args)]
pub struct Args {
    /// What to do
    #[arg(default_value = "list")]
    action: Action,
    /// For `acls`: only those of this service
    #[arg(long)]
    service: Option<Service>,
    /// For `acls`: the Kafka principal, in place of User:thymus-SERVICE
    #[arg(long)]
    principal: Option<String>,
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
            for spec in specs.iter().filter(|spec| spec.holds != Holds::Foreign) {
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
            let wanted = |service: &Service| args.service.is_none_or(|only| only == *service);
            for service in Service::ALL.into_iter().filter(wanted) {
                let own = format!("User:thymus-{}", service.name());
                print_acls(
                    options,
                    &config,
                    service,
                    args.principal.as_ref().unwrap_or(&own),
                )?;
            }
        }
    }
    Ok(Outcome::Passed)
}

fn print_acls(options: &Options, config: &Config, service: Service, principal: &str) -> Result<()> {
    let names = Topics::new(&config.kafka.topic_prefix)?;
    let (specs, group) = (service.topics(config, &names), service.group(&names));
    let topics = specs
        .iter()
        .map(|spec| ("topic", &spec.name, "literal", spec.operations()));
    for (resource, name, pattern, operations) in
        topics.chain([("group", &group, "prefixed", &["Read"][..])])
    {
        let row = json!({
            "service": service.name(), "principal": principal, "resource": resource,
            "name": name, "pattern": pattern, "operations": operations,
        });
        let (principal, allowed) = (shell_word(principal), operations.join(" --operation "));
        output::print(options, &row, |_| {
            format!(
                "--add --allow-principal {principal} --operation {allowed} --{resource} {name} --resource-pattern-type {pattern}"
            )
        })?;
    }
    Ok(())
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
