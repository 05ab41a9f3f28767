//! `thymus init`: writes a first config, or Helm values.

mod kafka;
mod models;
mod questions;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::{Value, json};

use self::questions::Questions;
use crate::cli::Options;
use crate::config::Config;
use crate::exit::{Outcome, wrong_call};
use crate::{files, output};

#[derive(clap::Args)]
pub struct Args {
    /// Write values for the Helm chart
    #[arg(long)]
    helm: bool,
    /// The file to write. By default thymus.yaml, or values.yaml with --helm
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Ask nothing, and take what is found
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    kafka: kafka::Args,
    #[command(flatten)]
    models: models::Args,
}

/// What will be written, and what is left for the user to do.
struct Draft {
    is_helm: bool,
    config: Value,
    /// The chart's values beside `config`.
    values: Value,
    found: Vec<String>,
    steps: Vec<String>,
}

#[derive(Serialize)]
struct Written {
    file: PathBuf,
    found: Vec<String>,
    next: Vec<String>,
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let usual = if args.helm {
        "values.yaml"
    } else {
        "thymus.yaml"
    };
    let file = args.out.unwrap_or(usual.into());
    if file.exists() && !args.force {
        let file = file.display();
        return Err(wrong_call(anyhow!(
            "{file} exists; name another with --out, or pass --force"
        )));
    }
    files::check_writable(&[Some(&file)])?;
    let questions = Questions::new(args.yes || options.json);
    let mut draft = Draft {
        is_helm: args.helm,
        config: json!({}),
        values: json!({}),
        found: Vec::new(),
        steps: Vec::new(),
    };
    let has_kafka = args
        .kafka
        .settle(options.kafka.clone(), &questions, &mut draft)
        .await
        .map_err(wrong_call)?;
    args.models
        .settle(&questions, &mut draft)
        .await
        .map_err(wrong_call)?;
    thymus_config::parse::<Config>(&draft.config.to_string(), "the new config", &[])
        .map_err(wrong_call)?;

    let path = shell_words::quote(&file.display().to_string()).into_owned();
    let (whole, last_steps) = if args.helm {
        draft.values["config"] = draft.config;
        let doctor =
            "kubectl exec deploy/thymus-router -- thymus doctor --service router --end-to-end";
        (
            draft.values,
            [
                format!("helm install thymus helm/thymus --wait -f {path}"),
                doctor.to_owned(),
            ],
        )
    } else if has_kafka {
        let kafka = draft.config["kafka"]["bootstrap_servers"]
            .as_str()
            .unwrap_or_default();
        let kafka = shell_words::quote(kafka).into_owned();
        (
            draft.config,
            [
                format!("thymus doctor --config {path} --end-to-end"),
                format!("thymus dev --config {path} --kafka {kafka}"),
            ],
        )
    } else {
        (
            draft.config,
            [
                format!("thymus dev --config {path}"),
                "thymus doctor --end-to-end   # in another terminal".to_owned(),
            ],
        )
    };
    files::write(&file, serde_norway::to_string(&whole)?)?;
    draft.steps.extend(last_steps);
    let written = Written {
        file,
        found: draft.found,
        next: draft.steps,
    };
    output::print(options, &written, |Written { file, found, next }| {
        format!(
            "{}\nWrote {}. Next:\n  {}",
            found.join("\n"),
            file.display(),
            next.join("\n  ")
        )
    })?;
    Ok(Outcome::Passed)
}
